"""The report's plots. Each draws all of the models before it sets its axes, so that none is cut off."""

import math
from collections.abc import Callable, Iterator, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter

from mien.arrays import Floats
from mien.evaluation.metrics import hits, mated
from mien.evaluation.rates import REFUSED, Rates
from mien.evaluation.run import Result

_DET_TICKS = (1e-5, 1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95)
# Okabe and Ito's colours, which people with any kind of colour vision can tell apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")
_probit = np.vectorize(lambda rate: NormalDist().inv_cdf(min(max(rate, 1e-9), 1 - 1e-9)), otypes=[float])
_FAR, _TAR = "strangers let in (FAR)", "own people let in (TAR)"


class Plot(NamedTuple):
    title: str
    caption: str
    draw: Callable[[Axes, Sequence[Result]], None]


def figures(results: Sequence[Result]) -> dict[str, Figure]:
    """Draw each plot, with a line per model, and return them by file name."""
    made = {}
    for name, plot in PLOTS.items():
        made[name] = figure = Figure((4.6, 3.7), layout="constrained")
        plot.draw(axes := figure.add_subplot(title=plot.title), results)
        axes.grid(alpha=0.25)
        if len(results) > 1:
            handles = [axes.plot([], [], **style)[0] for _, style in _styled(results)]
            names = [result.name[:40] for result in results]
            legend = figure.legend(handles, names, loc="outside lower center", ncols=2, frameon=False)
            for text in legend.get_texts():
                text.set_parse_math(False)
    return made


def _styled(results: Sequence[Result]) -> Iterator[tuple[Result, dict[str, Any]]]:
    """Each line is thinner and more broken than the one before, so where models tie, all still show."""
    step = min(2.5, 7 / len(results))
    for number, result in enumerate(results):
        width = 1.5 + step * (len(results) - 1 - number)
        dashes = (0, (4 / number, 1.5)) if number else "-"
        yield result, {"color": _COLOURS[number % len(_COLOURS)], "linewidth": width, "linestyle": dashes}


def _curve(rates: Rates | None) -> tuple[Floats, Floats, Floats]:
    """Thresholds at the corners that matter, rising, with the impostor and genuine error rates at each."""
    if rates is None:
        return np.empty(0), np.empty(0), np.empty(0)
    picks = []
    for values in (rates.genuine.values, rates.impostor.values):
        steps = np.geomspace(1, len(values), 250).astype(int)
        picks += [values[steps - 1], values[-steps]]
    corners = np.concatenate(picks)
    thresholds = np.unique([corners, np.nextafter(corners, np.float32(np.inf))])
    thresholds = thresholds[thresholds > np.nextafter(np.float32(REFUSED), 0)]
    return thresholds, rates.fmr(thresholds), rates.fnmr(thresholds)


def _least_rate(results: Sequence[Result]) -> float:
    """Half of one pair among the most that any model has."""
    return 0.5 / max(max(r.tally.rates.impostor.total, r.tally.rates.genuine.total) for r in results)


def _in_percent(axes: Axes, *sides: str) -> None:
    for side in sides:
        axis = getattr(axes, f"{side}axis")
        if axis.get_scale() == "log":
            axis.set_major_formatter(FuncFormatter(lambda rate, _: f"{100 * rate:g}%"))
            axis.set_minor_formatter(NullFormatter())
        else:
            axis.set_major_formatter(PercentFormatter(1))


def _floor_below(rates: Sequence[float]) -> float:
    """Where an axis that ends at 100% begins, so that it shows all of these rates."""
    return max(0.0, 1 - max(0.05, 1.1 * (1 - min(rates, default=0.0))))


def _roc(axes: Axes, results: Sequence[Result]) -> None:
    for result, style in _styled(results):
        _, far, frr = _curve(result.tally.rates)
        axes.plot(far, 1 - frr, clip_on=False, zorder=3, **style)
    axes.set(xlabel=_FAR, ylabel=_TAR, xlim=(0, 1), ylim=(0, 1))
    _in_percent(axes, "x", "y")


def _roc_log(axes: Axes, results: Sequence[Result]) -> None:
    least, lowest = _least_rate(results), []
    for result, style in _styled(results):
        _, far, frr = _curve(result.tally.rates)
        # Of the thresholds that let no stranger in, the lowest stands at the left edge.
        shown = slice(np.count_nonzero(far) + 1)
        axes.plot(far[shown].clip(least), 1 - frr[shown], clip_on=False, zorder=3, **style)
        lowest += (1 - frr[shown][-1:]).tolist()
    axes.set(xlabel=_FAR, ylabel=_TAR, xlim=(least, 1), ylim=(_floor_below(lowest), 1))
    axes.set_xscale("log")
    _in_percent(axes, "x", "y")


