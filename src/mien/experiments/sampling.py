"""The study of random, systematic and stratified sub-sampling (Srivastava, IIT Indore, 2022, chapter 3)."""

import time
from collections.abc import Iterator
from itertools import combinations, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from mien.arrays import Floats
from mien.datasets.sample import Dataset, by_subject
from mien.errors import MienError, NoFaceError, ScanError, about
from mien.experiments.icp import register
from mien.experiments.tables import Table
from mien.face.frame import FACE_BOX
from mien.face.surface import Surface
from mien.formats import read_file
from mien.formats.source import ReadOptions
from mien.geometry.subsampling import SAMPLERS
from mien.model.inputs.base import raw_points
from mien.model.model import load_model
from mien.parallel import in_threads
from mien.progress import say, track

# As published: sub-samples of each scan for ICP and for the statistics, and others that each person meets.
_COPIES, _DRAWS, _OTHERS = 3, 30, 5
_SCANS_EACH = 2
# What each criterion is. The lowest value ranks first, as in the thesis.
CRITERIA = {
    "seconds": "time for one sub-sample (s)",
    "between_subsamples": "sub-sample to sub-sample (mm)",
    "from_sample": "scan to sub-sample (mm)",
    "between_scans": "change in the error between a person's scans (mm)",
    "between_people": "change in the error between people (mm)",
    "mean": "error of the mean (mm)",
    "deviation": "error of the standard deviation (mm)",
}
Values = dict[tuple[str, str], list[float]]  # By criterion and method.


class _Cloud(NamedTuple):
    """For each sampling method, `trees` holds the k-d trees of a scan and then of its sub-samples."""

    points: Floats
    trees: dict[str, list[KDTree]]


def study_sampling(
    dataset: Dataset, options: ReadOptions, people: int, aligned: bool, seed: int
) -> dict[str, Any]:
    """Each criterion's mean, its standard error and its rank, by method."""
    rng = np.random.default_rng(seed)
    clouds = [
        [_cloud(points, rng) for points in own] for own in islice(_people(dataset, options, aligned), people)
    ]
    if len(clouds) < 2:
        raise MienError(
            f"the study needs two people with two usable scans each, and {dataset.root} has {len(clouds)}"
        )

    def measure(person: int) -> Values:
        own = clouds[person]
        values = _within(own[0], np.random.default_rng([seed, person]))
        others = [
            clouds[(person + step) % len(clouds)][0] for step in range(1, min(_OTHERS + 1, len(clouds)))
        ]
        return (
            values | _between("between_scans", own[0], own[1:]) | _between("between_people", own[0], others)
        )

    measured = list(track(in_threads(measure, range(len(clouds))), "registering", len(clouds)))
    for values, own in zip(measured, clouds, strict=True):  # Timed alone, after the threads have finished.
        values |= {
            ("seconds", method): [_seconds(method, own[0].points) for _ in range(5)] for method in SAMPLERS
        }
    criteria = {}
    for name in (*CRITERIA, "to_sample"):
        each = np.array([[np.mean(values[name, method]) for method in SAMPLERS] for values in measured])
        means, errors = each.mean(axis=0), each.std(axis=0, ddof=1) / len(each) ** 0.5
        criteria[name] = {
            method: {"mean": float(mean), "error": float(error), "rank": int(1 + (means < mean).sum())}
            for method, mean, error in zip(SAMPLERS, means, errors, strict=True)
        }
    ranks = {
        method: float(np.mean([criteria[name][method]["rank"] for name in CRITERIA])) for method in SAMPLERS
    }
    points = int(np.median([len(own[0].points) for own in clouds]))
    return {
        "people": len(clouds),
        "points": points,
        "criteria": criteria,
        "mean_rank": ranks,
        "ranking": sorted(ranks, key=ranks.__getitem__),
    }


