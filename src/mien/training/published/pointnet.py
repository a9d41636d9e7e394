"""PointNet with a Siamese head (Srivastava, IIT Indore, 2022, chapter 4)."""

from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mien.arrays import Floats, Ints
from mien.model.inputs.base import Tensors
from mien.model.inputs.points import ALIGNED_UNITS_MM, CloudInput
from mien.training.published.method import (
    Augmentation,
    EmbeddingNet,
    MethodLearning,
    Pretraining,
    ReliefRecipe,
    Sampling,
)
from mien.training.published.readers import Layer, read_best_places
from mien.training.published.students import Student

_ORTHOGONALITY_WEIGHT = 0.001
# At full strength, ten steps of Adam take a T-Net far from any rotation, before there is anything to align.
_GENTLENESS = 0.02


def _layers(*widths: int) -> nn.Sequential:
    steps = (
        (nn.Linear(a, b, bias=False), nn.BatchNorm1d(b), nn.ReLU(inplace=True)) for a, b in pairwise(widths)
    )
    return nn.Sequential(*(part for step in steps for part in step))


class Pooled(nn.Module):
    """A shared layer with BatchNorm and ReLU, then each feature's greatest value over the points.

    Only the points that win have a gradient, except through the batch's statistics, and those follow
    from the inputs' covariance. So training keeps nothing as large as points by features, and runs
    several times faster for the same result.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear, self.norm = nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs)

    def forward(self, values: Tensor) -> Tensor:
        """Map (B, N, inputs) features of points to (B, outputs) features of clouds."""
        weight, norm = self.linear.weight, self.norm
        mean, variance = norm.running_mean, norm.running_var
        assert mean is not None and variance is not None
        if not self.training:
            gain = norm.weight * (variance + norm.eps).rsqrt()
            # With the points last, where ONNX Runtime finds a maximum several times faster.
            greatest = (weight * gain[:, None] @ values.mT).amax(dim=2)
            return (greatest - mean * gain + norm.bias).relu()
        with torch.autocast(values.device.type, enabled=False):
            flat = values.flatten(0, 1).float()
            centre = flat.mean(dim=0)
            covariance = flat.T @ flat / len(flat) - centre.outer(centre)
            batch_mean, batch_variance = (
                weight @ centre,
                (weight @ covariance * weight).sum(dim=1).clamp(min=0),
            )
        gain = norm.weight * (batch_variance + norm.eps).rsqrt()
        with torch.no_grad():
            mean.lerp_(batch_mean, 0.1)
            variance.lerp_(batch_variance, 0.1)
            signed = weight * gain.sign()[:, None]
            best = [_greatest(signed @ cloud.T) + at * values.shape[1] for at, cloud in enumerate(values)]
        greatest = (functional.embedding(torch.stack(best), flat) * weight).sum(dim=2)
        return ((greatest - batch_mean) * gain + norm.bias).relu()


def _greatest(values: Tensor) -> Tensor:
    """Where each row's maximum is. On a CPU, NumPy finds it ten times faster than torch."""
    return values.argmax(dim=1) if values.is_cuda else torch.from_numpy(values.float().numpy().argmax(axis=1))


class TNet(nn.Module):
    """(B, N, width) to a (B, width, width) matrix, which starts as the identity."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width, self.shared, self.pooled = width, _layers(width, 64, 128), Pooled(128, 1024)
        self.dense, self.matrix = _layers(1024, 512, 256), nn.Linear(256, width * width)
        nn.init.zeros_(self.matrix.weight)
        nn.init.zeros_(self.matrix.bias)

    def forward(self, values: Tensor) -> Tensor:
        summary = self.dense(self.pooled(_per_point(self.shared, values)))
        change = self.matrix(summary).view(-1, self.width, self.width) * (_GENTLENESS / self.width**0.5)
        return change + torch.eye(self.width, device=values.device)


def _per_point(layers: nn.Module, values: Tensor) -> Tensor:
    return layers(values.flatten(0, 1)).unflatten(0, values.shape[:2])


class PointNet(EmbeddingNet):
    def __init__(self, dropout: float) -> None:
        super().__init__(256)
        self.input_turn, self.early = TNet(3), _layers(3, 64, 64)
        self.feature_turn, self.late, self.pooled = TNet(64), _layers(64, 64, 128), Pooled(128, 1024)
        self.dense = nn.Sequential(
            _layers(1024, 512), nn.Dropout(dropout), nn.Linear(512, 256, bias=False), nn.BatchNorm1d(256)
        )
        self.skew: Tensor | float = 0.0

    def features(self, *inputs: Tensor) -> Tensor:
        (points,) = inputs
        values = _per_point(self.early, points @ self.input_turn(points))
        turn = self.feature_turn(values)
        if self.training:
            self.skew = (turn @ turn.mT - torch.eye(64, device=turn.device)).square().sum(dim=(1, 2)).mean()
        return self.dense(self.pooled(_per_point(self.late, values @ turn)))

    def last_layers(self) -> nn.Module:
        return self.dense

    def penalty(self) -> Tensor | float:
        return _ORTHOGONALITY_WEIGHT * self.skew


class CloudAugmentation(Augmentation):
    sampling: Sampling = "random"


class PointNetRecipe(ReliefRecipe):
    head_trains_network: ClassVar[bool] = False
    input: CloudInput = CloudInput()
    augment: CloudAugmentation = CloudAugmentation(copies=21, per="person")
    encoder: MethodLearning = MethodLearning(
        matcher="four-op", steps=3000, people_per_batch=8, scans_per_person=2, learning_rate=1e-3, dropout=0.7
    )
    pretraining: Pretraining = Pretraining(steps=6000, learning_rate=3e-3, weight_decay=0.2, widening=1.28)

    def values(self, extracted: Any) -> Floats:
        return extracted[:, 2] / ALIGNED_UNITS_MM[2]

    def student(self, network: PointNet, extracted: Any, values: Floats, people: Ints) -> Student:
        shared: list[Any] = [*network.early, *network.late, network.pooled.linear, network.pooled.norm]
        layers = [Layer(a.weight, b) for a, b in pairwise(shared) if isinstance(a, nn.Linear)]
        for weight in (*network.input_turn.parameters(), *network.feature_turn.parameters()):
            nn.init.zeros_(weight)  # The T-Nets stay the identity, and zeros take no room in the package.
        points = torch.from_numpy(self.input.tensors(extracted)[0][0])
        filters = read_best_places(layers, points, None, network.pooled.linear.out_features, values, people)
        return Student(network.dense, filters, values, people)

    def network(self, fresh: bool) -> EmbeddingNet:
        return PointNet(self.encoder.dropout)

    def variant(self, extracted: Any, copy: int, rng: np.random.Generator) -> Tensors:
        return self.input.tensors(extracted, self.augment.sampling, rng)
