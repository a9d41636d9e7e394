"""What pretraining trains: the part of a network that learns fast, behind a linear view of the relief."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import scipy.linalg
import torch
from torch import Tensor, nn

from mien.arrays import Floats, Ints
from mien.training.published.readers import Layer, Places, mark_places, read_places

_DIRECTIONS = 100  # Places are chosen to tell where a face lies along this many of LDA's directions.
_LINEAR_SHARE = 0.375  # Of the features, which start as those directions.


class Student(nn.Module):
    """`forward` takes a batch of `view`s to the network's features."""

    convolutional = False
    decoding_weight = 2.0  # Of the loss for giving back each person's place along LDA's directions.

    def view(self, values: Floats) -> Floats:
        """A linear function of (..., V) values of the relief. Pretraining mixes people after it."""
        return values

    @abstractmethod
    def forward(self, views: Tensor) -> Tensor:
        """(B, length) features."""

    def finish(self) -> None:
        """Leave what was learned in the network."""


def discriminants(values: Floats, people: Ints) -> tuple[Floats, Floats]:
    """Linear discriminant analysis (LDA) of (N, V) values, where each of the sorted `people` has their
    reference first. Gives (V, V) directions of unit variance, the best first, and for each the share of that
    variance that is the person's own."""
    centred = values.astype(float) - values.mean(axis=0, dtype=float)
    errors = centred - centred[np.searchsorted(people, people)]
    within, total = (part.T @ part / len(part) for part in (errors, centred))
    ridge = np.eye(len(within)) * within.diagonal().mean() * (1e-3 + len(within) / len(values) / 50)
    shares, directions = scipy.linalg.eigh(within + ridge, total + ridge)
    return directions.astype("f4"), (1 - shares).clip(0.02, 1).astype("f4")


class Reading(Student):
    """The `dense` layers of a network whose pooled features read places of the face.

    `layers`, `points` and `spreading` are as for `mark_places`, and `values` (N, V) are the points' third
    coordinates in N scans of `people`. While it learns, the first dense layer sees the readings whitened.
    """

    def __init__(
        self,
        layers: Sequence[Layer],
        points: Tensor,
        spreading: Tensor | None,
        dense: nn.Sequential,
        values: Floats,
        people: Ints,
    ) -> None:
        super().__init__()
        self.dense, self.first = dense, next(m for m in dense.modules() if isinstance(m, nn.Linear))
        places = mark_places(layers, points, spreading)
        chosen = _most_telling(values @ places.filters.numpy().T, people, self.first.in_features)
        places = Places(*(column[chosen] for column in places))
        read_places(layers[-1], places)
        readings = values @ places.filters.numpy().T
        directions, shares = discriminants(readings, people)
        self._filters, self._mean = places.filters.numpy(), readings.mean(axis=0)
        self._whitening = directions * np.sqrt(0.1 + shares)
        self._start_as_lda()

    @torch.no_grad()
    def _start_as_lda(self) -> None:
        """Let some units hand LDA's best directions straight through, clear of every ReLU. A network that
        stays nearly linear has fewer look-alikes among strangers than one from random weights."""
        linears = [module for module in self.dense.modules() if isinstance(module, nn.Linear)]
        count = round(_LINEAR_SHARE * linears[-1].out_features)
        for layer in linears:
            layer.weight[:count] *= 0.03
            layer.weight[:count, :count] += torch.eye(count) * (0.3 if layer is self.first else 1)
        # Either way, three standard deviations.
        bias, lift = (self._norm.bias, 3.0) if self.first.bias is None else (self.first.bias, 1.0)
        bias[:count] = lift

    @property
    def _norm(self) -> nn.BatchNorm1d:
        """What follows a first layer that has no bias."""
        return next(module for module in self.dense.modules() if isinstance(module, nn.BatchNorm1d))

    def view(self, values: Floats) -> Floats:
        return values @ (self._filters.T @ self._whitening) - self._mean @ self._whitening

    def forward(self, views: Tensor) -> Tensor:
        for module in self.dense.modules():
            if isinstance(module, nn.Dropout):
                module.eval()  # No virtual person is seen twice, so there is nothing to learn by heart.
        return self.dense(nn.functional.pad(views, (0, self.first.in_features - views.shape[1])))

    @torch.no_grad()
    def finish(self) -> None:
        weight, read = self.first.weight, len(self._mean)
        weight[:, :read] = weight[:, :read] @ weight.new_tensor(self._whitening).T
        weight[:, read:] = 0
        offset = weight[:, :read] @ weight.new_tensor(1 + self._mean)
        if self.first.bias is not None:
            self.first.bias.sub_(offset)
        else:
            self._norm.get_buffer("running_mean").add_(offset)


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
