"""A start for the networks that end in a max pool, in which each pooled feature reads one place of the face.

From random weights, such a network takes millions of examples to find out that it should. On a lattice,
every example has its points in the same places, so the weights can be written down. The early layers hand on
x, y and the relief. The last but one holds hinges that are 0 near a row or a column of the lattice. In the
last, four hinges silence a unit everywhere but at one point, so that the max pool gives the relief there.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mien.arrays import Floats, Ints
from mien.training.published.students import discriminants

_PASSED = 6  # The units that hand on a point's three coordinates, each as its positive and its negative part.
_SILENCING = 2000.0  # The weight from a hinge to the unit that it silences.
GAIN = 0.05  # A reading is 1 plus this times the relief, so that no ReLU cuts it off.
_CLEAR_BY = 0.5  # A place is readable if every other point is silenced by this much more than its own.
_DIRECTIONS = 100  # Places are chosen to tell where a face lies along this many of LDA's directions.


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


def read_best_places(
    layers: Sequence[Layer], points: Tensor, spreading: Tensor | None, most: int, values: Floats, people: Ints
) -> Floats:
    """Make the `layers` read the places, at `most` so many, that tell `people` apart best, and give their (P,
    N) filters. `values` are the third coordinates of the N `points` in each of those people's scans."""
    places = _mark_places(layers, points, spreading)
    chosen = _most_telling(values @ places.filters.numpy().T, people, most)
    places = Places(*(column[chosen] for column in places))
    _read_places(layers[-1], places)
    return places.filters.numpy()


@torch.no_grad()
def _mark_places(layers: Sequence[Layer], points: Tensor, spreading: Tensor | None) -> Places:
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
    return Places(hinges[readable], least[0, readable], GAIN * filters)


@torch.no_grad()
def _read_places(last: Layer, places: Places) -> None:
    """Make the first units of the `last` layer read these places."""
    weights = torch.zeros(len(places.hinges), last.weight.shape[1]).scatter_(1, places.hinges, -_SILENCING)
    weights[:, 0], weights[:, 1] = GAIN, -GAIN
    _set(last, weights, 1 + places.floors)


def _set(layer: Layer, weights: Tensor, biases: Tensor) -> None:
    """Give a layer's first units these weights from the first units before it, and none from the others."""
    (units, inputs), norm = weights.shape, layer.norm
    assert norm.running_var is not None
    layer.weight[:units], norm.bias[:units], norm.running_var[:units] = 0, biases, 1 - norm.eps
    layer.weight[:units, :inputs] = weights


def _most_telling(readings: Floats, people: Ints, count: int) -> list[int]:
    """Choose among (N, P) readings by forward selection: each adds most to what is known of a person."""
    if readings.shape[1] <= count:
        return list(range(readings.shape[1]))
    directions, shares = (part[..., :_DIRECTIONS] for part in discriminants(readings, people))
    centred = readings.astype(float) - readings.mean(axis=0)
    wanted = (centred @ directions * shares)[np.searchsorted(people, people)]
    covariance, telling, chosen = centred.T @ centred, centred.T @ wanted, list[int]()
    floor = 2e-4 * covariance.diagonal().mean()
    for _ in range(count):
        gains = np.square(telling).sum(axis=1) / (covariance.diagonal() + floor)
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        explained = covariance[:, best] / (covariance[best, best] + 1e-3 * floor)
        telling -= np.outer(explained, telling[best])
        covariance -= np.outer(explained, covariance[best])
    return chosen
