"""The networks of the default model. Range images enter as millimetres, with NaN where unseen."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mien.arrays import Floats
from mien.geometry.patches import PATCH_SIZE


def _convolution(inputs: int, outputs: int, stride: int, size: int = 3) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, size, stride, padding=1, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _dense(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True)
    )


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = _convolution(width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = features + self.branch(features)
        return result


def _channels(heights: Tensor, height_mm: float, step_mm: float) -> Tensor:
    """(B, S, S) to (B, 4, S, S): what is seen, its height, and its slopes across and down."""
    across = functional.pad(heights[:, :, 1:] - heights[:, :, :-1], (0, 1))
    down = functional.pad(heights[:, 1:] - heights[:, :-1], (0, 0, 0, 1))
    scaled = [heights / height_mm, across / step_mm, down / step_mm]
    planes = [(~heights.isnan()).float(), *(torch.where(p.isnan(), 0.0, p).clamp(-3, 3) for p in scaled)]
    return torch.stack(planes, dim=3).permute(0, 3, 1, 2)


class Voter(nn.Sequential):
    """A patch to its vote: see `mien.face.votes`."""

    def __init__(self) -> None:
        layers = [_dense(2 * PATCH_SIZE**2, 256), _dense(256, 192), _dense(192, 128)]
        super().__init__(nn.Flatten(), *layers, nn.Linear(128, 10))


class Judge(nn.Module):
    """A coarse view to an opinion: see `mien.face.judge`."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _convolution(4, 16, 2, size=4),
            _convolution(16, 48, 2),
            _Residual(48),
            _convolution(48, 64, 2),
            nn.Flatten(),
            _dense(64 * 4 * 4, 160),
            nn.Linear(160, 9),
        )

    def forward(self, heights: Tensor) -> Tensor:
        result: Tensor = self.layers(_channels(heights + 35, 25.0, 5.0))
        return result


class RangeNet(nn.Module):
    """A canonical range image to (B, dimensions + 1): a vector of any length, then the log odds form
    of its expected cosine to the person's true direction."""

    mean_face: Tensor

    def __init__(self, mean_face: Floats, dimensions: int) -> None:
        super().__init__()
        self.register_buffer("mean_face", torch.tensor(mean_face))
        self.trunk = nn.Sequential(
            _convolution(4, 24, 2, size=4),
            _convolution(24, 48, 2),
            _Residual(48),
            _convolution(48, 96, 2),
            _Residual(96),
            _convolution(96, 160, 2),
            _Residual(160),
            nn.Flatten(),
        )
        features = 160 * 5 * 5
        self.vector = nn.Sequential(nn.Linear(features, dimensions, bias=False), nn.BatchNorm1d(dimensions))
        self.quality = nn.Sequential(_dense(features, 24), nn.Linear(24, 1))

    def forward(self, heights: Tensor) -> Tensor:
        features = self.trunk(_channels(heights - self.mean_face, 6.0, 0.8))
        return torch.cat([self.vector(features), self.quality(features.detach())], dim=1)
