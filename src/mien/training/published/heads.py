"""The Siamese heads: two descriptors to the log odds that they show one person."""

import math

import torch
from torch import Tensor, nn

_FILTERS = 32
# A head cannot tell a close pair from a closer one, so beyond this cosine the closeness itself adds
# to the score.
_ALMOST_ONE = 0.95
# The scale is stretched down to this share of the way from a perfect match to strangers. Any finer, and a
# pair of look-alikes stands out further than calibrating on a few people allows for.
_STRETCHED = 0.25


class Head(nn.Module):
    """`forward` is what is exported. It puts the log odds on a scale like a cosine's."""

    ceiling: Tensor
    width: Tensor

    def __init__(self, length: int) -> None:
        super().__init__()
        self.gain = math.sqrt(length)  # Gives a unit vector's values unit variance.
        self.trained = False
        self.register_buffer("ceiling", torch.tensor(0.0))
        self.register_buffer("width", torch.tensor(1.0))

    def odds(self, a: Tensor, b: Tensor) -> Tensor:
        """(P,) from two (P, length) arrays of unit vectors."""
        raise NotImplementedError

    def prime(self) -> None:
        """Set the head's starting weights, just before it is first trained."""

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        sameness = (a * b).sum(dim=1).clamp(_ALMOST_ONE, 0.9999).atanh() - math.atanh(_ALMOST_ONE)
        return torch.tanh((torch.asinh((self.odds(a, b) - self.ceiling) / self.width) + sameness) / 3)

    def measure(self, vectors: Tensor, others: Tensor) -> None:
        """Set the scale from some descriptors, and those of `others`, row by row.

        Log odds fall without limit for strangers, and stop rising at a perfect match. Taken as they
        are, no pair could score more than a few deviations above strangers.
        """
        with torch.no_grad():
            own, strangers = self.odds(vectors, vectors), self.odds(vectors, others)
            self.ceiling.copy_(own.quantile(0.9))
            self.width.copy_(own.std() + _STRETCHED * (own.median() - strangers.median()).abs() + 1e-6)


class DenseHead(Head):
    """Wardeberg's two heads, on (a, b) or on (a - b, (a - b)²). Each depends on the order of the pair,
    so both orders are averaged."""

    def __init__(self, length: int, differences: bool) -> None:
        super().__init__(length)
        self.differences = differences
        self.layers = nn.Sequential(nn.Linear(2 * length, 64), nn.ReLU(), nn.Linear(64, 1))

    def odds(self, a: Tensor, b: Tensor) -> Tensor:
        first, second = torch.cat([a, b]) * self.gain, torch.cat([b, a]) * self.gain
        halves = (first - second, (first - second).square()) if self.differences else (first, second)
        return self.layers(torch.cat(halves, dim=1)).view(2, -1).mean(dim=0)

    def prime(self) -> None:
        """With differences, begin as a distance. Two descriptors side by side allow nothing so simple."""
        if not self.differences:
            return
        hidden, _, last = self.layers
        assert isinstance(hidden, nn.Linear) and isinstance(last, nn.Linear) and last.bias is not None
        with torch.no_grad():
            hidden.weight[:, hidden.in_features // 2 :].abs_()
            last.weight.fill_(-0.6 / last.in_features)
            last.bias.fill_(3)


class FourOperationHead(Head):
    """Srivastava's head: 32 filters across a·b, a + b, |a - b| and (a - b)², one across those, and a
    dense layer."""

    def __init__(self, length: int) -> None:
        super().__init__(length)
        self.filters, self.mix, self.dense = (
            nn.Linear(4, _FILTERS),
            nn.Linear(_FILTERS, 1),
            nn.Linear(length, 1),
        )

    def odds(self, a: Tensor, b: Tensor) -> Tensor:
        a, b = a * self.gain, b * self.gain
        stacked = torch.stack([a * b, a + b, (a - b).abs(), (a - b).square()], dim=2).flatten(0, 1)
        return self.dense(self.mix(self.filters(stacked).relu()).view(a.shape))[:, 0]

    def prime(self) -> None:
        """Begin as a distance. From random weights, a few dozen people teach it their own features
        instead."""
        with torch.no_grad():
            self.filters.weight[:, :2] *= 0.1
            self.filters.weight[:, 2:].abs_()
            self.mix.weight.fill_(4 / _FILTERS)
            self.mix.bias.fill_(-2.4)
            self.dense.weight.fill_(-3 / self.dense.in_features)


def head_for(matcher: str, length: int) -> Head | None:
    if matcher == "four-op":
        return FourOperationHead(length)
    return DenseHead(length, matcher == "difference") if matcher in ("concat", "difference") else None