def _det(axes: Axes, results: Sequence[Result]) -> None:
    absent, highest = [], 0.5
    for result, style in _styled(results):
        _, fmr, fnmr = _curve(result.tally.rates.acquired)
        seen = (fmr > 0) & (fnmr > 0)
        axes.plot(_probit(fmr[seen]), _probit(fnmr[seen]), marker="o" if seen.sum() == 1 else "", **style)
        absent += [] if seen.any() else [result.name[:40]]
        highest = max(highest, 0.95 * ((result.metrics["eer"] or 0) > 0.3))
    least = max((tick for tick in _DET_TICKS[:4] if tick <= _least_rate(results)), default=_DET_TICKS[0])
    rates = [tick for tick in _DET_TICKS if least <= tick <= highest]
    ticks, labels = _probit(rates), [f"{100 * rate:g}" for rate in rates]
    axes.set(xticks=ticks, xticklabels=labels, yticks=ticks, yticklabels=labels)
    axes.set(xlim=ticks[[0, -1]], ylim=ticks[[0, -1]])
    axes.set(xlabel="false match rate (FMR), %", ylabel="false non-match rate (FNMR), %")
    if absent:
        note = "\n".join(["No curve, since no threshold", "has errors of both kinds:", *absent])
        axes.text(0.04, 0.04, note, fontsize=9, transform=axes.transAxes, parse_math=False)


def _cmc(axes: Axes, results: Sequence[Result]) -> None:
    ranks, firsts = range(1, min(20, max(2, len(results[0].tally.pairs.reference_people))) + 1), []
    for result, style in _styled(results):
        rates = [hits(result.tally, rank)[mated(result.tally)].mean() for rank in ranks]
        axes.plot(ranks, rates, clip_on=False, zorder=3, **style)
        firsts.append(rates[0])
    axes.set(xlabel="rank", ylabel="own people found", xlim=(1, ranks[-1]), ylim=(_floor_below(firsts), 1))
    axes.set_xticks(sorted({1, *ranks[4::5], ranks[-1]}))
    _in_percent(axes, "y")


def _over_scores(axes: Axes, results: Sequence[Result], span: tuple[float, float], label: str) -> None:
    """The axes of a plot of rates against scores, with each model's threshold marked."""
    for result, style in _styled(results):
        colour = "grey" if result.model else style["color"]
        axes.axvline(result.tally.threshold, color=colour, linewidth=1, linestyle=":")
    kind = "score" if results[0].model else "cosine"
    axes.set(
        xlabel=f"{kind} (dotted: the threshold)", ylabel=label, xlim=span, ylim=(_least_rate(results), 1)
    )
    axes.set_yscale("log")
    _in_percent(axes, "y")


def _span(results: Sequence[Result]) -> tuple[float, float]:
    """A range that holds every model's scores and threshold."""
    ends = [result.tally.threshold for result in results]
    for rates in (result.tally.rates for result in results):
        for values in (rates.genuine.acquired().values, rates.impostor.acquired().values):
            ends += [*values[:1], *values[-1:]]
    if results[0].model:
        return 0, math.ceil(max(ends) + 0.5)
    return math.ceil(10 * min(ends) - 1) / 10, min(1, math.floor(10 * max(ends) + 1) / 10)


def _errors(axes: Axes, results: Sequence[Result]) -> None:
    for result, style in _styled(results):
        thresholds, *rates = _curve(result.tally.rates.acquired)
        for rate in rates:
            axes.plot(thresholds, rate.clip(_least_rate(results) / 2), **style)
    _over_scores(axes, results, _span(results), "FMR (falling), FNMR (rising)")


def _histograms(axes: Axes, results: Sequence[Result]) -> None:
    low, high = span = _span(results)
    edges = np.linspace(low, high + 1e-6, 61)
    for result, style in _styled(results):
        if rates := result.tally.rates.acquired:
            strangers, own = (
                np.diff(scores.share_below(edges)) for scores in (rates.impostor, rates.genuine)
            )
            axes.stairs(strangers, edges, color=style["color"], fill=True, alpha=0.3)
            axes.stairs(own, edges, **{**style, "linewidth": style["linewidth"] * 0.7})
    _over_scores(axes, results, span, "strangers (filled), own people (line)")


PLOTS = {
    "scores": Plot(
        "Where the scores lie",
        "The share of pairs at each score. The further your own people lie from strangers, the better.",
        _histograms,
    ),
    "errors": Plot(
        "Errors at each threshold",
        "A higher threshold trades false matches (FMR) for false non-matches (FNMR). Refusals are left out.",
        _errors,
    ),
    "roc": Plot(
        "Receiver operating characteristic (ROC)",
        "Each point is one threshold, and the top left corner is perfect. A refused scan lets nobody in.",
        _roc,
    ),
    "roc-log": Plot(
        "The same, at strict thresholds",
        "The left edge is the lowest threshold that lets no stranger in. Higher is better.",
        _roc_log,
    ),
    "det": Plot(
        "Detection error trade-off (DET)",
        "One kind of error against the other, and the bottom left is best. Refused scans are left out.",
        _det,
    ),
    "cmc": Plot(
        "Cumulative match characteristic (CMC)",
        "How often the right person is among so many of a search's best references. A refusal is a miss.",
        _cmc,
    ),
}
