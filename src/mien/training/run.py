"""`mien train`: one run, from its arguments to its model file."""

import hashlib
import math
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from mien.datasets import open_dataset, splits
from mien.errors import MienError
from mien.formats.source import ReadOptions
from mien.model.model import Model, load_model
from mien.synthesis.morphable import is_morphable
from mien.training import range_net
from mien.training.config import Config
from mien.training.workshop import Workshop


@dataclass(frozen=True)
class Run:
    source: Path
    split: str
    options: ReadOptions
    config: Config
    start: str | None
    new_finder: bool


def train_model(run: Run, out: Path, max_minutes: float | None) -> Model:
    """Work in progress is kept beside `out` until the model is written, and only the same run reuses it."""
    deadline = math.inf if max_minutes is None else time.monotonic() + 60 * max_minutes
    if out.is_dir():
        raise MienError(f"{out} is a folder; give the name of a .mien file")
    start = None if run.start is None else load_model(run.start)
    dataset = (
        None
        if is_morphable(run.source)
        else splits.split(open_dataset(run.source), run.split, run.config.seed)
    )
    if run.new_finder and (dataset or start):
        raise MienError(
            "--finder trains from nothing, on the ICT-FaceKit model: it takes no dataset and no --from"
        )
    digest = hashlib.sha256(ascii((run, dataset, start and start.fingerprint)).encode()).hexdigest()
    workshop = Workshop(out.with_name(f"{out.name}.{digest[:8]}.work"), deadline)
    if dataset is None:
        model = range_net.from_generated(run.source, run.config, workshop, start, run.new_finder)
    else:
        model = range_net.from_dataset(dataset, run.options, run.config, workshop, start)
    model.save(out)
    shutil.rmtree(workshop.folder)
    return model
