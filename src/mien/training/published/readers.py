"""A start for the networks that end in a max pool, in which each pooled feature reads one place of the face.

From random weights, such a network takes millions of examples to find out that it should. On a lattice,
every example has its points in the same places, so the weights can be written down. The early layers hand on
x, y and the relief. The last but one holds hinges that are 0 near a row or a column of the lattice. In the
last, four hinges silence a unit everywhere but at one point, so that the max pool gives the relief there.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

_PASSED = 6  # The units that hand on a point's three coordinates, each as its positive and its negative part.
_SILENCING = 2000.0  # The weight from a hinge to the unit that it silences.
_GAIN = 0.05  # A reading is 1 plus this times the relief, so that no ReLU cuts it off.
_CLEAR_BY = 0.5  # A place is readable if every other point is silenced by this much more than its own.


class Layer(NamedTuple):
    """The `weight` of a layer that has no bias, and the normalisation that follows it."""

    weight: Tensor
    norm: nn.BatchNorm1d


class Places(NamedTuple):
    """The P places that can be read. `hinges` (P, 4) are the units that mark each one out, `floors` (P,) is
    what they give at its own point, and `filters` (P, N) turns the N points' relief into its reading."""

    hinges: Tensor
    floors: Tensor
    filters: Tensor


@torch.no_grad()
def mark_places(layers: Sequence[Layer], points: Tensor, spreading: Tensor | None) -> Places:
    """Set the first units of all `layers` but the last, for a lattice of (N, 3) `points`. `spreading` is the
    sparse (N, N) matrix by which each layer first averages over neighbours, if it does."""

    def spread(values: Tensor, times: int) -> Tensor:
        for _ in range(times):
            values = values if spreading is None else spreading @ values
        return values

    *passing, hinging, _ = layers
    signs = torch.cat([torch.eye(3), -torch.eye(3)])
    for number, layer in enumerate(passing):
        _set(layer, signs @ signs.T if number else signs, torch.zeros(_PASSED))
    seen, count = spread(points[:, :2], len(layers) - 1), (len(hinging.weight) - 2) // 4
    rows, biases, lines = [signs[2], signs[5]], [0.0, 0.0], list[list[int]]()
    for axis in range(2):
        own = torch.unique(points[:, axis])
        # Where neighbours are averaged in, a hinge has to spare those too.
        slack = float(own.diff().mean()) * (0.5 if spreading is None else 1.15)
        inner = own if spreading is None else own[2:-2]
        lines.append([])
        for line in inner[torch.linspace(0, len(inner) - 1, min(count, len(inner))).round().long()]:
            at = float(seen[points[:, axis] == line, axis].median())
            lines[-1].append(len(rows))
            rows += [signs[axis], -signs[axis]]
            biases += [-at - slack, at - slack]
    weights, offsets = torch.stack(rows), torch.tensor(biases)
    _set(hinging, weights @ signs.T, offsets)
    hinges = torch.tensor([[x, x + 1, y, y + 1] for x in lines[0] for y in lines[1]])
    silenced = _SILENCING * spread((seen @ weights[:, :2].T + offsets).relu(), 1)[:, hinges].sum(dim=2)
    least, point = silenced.topk(2, dim=0, largest=False)
    readable = (least[1] - least[0] > _CLEAR_BY) & (least[0] < _CLEAR_BY)
    filters = spread(nn.functional.one_hot(point[0, readable], len(points)).float().T, len(layers)).T
    return Places(hinges[readable], least[0, readable], _GAIN * filters)


@torch.no_grad()
def read_places(last: Layer, places: Places) -> None:
    """Make the first units of the `last` layer read these places."""
    weights = torch.zeros(len(places.hinges), last.weight.shape[1]).scatter_(1, places.hinges, -_SILENCING)
    weights[:, 0], weights[:, 1] = _GAIN, -_GAIN
    _set(last, weights, 1 + places.floors)


def _set(layer: Layer, weights: Tensor, biases: Tensor) -> None:
    """Give a layer's first units these weights from the first units before it, and none from the others."""
    (units, inputs), norm = weights.shape, layer.norm
    assert norm.running_var is not None
    layer.weight[:units], norm.bias[:units], norm.running_var[:units] = 0, biases, 1 - norm.eps
    layer.weight[:units, :inputs] = weights
