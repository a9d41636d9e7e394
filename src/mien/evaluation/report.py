"""The report: one self-contained HTML file, with its plots also as PDF."""

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import jinja2
import numpy as np

from mien.datasets.sample import Sample
from mien.evaluation.plots import PLOTS, figures
from mien.evaluation.protocols import PROTOCOLS, Trial
from mien.evaluation.rates import REFUSED
from mien.evaluation.run import Result
from mien.evaluation.score_files import scan_name
from mien.evaluation.wording import answers, odds, percent
from mien.face.picture import data_url, face_picture, png_bytes
from mien.files import replacing
from mien.formats.source import ReadOptions
from mien.model.batch import embed_file
from mien.model.model import load_model
from mien.model.provenance import USES

_WORST_SHOWN = 6
_MOST_LISTED = 1000  # False matches beyond these are only counted, and are in scores.csv.


class _Pair(NamedTuple):
    probe: Sample
    reference: Sample
    score: float


@dataclass(frozen=True)
class Findings:
    """All that an evaluation found: each model's `results` in one `setting`, the `verdicts` between models as
    sentences, and why each of the dataset's `skipped` files took no part."""

    setting: Mapping[str, Any]
    results: Sequence[Result]
    verdicts: Sequence[str]
    skipped: Mapping[str, str]

    @property
    def warnings(self) -> list[str]:
        """Why the figures may not mean what they seem to."""
        return [
            f"{result.name} was {use} on {met} of the people under test, so its figures flatter it"
            for result in self.results
            for use in USES
            if (met := result.metrics[f"people_{use}_on"])
        ]


def write_report(
    folder: Path,
    findings: Findings,
    trial: Trial,
    root: Path,
    reading: Mapping[Path, ReadOptions],
    faces: bool,
) -> None:
    plots = {}
    for name, figure in figures(findings.results).items():
        figure.savefig(folder / f"{name}.pdf")
        figure.savefig(buffer := io.BytesIO(), format="svg")
        plots[PLOTS[name]] = data_url(buffer.getvalue(), "image/svg+xml")

    @cache
    def picture(path: Path) -> str | None:
        face = (
            embed_file(findings.results[0].model or load_model(), path, reading[path]).face if faces else None
        )
        return data_url(png_bytes(face_picture(face, 160))) if face else None

    def link_to(sample: Sample) -> str:
        """The link is relative, so it still works when the scans and the results are moved together."""
        return "./" + quote(os.fsencode(Path(os.path.relpath(sample.path, folder)).as_posix()))

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mien.evaluation"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(percent=percent, odds=odds, number="{:,}".format, get=dict.get)
    page = environment.get_template("report.html").render(
        findings=findings,
        setting=findings.setting,
        results=findings.results,
        summary=PROTOCOLS[findings.setting["protocol"]].summary,
        plots=plots,
        answers=answers,
        picture=picture,
        link_to=link_to,
        name_of=lambda sample: scan_name(sample.path, root),
        without_root=lambda text: text.replace(f"{root}/", ""),
        lowest_genuine=lambda result: _lowest_genuine(result, trial),
        highest_impostors=lambda result: _highest_impostors(result, trial),
        shown=_WORST_SHOWN,
    )
    with replacing(folder / "report.html") as file:
        file.write(page.encode(errors="replace"))


def _lowest_genuine(result: Result, trial: Trial) -> list[_Pair]:
    scores, probes = result.tally.mate_scores, trial.probes or trial.references
    lowest = np.argsort(scores)[np.count_nonzero(scores <= REFUSED) :][:_WORST_SHOWN]
    pairs = zip(result.tally.mates[lowest], scores[lowest], strict=True)
    return [_Pair(probes[p], trial.references[r], score) for (p, r), score in pairs]


def _highest_impostors(result: Result, trial: Trial) -> list[_Pair]:
    """Every false match, or if there are few, the near misses too."""
    count = min(max(result.metrics["headline"]["false_matches"], _WORST_SHOWN), _MOST_LISTED)
    probes = trial.probes or trial.references
    return [_Pair(probes[p], trial.references[r], s) for p, r, s in result.tally.highest_impostors(count)]
