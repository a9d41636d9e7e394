"""Where a training run keeps its work, and how it shares out its time."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mien.arrays import Arrays
from mien.files import replacing
from mien.parallel import in_processes
from mien.progress import track
from mien.training import distributed
from mien.training.record import Record


@dataclass(frozen=True)
class Workspace:
    """`folder` holds generated examples and checkpoints, so that a stopped run resumes.
    `deadline` is on the `time.monotonic` clock. `records` gathers how each stage went."""

    folder: Path
    deadline: float = math.inf
    records: dict[str, Record] = field(default_factory=dict)

    def share(self, fraction: float, least_s: float = -math.inf) -> "Workspace":
        """The same place, with that fraction of the time that is left."""
        now = time.monotonic()
        return replace(self, deadline=now + max(fraction * (self.deadline - now), least_s))

    def less(self, fraction: float, most_s: float) -> "Workspace":
        """The same place, with that fraction of the time that is left kept back, up to `most_s`."""
        return replace(
            self, deadline=self.deadline - min(fraction * (self.deadline - time.monotonic()), most_s)
        )

    def expired(self) -> bool:
        """Say whether time is up by the first process's clock, so that all of them stop together."""
        return bool(distributed.broadcast_number(time.monotonic() >= self.deadline))

    def examples(self, name: str, make: Callable[[int], Arrays], chunks: int) -> Iterator[Arrays]:
        """`make(0)`, `make(1)` and so on, from disk or made on all cores: fewer if time runs out."""
        files = [self.folder / name / f"{index:05}.npz" for index in range(chunks)]
        missing = [index for index, file in enumerate(files) if not file.exists()]
        made = in_processes(make, missing) if len(missing) > 4 else map(make, missing)
        for index, file in enumerate(track(files, f"making {name} examples", chunks)):
            if index in missing:
                with replacing(file) as output:
                    np.savez(output, allow_pickle=False, **next(made))
            with np.load(file) as arrays:
                yield dict(arrays)
            if self.expired():
                return


def joined(chunks: Iterator[Arrays]) -> Arrays:
    parts = list(chunks)
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
