"""The losses that train a method: each takes features, their unit vectors, and their people."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from mien.arrays import Ints
from mien.training.published.heads import Head

_TRIPLET_MARGIN = 0.2
_ARCFACE_SCALE = 32  # Half of the usual, which suits hundreds of people rather than thousands.
_IMPRINTED_SCALE = 24  # The logit of a feature that is exactly its person's mean.


class Triplet(nn.Module):
    def __init__(self) -> None:
        from pytorch_metric_learning import losses, miners

        super().__init__()
        self.loss, self.miner = losses.TripletMarginLoss(_TRIPLET_MARGIN), miners.BatchHardMiner()

    def forward(self, features: Tensor, vectors: Tensor, people: Tensor) -> Tensor:
        return self.loss(vectors, people, self.miner(vectors, people))


class ArcFace(nn.Module):
    def __init__(self, length: int, people: int) -> None:
        from pytorch_metric_learning import losses

        super().__init__()
        self.loss = losses.ArcFaceLoss(people, length, scale=_ARCFACE_SCALE)

    def forward(self, features: Tensor, vectors: Tensor, people: Tensor) -> Tensor:
        with torch.autocast(vectors.device.type, enabled=False):
            return self.loss(vectors, people)


class Softmax(nn.Module):
    def __init__(self, length: int, people: int, dropout: float) -> None:
        super().__init__()
        self.classify = nn.Sequential(nn.ReLU(), nn.Dropout(dropout), nn.Linear(length, people))

    @torch.no_grad()
    def imprint(self, features: Tensor, people: Ints) -> None:
        """Start each person's weights at their mean feature, so that a trained network is not pulled about
        by a classifier that knows nothing."""
        layer: Any = self.classify[-1].to(features.device)
        active, labels = features.relu(), torch.as_tensor(people, device=features.device)
        centre = active.mean(dim=0)
        sums = torch.zeros_like(layer.weight).index_add_(0, labels, active - centre)
        layer.weight.copy_(
            functional.normalize(sums) * _IMPRINTED_SCALE / (active - centre).norm(dim=1).mean()
        )
        layer.bias.copy_(-layer.weight @ centre)

    def forward(self, features: Tensor, vectors: Tensor, people: Tensor) -> Tensor:
        return functional.cross_entropy(self.classify(features), people)


class Siamese(nn.Module):
    """Binary cross-entropy over every pair, with the genuine ones weighing as much as the strangers."""

    def __init__(self, head: Head) -> None:
        super().__init__()
        self.head = head

    def forward(self, features: Tensor, vectors: Tensor, people: Tensor) -> Tensor:
        first, second = torch.triu_indices(len(people), len(people), 1, device=people.device)
        odds, same = self.head.odds(vectors[first], vectors[second]).float(), people[first] == people[second]
        return (functional.softplus(-odds[same]).mean() + functional.softplus(odds[~same]).mean()) / 2
