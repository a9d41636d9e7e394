"""95% confidence intervals by resampling people, because one person's scores are not independent."""

from typing import Any

import numpy as np

from mien.arrays import Floats, Mask
from mien.evaluation.metrics import hits, mated, search_default
from mien.evaluation.rates import Rates, Scores
from mien.evaluation.tally import Tally, bin_floors

_RESAMPLES = 300


def intervals(tally: Tally, summary: dict[str, Any], seed: int) -> dict[str, list[float]]:
    """For the headline figures of `summary`.

    An impostor pair whose people are drawn a and b times weighs a + b - 1, the first-order form of
    a b. That needs only a histogram per person, however many pairs there are.
    """
    people, own = tally.pairs.people, tally.pairs.probe_people
    default, floors = summary["at_default"] or {}, bin_floors(tally.pairs)
    threshold, searched = default.get("threshold", np.inf), search_default(tally)
    order = np.argsort(tally.mate_scores)
    genuine, genuine_people = tally.mate_scores[order], own[tally.mates[order, 0]]
    # Genuine scores fall in the same bins as impostors', so that neither gains from rounding.
    binned = floors[np.searchsorted(floors, genuine, "right") - 1]
    histograms, found, is_mated = tally.histograms.astype(np.float32), hits(tally, 1), mated(tally)
    everyone = tally.histograms.sum(axis=0) / 2
    fmrs = [fmr for fmr, point in summary["at_fmr"].items() if point]

    def figures(drawn: Floats) -> dict[str, float]:
        def share(flags: Mask, among: Mask) -> float:
            return float(drawn[own] @ (flags & among) / (drawn[own] @ among))

        at_least = np.cumsum((everyone + (drawn - 1) @ histograms)[::-1])
        counts = np.diff(np.maximum.accumulate(at_least.clip(min=0)), prepend=0)[::-1]
        weights = drawn[genuine_people].astype(float)
        rates = Rates(Scores(binned, weights), Scores(floors, counts))
        return {
            "rank1": share(found, is_mated),
            "auc": rates.auc(),
            "eer": rates.eer(),
            **{f"tar_at_{fmr}": rates.tar_at(float(fmr)) for fmr in fmrs},
            "far": float(rates.fmr(threshold)),
            "frr": float(weights @ (genuine < threshold) / weights.sum()),
            "fnir": share(~found | (tally.best_mate < searched), is_mated),
            "fpir": share(tally.best_other >= searched, ~is_mated),
        }

    rng = np.random.default_rng(seed)
    draws = rng.multinomial(people, np.full(people, 1 / people), _RESAMPLES).astype(np.float32)
    with np.errstate(invalid="ignore", divide="ignore"):
        resampled = [
            figures(drawn) for drawn in draws if drawn[genuine_people].any() and np.count_nonzero(drawn) > 1
        ]
    points = {
        **{name: summary[name] for name in ("rank1", "auc", "eer")},
        **{f"tar_at_{fmr}": summary["at_fmr"][fmr]["tar"] for fmr in fmrs},
        **{name: default[name] for name in ("far", "frr") if default},
        **{name: summary["search"][name] for name in ("fnir", "fpir") if summary["search"][name] is not None},
    }
    # What each figure has independent evidence from.
    trials = {"far": people * (people - 1) / 2, "fpir": len(np.unique(own[~is_mated]))}
    result = {}
    for name, point in points.items():
        low, high = np.nanquantile([point, *(each[name] for each in resampled)], [0.025, 0.975]).tolist()
        # Resampling cannot find errors where there were none, so the rule of 3 bounds those.
        unseen = min(1.0, 3 / trials.get(name, len(np.unique(genuine_people))))
        result[name] = [
            min(low, point, 1 - unseen if point == 1 else 1),
            max(high, point, unseen if point == 0 else 0),
        ]
    return result
