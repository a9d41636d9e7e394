"""The layers of the finder's networks and of range-net. Range images are millimetres, with NaN
where unseen."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def convolution(inputs: int, outputs: int, stride: int, size: int = 3) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, size, stride, padding=1, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def halved(size: int, times: int) -> int:
    """An image's width after a 4 by 4 `convolution` and then 3 by 3 ones, `times` in all, with stride 2."""
    return -(-(size // 2) // (1 << (times - 1)))


def dense(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True)
    )


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = convolution(width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = features + self.branch(features)
        return result


def channels(heights: Tensor, height_mm: float, step_mm: float) -> Tensor:
    """(B, S, S) to (B, 4, S, S): what is seen, its height, and its slopes across and down."""
    planes = heights[:, None]
    across = functional.pad(planes[..., 1:] - planes[..., :-1], (0, 1))
    down = functional.pad(planes[:, :, 1:] - planes[:, :, :-1], (0, 0, 0, 1))
    # All four at once, because in so small a network each operation's overhead counts.
    scaled = torch.cat([0 * planes + 1, planes / height_mm, across / step_mm, down / step_mm], dim=1)
    return torch.where(scaled.isnan(), 0.0, scaled).clamp(-3, 3)


def cosface_loss(cosines: Tensor, classes: Tensor, scale: float = 32.0, margin: float = 0.3) -> Tensor:
    """The CosFace loss of (B, C) `cosines` to each class, where the (B,) `classes` are the right ones."""
    margins = torch.zeros_like(cosines).scatter_(1, classes[:, None], margin)
    return functional.cross_entropy(scale * (cosines - margins), classes)
