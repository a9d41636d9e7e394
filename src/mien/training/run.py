"""`mien train`: one run, from its arguments to its model file."""

import hashlib
import math
import shutil
import time
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path

from mien.datasets import open_dataset, splits
from mien.errors import MienError
from mien.formats.source import ReadOptions
from mien.model.model import Model, load_model
from mien.synthesis.morphable import is_morphable
from mien.training import team
from mien.training.config import Config
from mien.training.published.method import MethodConfig
from mien.training.published.recipe import train_method
from mien.training.range_net import recipe as range_net
from mien.training.range_net.config import RangeNetConfig
from mien.training.record import Record, draw_curves
from mien.training.workshop import Workshop

# Each recipe's settings. They are imported on use, because each brings a library that takes seconds to load.
_RECIPES = {
    "range-net": ("range_net.config", "RangeNetConfig"),
    "mesh-gcn": ("published.mesh_gcn", "MeshGcnConfig"),
    "pointnet": ("published.pointnet", "PointNetConfig"),
    "resnet-depth": ("published.resnet", "DepthConfig"),
    "resnet-photo": ("published.resnet", "PhotoConfig"),
}


def settings_of(recipe: str) -> type[Config]:
    if recipe not in _RECIPES:
        raise MienError(f"unknown recipe {recipe!r}; the recipes are: {', '.join(_RECIPES)}")
    module, name = _RECIPES[recipe]
    return getattr(import_module(f"mien.training.{module}"), name)


@dataclass(frozen=True)
class Run:
    config: Config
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
    if generated and (len(run.sources) > 1 or not isinstance(config, RangeNetConfig)):
        raise MienError(
            "only range-net trains on the ICT-FaceKit model, and on it alone; write scans with: mien synth"
        )
    if run.new_finder and (not generated or start):
        raise MienError(
            "--finder trains from nothing, on the ICT-FaceKit model: it takes no dataset and no --from"
        )
    if len({source.resolve() for source in run.sources}) < len(run.sources):
        raise MienError("a dataset is given twice")
    photos = isinstance(config, MethodConfig) and config.input.photographic
    datasets = [
        splits.split(open_dataset(source, photos), run.split, config.seed)
        for source in run.sources
        if not generated
    ]
    digest = hashlib.sha256(ascii((run, datasets, start and start.fingerprint)).encode()).hexdigest()
    workshop = Workshop(out.with_name(f"{out.name}.{digest[:8]}.work"), deadline)
    workshop.folder.mkdir(0o700, parents=True, exist_ok=True)
    try:
        with team.teamwork():
            leads = team.rank() == 0
            if isinstance(config, MethodConfig):
                model = train_method(config, datasets, run.options, workshop, start)
            else:
                assert isinstance(config, RangeNetConfig)
                model = (
                    range_net.from_generated(run.sources[0], config, workshop, start, run.new_finder)
                    if generated
                    else range_net.from_datasets(datasets, run.options, config, workshop, start)
                )
            trained = _written(model, run, start, workshop, out) if leads else None
    except MienError:
        if not any(workshop.folder.glob("*")):
            shutil.rmtree(workshop.folder, ignore_errors=True)
        raise
    shutil.rmtree(workshop.folder, ignore_errors=True)
    return trained


def _written(model: Model, run: Run, start: Model | None, workshop: Workshop, out: Path) -> Trained:
    records = {name: record for name, record in workshop.records.items() if record.steps}
    history = {
        **model.history,
        "started_from": start and start.fingerprint,
        "steps": records.get("encoder", Record()).steps,
        "processes": team.size(),
        "config": run.config.model_dump(),
        "stages": {name: record.summary() for name, record in records.items()},
    }
    model, curves = replace(model, history=history), out.with_suffix(".loss.png") if records else None
    model.save(out)
    if curves:
        draw_curves(records, curves)
    return Trained(model, records, curves)
