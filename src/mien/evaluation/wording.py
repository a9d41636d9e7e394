"""Figures as plain sentences, for the report and the command line."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from mien.model.scale import DEFAULT_FMR

Metrics = Mapping[str, Any]


def percent(rate: float | None) -> str:
    """Enough digits that only none is 0% and only all is 100%."""
    if rate is None:
        return "not measurable"
    gap = min(rate, 1 - rate)
    return f"{100 * rate:.{max(2, 1 - math.floor(math.log10(100 * gap))) if gap > 1e-12 else 0}f}%"


def odds(rate: float) -> str:
    """A low rate as "1 in 780", rounded toward the higher rate. A high one is clearer as a percentage."""
    if not 0 < rate < 0.1:
        return percent(rate)
    step = 10 ** (math.floor(math.log10(1.000001 / rate)) - 1)
    return f"1 in {int(1.000001 / rate // step) * step:,}"


def answers(metrics: Metrics) -> list[str]:
    """How often people are turned away, how often a stranger gets in, and whether the sample will do."""
    figures = metrics["headline"]
    return [_turned_away(figures), _let_in(figures), _sample(figures, metrics["people"])]


def _turned_away(figures: Metrics) -> str:
    low, high = map(percent, figures["frr_interval"])
    refused = f", {figures['by_refusal']:,} of them for a refused scan" if figures["by_refusal"] else ""
    return (
        f"Your people were turned away in {figures['turned_away']:,} of {figures['attempts']:,} tries "
        f"({percent(figures['frr'])}){refused}, and for people like them the true rate is likely "
        f"between {low} and {high}."
    )


def _let_in(figures: Metrics) -> str:
    if figures["fmr"] is None:
        return "No two people had usable scans, so nothing is known of how often a stranger gets in."
    rate = f" ({odds(figures['fmr'])})" if figures["fmr"] else ""
    return (
        f"A stranger got in as someone else in {figures['false_matches']:,} of {figures['comparisons']:,} "
        f"tries{rate}, and the true rate could be as high as {odds(figures['fmr_interval'][1])}."
    )


def _sample(figures: Metrics, people: int) -> str:
    goal, these = f"only {odds(DEFAULT_FMR)} strangers in", f"This sample of {people:,} people is"
    task = (
        f"set a threshold that lets {goal}"
        if figures["chosen"]
        else f"confirm that the threshold lets {goal}"
    )
    if figures["sample"] == "confirms":
        return f"{these} large enough to {task}."
    if figures["sample"] == "refutes":
        return (
            f"{these} large enough to show that strangers get in more often than the {odds(DEFAULT_FMR)} "
            "that the threshold promises."
        )
    proviso = (
        "" if figures["chosen"] else f", with no {'further ' * bool(figures['false_matches'])}false match"
    )
    return f"{these} too small to {task}: that takes at least {figures['people_needed']:,} people{proviso}."


def details(metrics: Metrics) -> str:
    """The figures that papers compare, in a line."""
    point = metrics["at_fmr"]["0.001"]
    return (
        f"rank-1 {percent(metrics['rank1'])}, EER {percent(metrics['eer'])}, AUC {metrics['auc']:.5f}, "
        f"TAR at 0.1% FMR {percent(point and point['tar'])}"
    )


def verdicts(comparison: Sequence[Metrics], models: Sequence[Metrics]) -> list[str]:
    """A sentence for each line of a comparison: which model is better and by how much, or that they tie."""
    figures = {metrics["model"]: metrics["headline"] for metrics in models}
    return [_verdict(line, figures[line["leader"]], figures[line["rival"]]) for line in comparison]


def _verdict(line: Metrics, ours: Metrics, theirs: Metrics) -> str:
    leader, rival, gap = line["leader"], line["rival"], theirs["frr"] - ours["frr"]
    if not gap and ours["false_matches"] == theirs["false_matches"]:
        return f"{leader} and {rival} tie: they turned people away, and let strangers in, equally often."
    by = f" ({100 * abs(gap):.2f} points {'fewer' if gap > 0 else 'more'})" if gap else ""
    facts = (
        f"{leader} turned people away in {percent(ours['frr'])} of tries against {percent(theirs['frr'])}"
        f"{by}, and its false matches were {ours['false_matches']:,} against {theirs['false_matches']:,}"
    )
    return {
        "worse": f"{leader} is better than {rival}: {facts}.",
        "trade-off": f"{leader} is safer than {rival}, but stricter: {facts}.",
        "tie": f"{leader} and {rival} tie, as far as this sample can tell: {facts}, which could be chance.",
    }[line["verdict"]]
