"""The default encoder's network."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from mien.arrays import Floats
from mien.training.layers import Residual, channels, convolution, dense, halved


class RangeNet(nn.Module):
    """A canonical range image to (B, dimensions + 1): a vector of any length, then the log odds form
    of its expected cosine to the person's true direction. `blocks` counts the residual blocks of
    its three stages."""

    mean_face: Tensor

    def __init__(self, mean_face: Floats, dimensions: int, blocks: Sequence[int]) -> None:
        super().__init__()
        self.register_buffer("mean_face", torch.tensor(mean_face))
        self.trunk = nn.Sequential(
            convolution(4, 24, 2, size=4),
            convolution(24, 48, 2),
            *(Residual(48) for _ in range(blocks[0])),
            convolution(48, 96, 2),
            *(Residual(96) for _ in range(blocks[1])),
            convolution(96, 160, 2),
            *(Residual(160) for _ in range(blocks[2])),
            nn.Flatten(),
        )
        features = 160 * halved(len(mean_face), 4) ** 2
        self.vector = nn.Sequential(nn.Linear(features, dimensions, bias=False), nn.BatchNorm1d(dimensions))
        self.quality = nn.Sequential(dense(features, 24), nn.Linear(24, 1))

    def forward(self, heights: Tensor) -> Tensor:
        features = self.trunk(channels(heights - self.mean_face, 6.0, 0.8))
        return torch.cat([self.vector(features), self.quality(features.detach())], dim=1)


def blocks_of(weights: Mapping[str, Floats]) -> list[int]:
    """How many residual blocks each stage of a stored network has."""
    widths = [len(value) for name, value in weights.items() if name.endswith("branch.0.weight")]
    return [widths.count(width) for width in (48, 96, 160)]
