"""What a site wants to know of a trial: the two error rates at one threshold, whether the sample is large
enough to trust them, and which of several models is better."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mien.evaluation.bootstrap import TAIL
from mien.evaluation.intervals import false_matches, rejections
from mien.evaluation.metrics import FMRS
from mien.evaluation.people import pairs_of_people
from mien.evaluation.rates import ERRORS_TO_MEASURE, REFUSED, measurable
from mien.evaluation.tally import Tally
from mien.model.scale import DEFAULT_FMR


def chosen_threshold(tally: Tally) -> float:
    """A threshold for cosines, which have no default: that of the strictest false match rate that the sample
    measures, down to the default one, or else the lowest that lets none of its strangers in."""
    strangers, acquired = pairs_of_people(tally).number, tally.rates.acquired
    fmr = min((rate for rate in FMRS if rate >= DEFAULT_FMR and measurable(rate, strangers)), default=0.0)
    return acquired.threshold_at(fmr) if acquired else 1.0


def headline(tally: Tally, chosen: bool, seed: int) -> dict[str, Any]:
    """The figures at the tally's threshold, which is the model's default unless it was `chosen` here.

    People are turned away by refusals too. Strangers are counted only in acquired pairs, because a stranger
    whose scan is refused tries again.
    """
    missed, confused = rejections(tally), false_matches(tally)
    interval = confused.interval(seed)
    sample, needed = _sample(tally, chosen, interval or [0.0, 1.0])
    return {
        "threshold": tally.threshold,
        "chosen": chosen,
        "attempts": missed.counts[1],
        "turned_away": missed.counts[0],
        "by_refusal": int(np.count_nonzero(tally.mate_scores <= REFUSED)),
        "frr": missed.rate,
        "frr_interval": missed.interval(seed),
        "comparisons": confused.counts[1],
        "false_matches": confused.counts[0],
        "fmr": confused.rate,
        "fmr_interval": interval,
        "sample": sample,
        "people_needed": needed,
    }


def _sample(tally: Tally, chosen: bool, interval: Sequence[float]) -> tuple[str, int | None]:
    """Whether the sample "confirms" the default false match rate, "refutes" it or is "too small", and then
    how many people, scanned as these were, would confirm it if they gave no further false match."""
    pairs, people = pairs_of_people(tally).number, int(np.count_nonzero(tally.histograms[:, 1:].any(axis=1)))
    if measurable(DEFAULT_FMR, pairs) if chosen else interval[1] <= DEFAULT_FMR:
        return "confirms", None
    if not chosen and interval[0] > DEFAULT_FMR:
        return "refutes", None
    # A bound falls with the number of pairs of people, of which n people have at most n (n - 1) / 2.
    bound, least = (
        (ERRORS_TO_MEASURE / max(pairs, 1), ERRORS_TO_MEASURE) if chosen else (interval[1], -math.log(TAIL))
    )
    wanted = max(bound * people * (people - 1) / 2, least) / DEFAULT_FMR
    return "too small", math.ceil(0.5 + math.sqrt(0.25 + 2 * wanted))


def compared(names: Sequence[str], tallies: Sequence[Tally], seed: int) -> list[dict[str, Any]]:
    """The leading model against each of the others, on the same people and each at its own threshold.

    The leader turns the fewest people away, of those that let no more strangers in than any other beyond
    chance. A rival is "worse" if the interval of either of its excess rates lies above 0, a "trade-off" if
    the other's also lies below, and otherwise a "tie".
    """
    shares = [{"frr": rejections(tally), "fmr": false_matches(tally)} for tally in tallies]

    def excess(rate: str, rival: int, other: int) -> list[float]:
        return shares[rival][rate].excess_over(shares[other][rate], seed) or [-1.0, 1.0]

    def standing(model: int) -> tuple[bool, float, float]:
        unsafe = any(excess("fmr", model, other)[0] > 0 for other in range(len(names)) if other != model)
        return unsafe, shares[model]["frr"].rate or 0, shares[model]["fmr"].rate or 0

    leader, *rivals = sorted(range(len(names)), key=standing)
    lines = []
    for rival in rivals:
        gaps = {f"excess_{rate}_interval": excess(rate, rival, leader) for rate in ("frr", "fmr")}
        worse, better = any(low > 0 for low, _ in gaps.values()), any(high < 0 for _, high in gaps.values())
        verdict = "trade-off" if better else "worse" if worse else "tie"
        lines.append({"leader": names[leader], "rival": names[rival], "verdict": verdict, **gaps})
    return lines
