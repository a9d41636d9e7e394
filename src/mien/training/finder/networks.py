"""The face finder's three networks."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mien.arrays import Floats
from mien.face.inspector import OUTPUT_UNITS
from mien.geometry.patches import PATCH_SIZE
from mien.training.layers import Residual, channels, convolution, dense, halved


class VoterNet(nn.Sequential):
    """Maps a patch to its Hough vote: see `mien.face.votes`."""

    def __init__(self) -> None:
        layers = [dense(2 * PATCH_SIZE**2, 256), dense(256, 192), dense(192, 128)]
        super().__init__(nn.Flatten(), *layers, nn.Linear(128, 10))


class RefinerNet(nn.Module):
    """Maps a coarse view, `size` pixels wide, to an estimate: see `mien.face.refiner`."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            convolution(4, 16, 2, size=4),
            convolution(16, 48, 2),
            Residual(48),
            convolution(48, 64, 2),
            nn.Flatten(),
            dense(64 * halved(size, 3) ** 2, 160),
            nn.Linear(160, 9),
        )

    def forward(self, heights: Tensor) -> Tensor:
        result: Tensor = self.layers(channels(heights + 35, 25.0, 5.0))
        return result


class InspectorNet(nn.Module):
    """A small U-Net from a range image to its distortion, followed by each cell's log odds of being
    covered: see `mien.face.inspector`."""

    mean_face: Tensor

    def __init__(self, mean_face: Floats) -> None:
        super().__init__()
        self.register_buffer("mean_face", torch.tensor(mean_face))
        self.fine = nn.Sequential(convolution(4, 16, 2, size=4), convolution(16, 32, 2))
        self.middle = nn.Sequential(convolution(32, 48, 2), Residual(48))
        self.coarse = nn.Sequential(convolution(48, 48, 2), Residual(48))
        self.distortion = nn.Sequential(
            nn.Flatten(), dense(48 * halved(len(mean_face), 4) ** 2, 64), nn.Linear(64, len(OUTPUT_UNITS))
        )
        self.merge = convolution(48, 32, 1)
        self.cover = nn.Sequential(
            convolution(32, 16, 1), nn.Conv2d(16, 4, 1), nn.PixelShuffle(2), nn.Flatten()
        )

    def forward(self, heights: Tensor) -> Tensor:
        fine = self.fine(channels(heights - self.mean_face, 6.0, 1.5))
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        merged = self.merge(middle + _doubled(coarse, middle))
        cover = self.cover(fine + _doubled(merged, fine))
        return torch.cat([self.distortion(coarse), cover], dim=1)


def _doubled(coarse: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(coarse, scale_factor=2.0)[..., : like.shape[2], : like.shape[3]]
