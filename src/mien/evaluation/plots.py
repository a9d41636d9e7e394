"""The report's plots."""

from collections.abc import Callable, Sequence
from statistics import NormalDist

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mien.arrays import Floats
from mien.evaluation.metrics import hits, mated
from mien.evaluation.rates import REFUSED, Rates
from mien.evaluation.run import Result

_DET_TICKS = (1e-5, 1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5)
_probit = np.vectorize(lambda rate: NormalDist().inv_cdf(min(max(rate, 1e-9), 1 - 1e-9)), otypes=[float])


def figures(results: Sequence[Result]) -> dict[str, Figure]:
    """Draw each plot, with a line per model, and return them by file name."""
    made = {}
    for name, (title, draw) in _PLOTS.items():
        made[name] = figure = Figure((5.2, 3.8), layout="constrained")
        axes = figure.add_subplot(title=title)
        for number, result in enumerate(results):
            draw(axes, result, f"C{number}")
        axes.grid(alpha=0.25)
        if len(results) > 1:
            handles = [axes.plot([], [], f"C{number}")[0] for number in range(len(results))]
            for text in axes.legend(handles, [result.name for result in results], fontsize=8).get_texts():
                text.set_parse_math(False)
    return made


def _curve(rates: Rates) -> tuple[Floats, Floats, Floats]:
    """Thresholds at the corners that matter, rising, with FMR and FNMR at each."""
    picks = []
    for values in (rates.genuine.values, rates.impostor.values):
        steps = np.geomspace(1, len(values), 250).astype(int)
        picks += [values[steps - 1], values[-steps]]
    corners = np.concatenate(picks)
    thresholds = np.unique([corners, np.nextafter(corners, np.float32(np.inf))])
    thresholds = thresholds[thresholds > np.nextafter(np.float32(REFUSED), 0)]
    return thresholds, rates.fmr(thresholds), rates.fnmr(thresholds)


def _roc(axes: Axes, result: Result, colour: str) -> None:
    _, fmr, fnmr = _curve(result.tally.rates)
    axes.plot(fmr, 1 - fnmr, colour)
    axes.set(xlabel="false match rate", ylabel="true accept rate", ylim=(-0.02, 1.02), xlim=(-0.02, 1.02))


def _roc_log(axes: Axes, result: Result, colour: str) -> None:
    _, fmr, fnmr = _curve(result.tally.rates)
    axes.plot(fmr[fmr > 0], 1 - fnmr[fmr > 0], colour)
    axes.set(
        xlabel="false match rate",
        ylabel="true accept rate",
        xlim=(0.9 / result.tally.rates.impostor.total, 1),
        xscale="log",
    )


def _det(axes: Axes, result: Result, colour: str) -> None:
    _, fmr, fnmr = _curve(result.tally.rates)
    seen = (fmr > 0) & (fnmr > 0)
    axes.plot(_probit(fmr[seen]), _probit(fnmr[seen]), colour)
    ticks, labels = _probit(_DET_TICKS), [f"{100 * tick:g}" for tick in _DET_TICKS]
    axes.set(xlabel="false match rate (%)", ylabel="false non-match rate (%)")
    axes.set(
        xticks=ticks,
        xticklabels=labels,
        yticks=ticks,
        yticklabels=labels,
        xlim=ticks[[0, -1]],
        ylim=ticks[[0, -1]],
    )
    if not seen.any():
        axes.text(
            0.5,
            0.5,
            "no threshold has errors of both kinds",
            ha="center",
            color=colour,
            transform=axes.transAxes,
        )


def _cmc(axes: Axes, result: Result, colour: str) -> None:
    tally = result.tally
    ranks = range(1, min(20, len(np.unique(tally.pairs.reference_people))) + 1)
    axes.plot(ranks, [hits(tally, rank)[mated(tally)].mean() for rank in ranks], f"{colour}.-")
    axes.set(xlabel="rank", ylabel="identification rate", xticks=[1, *ranks[4::5]])
    axes.set_ylim(top=1.002)


def _mark_default(axes: Axes, result: Result) -> None:
    if default := result.metrics["at_default"]:
        axes.axvline(default["threshold"], color="grey", linewidth=0.8)


def _errors(axes: Axes, result: Result, colour: str) -> None:
    thresholds, *rates = _curve(result.tally.rates)
    for rate, style in zip(rates, ("-", "--"), strict=True):
        axes.plot(thresholds[rate > 0], rate[rate > 0], colour + style)
    _mark_default(axes, result)
    axes.set(
        xlabel="threshold (grey: the default)" if result.model else "cosine threshold",
        ylabel="FMR (solid), FNMR (dashed)",
        xlim=(0, 16) if result.model else (-1, 1),
        ylim=(0.5 / result.tally.rates.impostor.total, 1.2),
        yscale="log",
    )


def _histograms(axes: Axes, result: Result, colour: str) -> None:
    rates = result.tally.rates
    highest = max(6 if result.model else 1, rates.genuine.values[-1], rates.impostor.values[-1])
    edges = np.linspace(result.tally.pairs.lowest, highest * 1.01, 70)
    axes.stairs(np.diff(rates.impostor.share_below(edges)), edges, color=colour, fill=True, alpha=0.35)
    axes.stairs(np.diff(rates.genuine.share_below(edges)), edges, color=colour)
    _mark_default(axes, result)
    axes.set(
        xlabel="score",
        ylabel="impostor (filled), genuine (line)",
        ylim=(0.5 / rates.impostor.total, 1.2),
        yscale="log",
    )


_PLOTS: dict[str, tuple[str, Callable[[Axes, Result, str], None]]] = {
    "roc": ("ROC", _roc),
    "roc-log": ("ROC, logarithmic", _roc_log),
    "det": ("DET", _det),
    "cmc": ("CMC", _cmc),
    "errors": ("Errors against threshold", _errors),
    "scores": ("Share of pairs at each score", _histograms),
}
