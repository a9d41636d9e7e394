"""What pretraining trains: a network's last layers, behind readings that are linear in the relief."""

import numpy as np
import scipy.linalg
import torch
from torch import Tensor, nn

from mien.arrays import Floats, Ints

_LINEAR_FEATURES = 96  # So many features, or at most this share of them, start as LDA's best directions.
_LINEAR_SHARE = 0.375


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


class Student(nn.Module):
    """The `dense` layers of a network whose earlier layers hand them readings of the face.

    The readings of a relief's (V,) values are `1 + filters @ values`. `values` (N, V) are those of N scans of
    `people`. While it learns, the first dense layer sees the readings whitened.
    """

    def __init__(self, dense: nn.Sequential, filters: Floats, values: Floats, people: Ints) -> None:
        super().__init__()
        self.dense, self.first = dense, next(m for m in dense.modules() if isinstance(m, nn.Linear))
        readings = values @ filters.T
        directions, shares = discriminants(readings, people)
        self._filters, self._mean = filters, readings.mean(axis=0)
        self._whitening = directions * np.sqrt(0.1 + shares)
        self._start_as_lda()

    @torch.no_grad()
    def _start_as_lda(self) -> None:
        """Let some units hand LDA's best directions straight through, clear of every ReLU. A network that
        stays nearly linear has fewer look-alikes among strangers than one from random weights."""
        linears = [module for module in self.dense.modules() if isinstance(module, nn.Linear)]
        count = min(_LINEAR_FEATURES, round(_LINEAR_SHARE * linears[-1].out_features))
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
        """The whitened readings of (..., V) values. They are linear, so pretraining mixes people after
        this."""
        return values @ (self._filters.T @ self._whitening) - self._mean @ self._whitening

    def forward(self, views: Tensor) -> Tensor:
        for module in self.dense.modules():
            if isinstance(module, nn.Dropout):
                module.eval()  # No virtual person is seen twice, so there is nothing to learn by heart.
        return self.dense(nn.functional.pad(views, (0, self.first.in_features - views.shape[1])))

    @torch.no_grad()
    def finish(self) -> None:
        """Leave what was learned in the network."""
        weight, read = self.first.weight, len(self._mean)
        weight[:, :read] = weight[:, :read] @ weight.new_tensor(self._whitening).T
        weight[:, read:] = 0
        offset = weight[:, :read] @ weight.new_tensor(1 + self._mean)
        if self.first.bias is not None:
            self.first.bias.sub_(offset)
        else:
            self._norm.get_buffer("running_mean").add_(offset)
