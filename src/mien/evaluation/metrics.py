"""A tally as the figures of ISO/IEC 19795-1. None stands for a figure that the data cannot support."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mien.arrays import Ints, Mask
from mien.evaluation.people import pairs_of_people
from mien.evaluation.rates import REFUSED, Rates, Scores, measurable
from mien.evaluation.tally import NO_SCORE, Tally
from mien.model.scale import search_threshold

FMRS = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
FPIRS = (1e-1, 1e-2, 1e-3)
RANKS = (1, 5, 10, 20)
_MOST_GROUPS = 60  # A column with more values than this is an identifier, not a group.


def summarise(tally: Tally, threshold: float | None) -> dict[str, Any]:
    """Cosines have no default `threshold`, and then no figures at one."""
    rates, acquired, strangers = tally.rates, tally.rates.acquired, pairs_of_people(tally).number
    # More scans of the same people give a figure at a lower rate, but they do not confirm it.
    reached = [fmr for fmr in FMRS if acquired and measurable(fmr, acquired.impostor.total)]
    points = {fmr: _at_fmr(rates, fmr) for fmr in reached}
    return {
        "genuine_pairs": int(rates.genuine.total),
        "impostor_pairs": int(rates.impostor.total),
        "pairs_of_people": strangers,
        "rank1": _share(hits(tally, 1)[mated(tally)]),
        "rank": {str(k): _share(hits(tally, k)[mated(tally)]) for k in RANKS},
        "person_rank": {str(k): _share(hits(tally, k, tally.person_ranks)[mated(tally)]) for k in RANKS},
        "auc": rates.auc(),
        "eer": acquired and acquired.eer(),
        "eer_with_refusals": rates.eer(),
        "at_fmr": {f"{fmr:g}": points.get(fmr) if measurable(fmr, strangers) else None for fmr in FMRS},
        "unconfirmed_at_fmr": {f"{fmr:g}": points[fmr] for fmr in reached if not measurable(fmr, strangers)},
        "at_default": threshold and _at_threshold(rates, threshold, strangers),
        "search": _search(tally, threshold and search_default(tally)),
    }


def _at_fmr(rates: Rates, fmr: float) -> dict[str, float]:
    assert rates.acquired
    threshold = rates.acquired.threshold_at(fmr)
    frr = float(rates.fnmr(threshold))
    return {"threshold": threshold, "fnmr": float(rates.acquired.fnmr(threshold)), "frr": frr, "tar": 1 - frr}


def _at_threshold(rates: Rates, threshold: float, strangers: int) -> dict[str, Any]:
    """`strangers` is the number of pairs of people who were compared."""
    far, frr = float(rates.fmr(threshold)), float(rates.fnmr(threshold))
    genuine, false_matches = rates.genuine.acquired(), round(far * rates.impostor.total)
    return {
        "threshold": threshold,
        "false_matches": false_matches,
        "fmr": _ratio(false_matches, rates.impostor.acquired().total),
        "fmr_measurable": measurable(10**-threshold, strangers),
        "fnmr": float(genuine.share_below(threshold)) if genuine.total else None,
        "far": far,
        "frr": frr,
        "balanced_accuracy": 1 - (far + frr) / 2,
        "balanced_precision": _ratio(1 - frr, 1 - frr + far),
        "recall": 1 - frr,
    }


def mated(tally: Tally) -> Mask:
    """The probes whose person has a reference."""
    return tally.best_mate != NO_SCORE


def hits(tally: Tally, rank: int, ranks: Ints | None = None) -> Mask:
    """The probes whose person is among the best `rank` references, or by other `ranks`. A refusal is never
    a hit."""
    return ((tally.ranks if ranks is None else ranks) <= rank) & (tally.best_mate > REFUSED)


def search_rates(tally: Tally) -> Rates:
    """Searches as comparisons: a mated search scores only if its best candidate is right."""
    found = np.where(hits(tally, 1), tally.best_mate, np.float32(REFUSED))[mated(tally)]
    return Rates(Scores(np.sort(found)), Scores(np.sort(tally.best_other[~mated(tally)])))


def search_default(tally: Tally) -> float:
    return search_threshold(len(np.unique(tally.pairs.reference_people)), None)


def _search(tally: Tally, threshold: float | None) -> dict[str, Any]:
    rates = search_rates(tally)
    strangers = int(rates.impostor.total)
    people = len(np.unique(tally.pairs.probe_people[~mated(tally) & (tally.best_other > REFUSED)]))
    return {
        "mated": int(rates.genuine.total),
        "non_mated": strangers,
        "non_mated_people": people,
        "threshold": threshold,
        "fpir": float(rates.fmr(threshold)) if strangers and threshold else None,
        "fnir": threshold and float(rates.fnmr(threshold)),
        "fnir_at_fpir": {f"{f:g}": 1 - rates.tar_at(f) if measurable(f, people) else None for f in FPIRS},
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
