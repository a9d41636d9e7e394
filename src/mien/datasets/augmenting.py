"""`mien augment`: scans to a dataset of their sub-samples."""

import re
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mien.datasets import GENERATED_MARK, manifest
from mien.datasets.sample import Dataset, Sample, by_subject
from mien.errors import MienError
from mien.face.units import likeliest_scale
from mien.files import new_folder, replacing
from mien.formats import ply, read_file
from mien.formats.source import ReadOptions
from mien.geometry.subsampling import CUBE_MM, SAMPLERS
from mien.parallel import in_threads
from mien.progress import track


@dataclass(frozen=True)
class Subsampling:
    """`copies` are made `per` scan, or per person from their scans in turn. `points` overrides `share`."""

    method: str
    copies: int
    per: str = "scan"
    share: float = 1 / 3
    points: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in SAMPLERS or self.per not in ("scan", "person"):
            raise MienError(f"the methods are {', '.join(SAMPLERS)}, and copies are per scan or per person")


def write_subsamples(dataset: Dataset, plan: Subsampling, options: ReadOptions, out: Path) -> int:
    """Each is a PLY file of some of a scan's own points, unmoved. Returns how many were written."""

    def write(job: tuple[int, tuple[Sample, Path, int]]) -> list[Sample]:
        number, (sample, stem, copies) = job
        scan, written = read_file(sample.path, sample.reading(options)), []
        # A depth image's points are in millimetres, whatever the unit of its counts was.
        sample = replace(sample, mm_per_unit=sample.mm_per_unit and scan.mm_per_unit)
        share = plan.share if plan.points is None else min(1, plan.points / len(scan.points))
        cubes = {"cube": CUBE_MM / likeliest_scale(scan)} if plan.method == "stratified" else {}
        rng = np.random.default_rng([plan.seed, number])
        for copy in range(1, copies + 1):
            written.append(replace(sample, path=stem.with_name(f"{stem.name}_{copy:02}.ply")))
            with replacing(folder / written[-1].path) as file:
                file.write(ply.write(SAMPLERS[plan.method](scan.points, share, seed=rng, **cubes), None))
        return written

    jobs = list(enumerate(_jobs(dataset, plan)))
    with new_folder(out) as folder:
        samples = [
            sample for own in track(in_threads(write, jobs), "sub-sampling", len(jobs)) for sample in own
        ]
        if all(sample.subject for sample in samples):
            manifest.write(folder / manifest.NAME, samples)
        if (dataset.root / GENERATED_MARK).exists():
            shutil.copy(dataset.root / GENERATED_MARK, folder)
    return len(samples)


def _jobs(dataset: Dataset, plan: Subsampling) -> Iterator[tuple[Sample, Path, int]]:
    """Each scan, the start of its sub-samples' paths, and how many it gets."""
    taken = Counter[str]()
    for subject, own in by_subject(dataset.samples).items():
        for place, sample in enumerate(own):
            copies = plan.copies if plan.per == "scan" else len(range(place, plan.copies, len(own)))
            stem = Path(*(re.sub(r"^-|[^\w-]", "_", name)[:80] for name in (subject, sample.path.stem)))
            taken[key := str(stem).casefold()] += 1
            if copies:
                yield sample, stem if taken[key] == 1 else Path(f"{stem}~{taken[key]}"), copies
