"""The confidence interval of each figure of a summary."""

from typing import Any

import numpy as np

from mien.arrays import Floats, Ints, Mask
from mien.evaluation.bootstrap import Share, bounds, reweighted
from mien.evaluation.metrics import hits, mated
from mien.evaluation.people import effective_size, pairs_of_people
from mien.evaluation.rates import REFUSED
from mien.evaluation.tally import Tally, bin_floors


def intervals(tally: Tally, summary: dict[str, Any], seed: int) -> dict[str, list[float]]:
    """By the figure's name. A figure that is None has no interval."""
    own, is_mated, found = tally.pairs.probe_people, mated(tally), hits(tally, 1)
    shares = {"rank1": _share(tally, own, found, is_mated)}
    if summary["at_default"]:
        searched, everything = summary["search"]["threshold"], tally.histograms.sum(axis=1)
        shares |= {
            "frr": rejections(tally),
            "fnmr": rejections(tally, tally.mate_scores > REFUSED),
            "fmr": false_matches(tally),
            "far": Share(tally.confused, everything, pairs_of_people(tally).effective or 1, in_pairs=True),
            "fnir": _share(tally, own, ~found | (tally.best_mate < searched), is_mated),
            "fpir": _share(tally, own, tally.best_other >= searched, ~is_mated),
        }
    counted = {name: interval for name, share in shares.items() if (interval := share.interval(seed))}
    return counted | _of_curves(tally, summary, seed)


def rejections(tally: Tally, among: Mask | None = None) -> Share:
    """The genuine pairs that fall below the tally's threshold, which refused ones do."""
    missed = tally.mate_scores < tally.threshold
    return _share(tally, _mate_people(tally), missed, np.ones_like(missed) if among is None else among)


def false_matches(tally: Tally) -> Share:
    """The acquired impostor pairs that reach the tally's threshold."""
    acquired = tally.histograms[:, 1:].sum(axis=1)
    return Share(tally.confused, acquired, pairs_of_people(tally).effective, in_pairs=True)


def _mate_people(tally: Tally) -> Ints:
    return tally.pairs.probe_people[tally.mates[:, 0]]


def _share(tally: Tally, people: Ints, flags: Mask, among: Mask) -> Share:
    events, trials = (
        np.bincount(people[each], minlength=tally.pairs.people) for each in (flags & among, among)
    )
    return Share(events, trials, effective_size(trials))


def _of_curves(tally: Tally, summary: dict[str, Any], seed: int) -> dict[str, list[float]]:
    """The figures that depend on every threshold, from each person's histograms. Bin 0 is for refusals."""
    # Genuine scores fall in the same bins as impostors', so that neither gains from rounding.
    own, bins = (
        np.zeros_like(tally.histograms),
        np.searchsorted(bin_floors(tally.pairs), tally.mate_scores, "right"),
    )
    np.add.at(own, (_mate_people(tally), bins - 1), 1)
    genuine, impostor = reweighted(own, seed), reweighted(tally.histograms, seed, in_pairs=True)
    people, frr, not_far = effective_size(own.sum(axis=1)), _below(genuine), _below(impostor)
    auc = (np.diff(frr) * (not_far[:, :-1] + not_far[:, 1:]) / 2).sum(axis=1)
    found = {"auc": bounds(auc, summary["auc"], people)}
    if summary["eer"] is None:
        return found
    fnmr, fmr = _below(genuine[:, 1:]), 1 - _below(impostor[:, 1:])
    # The curves cross inside a bin, so at a rate between these two.
    eer = np.minimum(fmr, fnmr).max(axis=1) / 2 + np.maximum(fmr, fnmr).min(axis=1) / 2
    found["eer"] = bounds(eer, summary["eer"], effective_size(own[:, 1:].sum(axis=1)))
    for rate, point in summary["at_fmr"].items():
        if point:
            tar = np.where(fmr <= float(rate), 1 - frr[:, 1:], 0).max(axis=1)
            found[f"tar_at_{rate}"] = bounds(tar, point["tar"], people)
    return found


def _below(histograms: Floats) -> Floats:
    """(N, B + 1): the share of each of (N, B) histograms that lies below each edge of its bins."""
    running = np.pad(histograms.cumsum(axis=1), ((0, 0), (1, 0)))
    return running / running[:, -1:]
