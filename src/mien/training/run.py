"""`mien train`: one run, from its arguments to its model file."""

import hashlib
import inspect
import math
import shutil
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from mien.datasets import open_dataset, splits
from mien.errors import MienError
from mien.formats.source import ReadOptions
from mien.model.model import Model, load_model
from mien.model.specimens import only_pictures
from mien.synthesis.morphable import is_morphable, load_morphable
from mien.synthesis.people import Population
from mien.training import distributed
from mien.training.config import Job, Recipe
from mien.training.record import Record, draw_curves
from mien.training.workspace import Workspace


@dataclass(frozen=True)
class Run:
    """What `mien train` was asked for. `method` is a name in the registry, and `config` its recipe."""

    method: str
    config: Recipe
    sources: tuple[Path, ...]
    split: str = "all"
    options: ReadOptions = field(default_factory=ReadOptions)
    start: str | None = None
    new_finder: bool = False


@dataclass(frozen=True)
class Trained:
    """`curves` is the picture of the stages' `records`, if any step was taken."""

    model: Model
    records: dict[str, Record]
    curves: Path | None


def train_model(run: Run, out: Path, max_minutes: float | None) -> Trained | None:
    """Work in progress is kept beside `out` until the model is written, and only the same run reuses it.

    Of the processes that torchrun starts, the first writes the model, and the others return None.
    """
    deadline = math.inf if max_minutes is None else time.monotonic() + 60 * max_minutes
    if out.is_dir():
        raise MienError(f"{out} is a folder; give the name of a .mien file")
    start, config = None if run.start is None else load_model(run.start), run.config
    generated = any(map(is_morphable, run.sources))
    if generated and len(run.sources) > 1:
        raise MienError(
            "the ICT-FaceKit model is trained on alone; to mix it in, write scans with: mien synth"
        )
    if run.new_finder and (not generated or start or not config.trains_finder):
        raise MienError(
            "--finder trains range-net from nothing, on ICT-FaceKit: it takes no dataset and no --from"
        )
    if len({source.resolve() for source in run.sources}) < len(run.sources):
        raise MienError("a dataset is given twice")
    population = Population(load_morphable(run.sources[0])) if generated else None
    datasets = [
        splits.split(open_dataset(source, only_pictures(config.needs)), run.split, config.seed)
        for source in run.sources
        if not generated
    ]
    inputs = (run, datasets, start and start.fingerprint, *_added_code(config))
    digest = hashlib.sha256(ascii(inputs).encode()).hexdigest()
    workspace = Workspace(out.with_name(f"{out.name}.{digest[:8]}.work"), deadline)
    workspace.folder.mkdir(0o700, parents=True, exist_ok=True)
    try:
        with distributed.process_group():
            leads = distributed.rank() == 0
            model = config.train(
                Job(run.method, datasets, run.options, population, start, run.new_finder, workspace)
            )
            trained = _written(model, run, start, workspace, out) if leads else None
    except MienError:
        if not any(workspace.folder.glob("*")):
            shutil.rmtree(workspace.folder, ignore_errors=True)
        raise
    shutil.rmtree(workspace.folder, ignore_errors=True)
    return trained


def _added_code(config: Recipe) -> list[str]:
    """The source of a method that a package adds. Its author edits it between runs, and a run must not resume
    from the examples or the weights that the earlier code made."""
    modules = (inspect.getmodule(type(part)) for part in (config, getattr(config, "input", config)))
    return [inspect.getsource(m) for m in modules if m and not m.__name__.startswith("mien.")]


def _written(model: Model, run: Run, start: Model | None, workspace: Workspace, out: Path) -> Trained:
    records = {name: record for name, record in workspace.records.items() if record.steps}
    history = {
        **model.history,
        "started_from": start and start.fingerprint,
        "steps": records.get("encoder", Record()).steps,
        "processes": distributed.world_size(),
        "config": run.config.model_dump(),
        "stages": {name: record.summary() for name, record in records.items()},
    }
    model, curves = replace(model, history=history), out.with_suffix(".loss.png") if records else None
    model.save(out)
    if curves:
        draw_curves(records, curves)
    return Trained(model, records, curves)
