"""Tables whose rows are models: each is trained if it is not there yet, and then evaluated."""

import hashlib
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from mien.datasets import open_dataset, splits
from mien.evaluation.cache import embed_all
from mien.evaluation.protocols import arrange
from mien.evaluation.run import evaluate
from mien.evaluation.wording import percent
from mien.experiments.tables import Table
from mien.formats.source import ReadOptions
from mien.model.methods import recipe_of
from mien.model.model import load_model
from mien.progress import say
from mien.training.run import Run, train_model


class ModelSpec(NamedTuple):
    """A model to train. `data` names its datasets."""

    recipe: str
    data: tuple[str, ...]
    settings: tuple[str, ...] = ()
    split: str = "all"
    start: "ModelSpec | None" = None

    def but(self, *settings: str) -> "ModelSpec":
        return self._replace(settings=(*self.settings, *settings))


class FusionSpec(NamedTuple):
    first: ModelSpec
    second: ModelSpec
    rule: str


class Row(NamedTuple):
    """One row of a table: a model on a protocol. `published` is what the authors report for it."""

    label: str
    model: ModelSpec | FusionSpec
    data: str
    protocol: str
    split: str = "all"
    published: str = ""


class TableSpec(NamedTuple):
    name: str
    title: str
    rows: list[Row]


@dataclass(frozen=True)
class Comparison:
    """`given` datasets are the user's. `derived` ones are written under `out` when first needed, by a
    function of this comparison and the new folder. `overrides` apply to every model."""

    out: Path
    given: Mapping[str, Path]
    derived: Mapping[str, Callable[["Comparison", Path], object]]
    max_minutes: float | None
    overrides: Sequence[str]
    options: ReadOptions
    seed: int

    def dataset(self, name: str) -> Path:
        if name in self.given:
            return self.given[name]
        folder = self._kept("data", name, name)
        if not any(folder.glob("[!.]*")):
            say(f"writing {folder}")
            self.derived[name](self, folder)
        return folder

    def table(self, plan: TableSpec) -> tuple[Table, list[dict[str, Any]]]:
        """Train and evaluate a table's models. Returns the table, and each row's metrics."""
        lines = [{"table": plan.name, "row": row.label, **self._measured(row)} for row in plan.rows]
        rows = [
            {
                "": row.label,
                "steps": f"{line['steps']:,}" if line["steps"] is not None else "",
                "refused": str(line["refused"]),
                "rank-1 (95%)": "{} ({} to {})".format(
                    *map(percent, (line["rank1"], *line["intervals"]["rank1"]))
                ),
                "AUC (95%)": "{:.3f} ({:.3f} to {:.3f})".format(line["auc"], *line["intervals"]["auc"]),
                "EER": percent(line["eer_with_refusals"]),
                "TAR at 0.1% FMR": percent((point := _at_published_fmr(line)) and point["tar"]),
                "balanced accuracy there": percent(point and (point["tar"] + 0.999) / 2),
                "false matches at 4": f"{line['at_default']['false_matches']} of {line['impostor_pairs']:,}",
                "FRR at 4": percent(line["at_default"]["frr"]),
                "people trained on": f"{line['training_people']:,}",
                "people tested": f"{line['people']:,}",
                "people in both": f"{line['people_trained_on']:,}",
                **({"published": row.published} if any(other.published for other in plan.rows) else {}),
                "command": line["command"],
            }
            for row, line in zip(plan.rows, lines, strict=True)
        ]
        return Table(plan.name, plan.title, rows), lines

    def _measured(self, row: Row) -> dict[str, Any]:
        file = self._model(row.model)
        model, dataset = (
            load_model(file),
            splits.split(open_dataset(self.dataset(row.data)), row.split, self.seed),
        )
        trial = arrange(dataset, row.protocol, self.seed)
        embedded = embed_all(model, trial.paths, dataset.reading(self.options), self.out / "cache")
        metrics = evaluate(file.stem, model, embedded, trial, dataset, self.seed).metrics
        known = {name: model.history.get(name) for name in ("steps", "softmax_accuracy")}
        parts = model.history.get("parts", [model.history])
        known["training_people"] = max(part["people"] for part in parts)
        return {**metrics, **known, "protocol": row.protocol, "command": self._command(row.model)}

    def _model(self, spec: ModelSpec | FusionSpec) -> Path:
        file = self._file(spec)
        if file.exists():
            return file
        if isinstance(spec, FusionSpec):
            first, second = (load_model(self._model(part)) for part in spec[:2])
            first.fused_with(second, spec.rule).save(file)
            return file
        start = str(self._model(spec.start)) if spec.start else None
        config = recipe_of(spec.recipe).read(None, self._settings(spec))
        sources = tuple(map(self.dataset, spec.data))
        say(self._command(spec))
        train_model(
            Run(spec.recipe, config, sources, spec.split, self.options, start), file, self.max_minutes
        )
        return file

    def _command(self, spec: ModelSpec | FusionSpec) -> str:
        """Spell out the command that makes the same model."""
        if isinstance(spec, FusionSpec):
            words: list[object] = ["fuse", *map(self._file, spec[:2]), "--rule", spec.rule]
        else:
            flags = {
                "--split": spec.split,
                "--from": spec.start and self._file(spec.start),
                "--max-minutes": self.max_minutes,
            }
            words = ["train", spec.recipe, *map(self.dataset, spec.data)]
            words += [
                word for flag, value in flags.items() if value not in (None, "all") for word in (flag, value)
            ]
            words += [word for setting in self._settings(spec) for word in ("--set", setting)]
        return shlex.join(map(str, ["mien", *words, "--out", self._file(spec)]))

    def _settings(self, spec: ModelSpec) -> list[str]:
        return [*spec.settings, *[f"seed={self.seed}"] * bool(self.seed), *self.overrides]

    def _file(self, spec: ModelSpec | FusionSpec) -> Path:
        name = spec.rule if isinstance(spec, FusionSpec) else spec.recipe
        return self._kept("models", name, (spec, self.max_minutes, list(self.overrides))).with_suffix(".mien")

    def _kept(self, kind: str, name: str, recipe: object) -> Path:
        """A path that only the same thing from the same data gets."""
        given = [str(path.resolve()) for path in self.given.values()]
        digest = hashlib.sha256(ascii((recipe, given, self.options, self.seed)).encode()).hexdigest()
        return self.out / kind / f"{name}-{digest[:8]}"


def _at_published_fmr(metrics: Mapping[str, Any]) -> Any:
    """The theses quote this rate from fewer people than can confirm it, so it is given even then."""
    return metrics["at_fmr"]["0.001"] or metrics["unconfirmed_at_fmr"].get("0.001")
