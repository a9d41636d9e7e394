"""A start for a ResNet, in which its first stages only hand a 32 by 32 relief to the last.

Each of them moves squares of pixels into channels, and loses nothing. The last stage then works on a single
cell, where a convolution is a dense layer, and so it is pretrained about thirty times faster than the whole.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from mien.arrays import Floats, Ints
from mien.model.inputs.pictures import STEM_STRIDE
from mien.training.published.readers import GAIN
from mien.training.published.students import Student

CLEAR_OF_ZERO = 40.0  # Added to whitened features, so that the ReLU after them cuts nothing off.
_MARKING = 5.0  # By so much, a marked pixel wins the max pool.


@torch.no_grad()
def read_pixels(trunk: Any, flat: Tensor, raised: Tensor) -> Floats:
    """Write down all but the last stage, and give the filters of what reaches that. `flat` and `raised` are
    the trunk's (1, 3, 32, 32) inputs for reliefs of 0 and 1 mm."""
    (level, _, marked), unmarked = flat[0, :, 0, 0].tolist(), flat[0, 2, 0, 1].item()
    gain, marking = GAIN / 2 / (raised[0, 0, 0, 0].item() - level), _MARKING / (marked - unmarked)
    channels = _unshuffle(trunk.conv1, 1, STEM_STRIDE, gain)
    trunk.conv1.weight[:channels, 2, 3, 3] = marking
    _pass(trunk.bn1, 1 - gain * level - marking * marked)
    for block in (*trunk.layer1, *trunk.layer2, *trunk.layer3):
        if block.downsample is None:
            _pass(block.bn2, gain=0)
        else:
            channels = _unshuffle(block.conv1, channels, 2)
            _unshuffle(block.conv2, channels, 1)
            _pass(block.bn1)
            _pass(block.bn2)
            _pass(block.downsample[1], gain=0)
    pixels = torch.eye(flat[0, 0].numel()).view(-1, 1, *flat.shape[2:])
    for side in (STEM_STRIDE, 2, 2):
        pixels = functional.pixel_unshuffle(pixels, side)
    return GAIN / 2 * pixels.flatten(1).T.numpy()


class LastStage(Student):
    """The stage's residual blocks as dense layers."""

    def __init__(self, stage: nn.Module, filters: Floats, values: Floats, people: Ints) -> None:
        blocks: list[Any] = list(stage.children())
        width = blocks[0].conv2.out_channels
        super().__init__(_branch(len(filters), width), filters, values, people)
        self._blocks, self.branches = blocks, nn.ModuleList(_branch(width, width) for _ in blocks[1:])
        for branch in self.branches:
            nn.init.zeros_(branch.get_parameter("2.weight"))

    def forward(self, views: Tensor) -> Tensor:
        features = super().forward(views)
        for branch in self.branches:
            features = features + branch(features)
        return features

    @torch.no_grad()
    def finish(self) -> None:
        super().finish()
        _pass(self._blocks[0].downsample[1], CLEAR_OF_ZERO, gain=0)
        branches: list[Any] = [self.dense, *self.branches]
        for block, (first, _, second) in zip(self._blocks, branches, strict=True):
            lift = CLEAR_OF_ZERO if block.downsample is None else 0
            _write(block.conv1, first.weight)
            _pass(block.bn1, first.bias - lift * first.weight.sum(dim=1))
            _write(block.conv2, second.weight)
            _pass(block.bn2, second.bias)


def _branch(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width))


def _unshuffle(convolution: nn.Conv2d, channels: int, side: int, gain: float = 1.0) -> int:
    """Make it move each square of pixels into channels, and say how many those are."""
    count, at = channels * side**2, convolution.kernel_size[0] // 2
    convolution.weight.zero_()
    moves = gain * torch.eye(count).view(count, channels, side, side)
    convolution.weight[:count, :channels, at : at + side, at : at + side] = moves
    return count


def _write(convolution: nn.Conv2d, weight: Tensor) -> None:
    """Make it the dense layer `weight` on an image of one cell, or of two by two."""
    side = convolution.stride[0]
    convolution.weight.zero_()
    convolution.weight[:, :, 1 : 1 + side, 1 : 1 + side] = weight.view(len(weight), -1, side, side)


def _pass(norm: Any, bias: Tensor | float = 0.0, gain: float = 1.0) -> None:
    """Make a batch normalisation only multiply and add."""
    norm.weight[:], norm.bias[:], norm.running_mean[:], norm.running_var[:] = gain, bias, 0, 1 - norm.eps
