"""The losses that train a method: each takes features, their unit vectors, and their people."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mien.training.published.heads import Head

_TRIPLET_MARGIN = 0.2
_ARCFACE_SCALE = 32  # Half of the usual, which suits hundreds of people rather than thousands.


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