def _people(dataset: Dataset, options: ReadOptions, aligned: bool) -> Iterator[list[Floats]]:
    """Two clouds in millimetres of each person who has them: the face's measured points, or the
    centred scan."""
    reading = dataset.reading(options)

    def clouds(paths: list[Path]) -> Iterator[Floats]:
        for path in paths:
            try:
                scan = read_file(path, reading[path])
                if aligned:
                    face = load_model().locate(scan)
                    yield Surface(scan, face.mm_per_unit).vertices(face.pose, FACE_BOX)
                else:
                    yield (points := raw_points(scan)) - points.mean(axis=0)
            except (ScanError, NoFaceError) as error:
                say(f"left out {about(path, error)}")

    for samples in by_subject(dataset.samples).values():
        if len(own := list(islice(clouds([sample.path for sample in samples]), _SCANS_EACH))) == _SCANS_EACH:
            yield own


def _cloud(points: Floats, rng: np.random.Generator) -> _Cloud:
    whole = KDTree(points)
    return _Cloud(
        points,
        {
            method: [whole, *(KDTree(sample(points, seed=rng)) for _ in range(_COPIES))]
            for method, sample in SAMPLERS.items()
        },
    )


def _within(cloud: _Cloud, rng: np.random.Generator) -> Values:
    values: Values = {}
    for method, (whole, *parts) in cloud.trees.items():
        values["to_sample", method] = [register(part.data, whole)[0] for part in parts]
        values["from_sample", method] = [register(whole.data, part)[0] for part in parts]
        values["between_subsamples", method] = [register(a.data, b)[0] for a, b in combinations(parts, 2)]
        draws = [SAMPLERS[method](whole.data, seed=rng) for _ in range(_DRAWS)]
        for name, statistic in (("mean", np.mean), ("deviation", np.std)):
            errors = np.array([statistic(draw, axis=0) for draw in draws]) - statistic(whole.data, axis=0)
            values[name, method] = [float(np.sqrt(np.mean(errors**2)))]
    return values


def _between(name: str, cloud: _Cloud, others: list[_Cloud]) -> Values:
    """How far the errors between two scans' sub-samples stray from the error between the scans. The
    sub-samples start from the scans' own registration."""
    values: Values = {(name, method): [] for method in SAMPLERS}
    for other in others:
        error, pose = register(cloud.points, other.trees["random"][0])
        for method in SAMPLERS:
            errors = [
                register(a.data, b, pose)[0] for a in cloud.trees[method][1:] for b in other.trees[method][1:]
            ]
            values[name, method].append(float(np.sqrt(np.mean((np.array(errors) - error) ** 2))))
    return values


def _seconds(method: str, points: Floats) -> float:
    started = time.perf_counter()
    SAMPLERS[method](points)
    return time.perf_counter() - started


def sampling_tables(findings: dict[str, Any]) -> list[Table]:
    labels = {**CRITERIA, "to_sample": "sub-sample to scan (mm; a subset lies on its scan)"}
    criteria = findings["criteria"]
    errors = [
        {"criterion": label, **{m: f"{c['mean']:.3g} ± {c['error']:.1g}" for m, c in criteria[name].items()}}
        for name, label in labels.items()
    ]
    ranks = [
        {"criterion": label, **{m: str(c["rank"]) for m, c in criteria[name].items()}}
        for name, label in CRITERIA.items()
    ]
    ranks.append(
        {
            "criterion": "mean rank",
            **{method: f"{rank:.2f}" for method, rank in findings["mean_rank"].items()},
        }
    )
    title = (
        f"Means over {findings['people']} people, with standard errors; a scan has about "
        f"{findings['points']:,} points"
    )
    return [Table("errors", title, errors), Table("ranking", "Ranks, 1 for the lowest value", ranks)]


def sampling_figure(findings: dict[str, Any]) -> Figure:
    figure = Figure((13, 6), layout="constrained")
    titles = {**CRITERIA, "mean_rank": "mean rank"}
    for place, (name, title) in enumerate(titles.items(), 1):
        axes = figure.add_subplot(2, 4, place)
        axes.set_title(title, fontsize=9, wrap=True)
        cells = findings["criteria"].get(name) or {
            m: {"mean": r, "error": 0} for m, r in findings[name].items()
        }
        means, errors = ([cell[key] for cell in cells.values()] for key in ("mean", "error"))
        axes.bar(list(cells), means, yerr=errors, color=["C0", "C1", "C2"])
    return figure
