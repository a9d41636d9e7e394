"""The face finder's two networks."""

from torch import Tensor, nn

from mien.geometry.patches import PATCH_SIZE
from mien.training.layers import Residual, channels, convolution, dense


class Voter(nn.Sequential):
    """A patch to its vote: see `mien.face.votes`."""

    def __init__(self) -> None:
        layers = [dense(2 * PATCH_SIZE**2, 256), dense(256, 192), dense(192, 128)]
        super().__init__(nn.Flatten(), *layers, nn.Linear(128, 10))


class Judge(nn.Module):
    """A coarse view to an opinion: see `mien.face.judge`."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            convolution(4, 16, 2, size=4),
            convolution(16, 48, 2),
            Residual(48),
            convolution(48, 64, 2),
            nn.Flatten(),
            dense(64 * 4 * 4, 160),
            nn.Linear(160, 9),
        )

    def forward(self, heights: Tensor) -> Tensor:
        result: Tensor = self.layers(channels(heights + 35, 25.0, 5.0))
        return result
