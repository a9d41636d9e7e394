"""A tally as the figures of ISO/IEC 19795-1. None stands for a figure that the data cannot support."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mien.arrays import Mask
from mien.evaluation.rates import REFUSED, Rates, Scores, measurable
from mien.evaluation.tally import NO_SCORE, Tally
from mien.model.scale import search_threshold

FMRS = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
FPIRS = (1e-1, 1e-2, 1e-3)
RANKS = (1, 5, 10, 20)
_MOST_GROUPS = 60  # A column with more values than this is an identifier, not a group.


def summarise(tally: Tally, threshold: float | None) -> dict[str, Any]:
    """Cosines have no default `threshold`, and then no figures at one."""
    rates = tally.rates
    refused = [
        float(scores.share_below(REFUSED, inclusive=True)) for scores in (rates.genuine, rates.impostor)
    ]
    scored = rates.impostor.total * (1 - refused[1])
    at_fmr = {}
    for fmr in FMRS:
        tar = rates.tar_at(fmr)
        point = {"tar": tar, "fnmr": 1 - tar, "threshold": rates.threshold_at(fmr)}
        at_fmr[f"{fmr:g}"] = point if measurable(fmr, scored) else None
    return {
        "genuine_pairs": int(rates.genuine.total),
        "impostor_pairs": int(rates.impostor.total),
        "rank1": _share(hits(tally, 1)[mated(tally)]),
        "rank": {str(k): _share(hits(tally, k)[mated(tally)]) for k in RANKS},
        "auc": rates.auc(),
        "eer": rates.eer(),
        "at_fmr": at_fmr,
        "at_default": threshold and _at_threshold(rates, threshold, refused, scored),
        "search": _search(tally, threshold and search_default(tally)),
    }


def _at_threshold(rates: Rates, threshold: float, refused: list[float], scored: float) -> dict[str, Any]:
    """`refused` has the shares of genuine and impostor pairs with a refusal. `scored` counts the rest."""
    far, frr = float(rates.fmr(threshold)), float(rates.fnmr(threshold))
    return {
        "threshold": threshold,
        "false_matches": round(far * rates.impostor.total),
        "fmr": _ratio(far, 1 - refused[1]),
        "fmr_measurable": measurable(10**-threshold, scored),
        "fnmr": _ratio(frr - refused[0], 1 - refused[0]),
        "far": far,
        "frr": frr,
        "balanced_accuracy": 1 - (far + frr) / 2,
        "balanced_precision": _ratio(1 - frr, 1 - frr + far),
        "recall": 1 - frr,
    }


def mated(tally: Tally) -> Mask:
    """The probes whose person has a reference."""
    return tally.best_mate != NO_SCORE


def hits(tally: Tally, rank: int) -> Mask:
    """The probes whose person is among the best `rank`. A refusal is never a hit."""
    return (tally.ranks <= rank) & (tally.best_mate > REFUSED)


def search_rates(tally: Tally) -> Rates:
    """Searches as comparisons: a mated search scores only if its best candidate is right."""
    found = np.where(hits(tally, 1), tally.best_mate, np.float32(REFUSED))[mated(tally)]
    return Rates(Scores(np.sort(found)), Scores(np.sort(tally.best_other[~mated(tally)])))


def search_default(tally: Tally) -> float:
    return search_threshold(len(np.unique(tally.pairs.reference_people)), None)


def _search(tally: Tally, threshold: float | None) -> dict[str, Any]:
    rates = search_rates(tally)
    strangers = int(rates.impostor.total)
    scored = int(np.count_nonzero(rates.impostor.values > REFUSED))
    return {
        "mated": int(rates.genuine.total),
        "non_mated": strangers,
        "threshold": threshold,
        "fpir": float(rates.fmr(threshold)) if strangers and threshold else None,
        "fnir": threshold and float(rates.fnmr(threshold)),
        "fnir_at_fpir": {f"{f:g}": 1 - rates.tar_at(f) if measurable(f, scored) else None for f in FPIRS},
    }


def breakdowns(
    tally: Tally, labels: Sequence[Mapping[str, str]], refused: Mask, threshold: float | None
) -> dict[str, Any]:
    """Results by each label of the probes. Where all scans probe, a pair counts for both of its scans."""
    sides = tally.mates.T if tally.pairs.symmetric else tally.mates.T[:1]
    probes, scores = sides.ravel(), np.tile(tally.mate_scores, len(sides))
    tables: dict[str, Any] = {}
    for name in sorted({name for own in labels for name in own}):
        values, groups = np.unique([own.get(name, "") for own in labels], return_inverse=True)
        if not 1 < len(values) <= _MOST_GROUPS:
            continue
        tables[name] = {}
        for group, value in enumerate(values.tolist()):
            inside = groups == group
            tables[name][value] = {
                "probes": int(inside.sum()),
                "fta": _share(refused[inside]),
                "rank1": _share(hits(tally, 1)[inside & mated(tally)]),
                "frr": threshold and _share(scores[inside[probes]] < threshold),
                "far": threshold and _ratio(tally.false_matches[inside].sum(), tally.strangers[inside].sum()),
            }
    return tables


def _share(flags: Mask) -> float | None:
    return _ratio(flags.sum(), len(flags))


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
