"""The report: one self-contained HTML file, with its plots also as PDF."""

import io
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from mien.datasets.sample import Sample
from mien.evaluation.plots import figures
from mien.evaluation.protocols import PROTOCOLS, Trial
from mien.evaluation.rates import REFUSED
from mien.evaluation.run import Result
from mien.evaluation.score_files import scan_name
from mien.face.picture import data_url, face_picture, png_bytes
from mien.files import replacing
from mien.formats.source import ReadOptions
from mien.model.batch import embed_file
from mien.model.model import load_model

_WORST_SHOWN = 6


def write_report(
    folder: Path,
    results: Sequence[Result],
    trial: Trial,
    root: Path,
    setting: dict[str, Any],
    options: ReadOptions,
    faces: bool,
) -> None:
    plots = {}
    for name, figure in figures(results).items():
        figure.savefig(folder / f"{name}.pdf")
        figure.savefig(buffer := io.BytesIO(), format="svg")
        plots[figure.axes[0].get_title()] = data_url(buffer.getvalue(), "image/svg+xml")

    @cache
    def picture(path: Path) -> str | None:
        face = embed_file(results[0].model or load_model(), path, options).face if faces else None
        return data_url(png_bytes(face_picture(face, 160))) if face else None

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mien.evaluation", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["percent"] = percent
    page = environment.get_template("report.html").render(
        setting=setting,
        summary=PROTOCOLS[setting["protocol"]].summary,
        results=results,
        plots=plots,
        picture=picture,
        name_of=lambda sample: scan_name(sample.path, root),
        without_root=lambda text: text.replace(f"{root}/", ""),
        worst=lambda result: _worst(result, trial),
    )
    with replacing(folder / "report.html") as file:
        file.write(page.encode(errors="replace"))


def percent(rate: float | None) -> str:
    """Enough digits that only none is 0% and only all is 100%."""
    if rate is None:
        return "not measurable"
    gap = min(rate, 1 - rate)
    return f"{100 * rate:.{max(2, 1 - int(np.floor(np.log10(100 * gap)))) if gap > 1e-12 else 0}f}%"


def _worst(result: Result, trial: Trial) -> dict[str, list[tuple[Sample, Sample, float]]]:
    tally, probes, references = result.tally, trial.probes or trial.references, trial.references
    lowest = np.argsort(np.where(tally.mate_scores > REFUSED, tally.mate_scores, np.inf))[:_WORST_SHOWN]
    genuine = [(*tally.mates[pair], tally.mate_scores[pair]) for pair in lowest]
    highest = np.argsort(-tally.best_other)[: 2 * _WORST_SHOWN]
    impostor = {
        frozenset((probes[p].path, references[tally.best_other_at[p]].path)): (
            p,
            tally.best_other_at[p],
            tally.best_other[p],
        )
        for p in highest
    }
    kinds = {
        "Lowest-scoring genuine pairs": genuine,
        "Highest-scoring impostor pairs": [*impostor.values()][:_WORST_SHOWN],
    }
    return {
        title: [(probes[p], references[r], s) for p, r, s in pairs if s > REFUSED]
        for title, pairs in kinds.items()
    }
