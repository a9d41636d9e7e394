"""The comparisons of the manual's methods page, on generated people."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from mien.datasets import GENERATED_MARK, manifest, open_dataset
from mien.experiments.comparison import Comparison, FusionSpec, ModelSpec, Row, TableSpec
from mien.experiments.databases import MESH_AUGMENTATIONS, RAW, subsamples
from mien.files import new_folder
from mien.formats import ply, read_file
from mien.synthesis import layouts
from mien.synthesis.morphable import load_morphable
from mien.synthesis.people import Population
from mien.synthesis.writing import write_dataset

_TRAINED_PEOPLE, _TESTED_PEOPLE, _SCANS = 100, 60, 5
# A laser scanner's spikes, at the eyes and the hair: one point in 200, typically 60 mm off.
_SPIKED_SHARE, _SPIKE_MM = 0.005, 60.0
Writer = Callable[[Comparison, Path], object]


def _generated(layout: str, people: int, group: int) -> Writer:
    """Datasets of one `group` show the same people, and of two groups, none in common."""

    def write(comparison: Comparison, folder: Path) -> None:
        population = Population(load_morphable(comparison.dataset("facekit")))
        write_dataset(population, folder, people, layouts.Plan(layout, _SCANS), 2 * comparison.seed + group)

    return write


def _spiked(source: str) -> Writer:
    def write(comparison: Comparison, out: Path) -> None:
        dataset, rng = open_dataset(comparison.dataset(source)), np.random.default_rng(comparison.seed)
        samples = [replace(sample, path=Path(f"{sample.path.stem}.ply")) for sample in dataset.samples]
        with new_folder(out) as folder:
            for clean, sample in zip(dataset.samples, samples, strict=True):
                points = read_file(clean.path, clean.reading(comparison.options)).points
                points[:, 2] += rng.normal(0, _SPIKE_MM, len(points)) * (
                    rng.random(len(points)) < _SPIKED_SHARE
                )
                (folder / sample.path).write_bytes(ply.write(points, None))
            manifest.write(folder / manifest.NAME, samples)
            shutil.copy(dataset.root / GENERATED_MARK, folder)

    return write


DERIVED: dict[str, Writer] = {
    "train": _generated("bu3dfe", _TRAINED_PEOPLE, 1),
    "test": _generated("bu3dfe", _TESTED_PEOPLE, 2),
    "busts": _generated("folders", _TESTED_PEOPLE, 2),
    "spiked-train": _spiked("train"),
    "spiked-test": _spiked("test"),
    "type-i": subsamples("train", "person", 4000),
}
_RANGE, _MESH, _CLOUD, _DEPTH, _PHOTO = (
    ModelSpec(recipe, ("train",))
    for recipe in ("range-net", "mesh-gcn", "pointnet", "resnet-depth", "resnet-photo")
)
_SPIKED = ModelSpec("pointnet", ("spiked-train",), (RAW,))
_LEAKING = ModelSpec(
    "pointnet", ("type-i",), (RAW, "augment.copies=1", "augment.per=scan"), "within-person-leaks"
)


def _plan(name: str, title: str, models: dict[str, ModelSpec | FusionSpec], data: str = "test") -> TableSpec:
    return TableSpec(name, title, [Row(label, model, data, "all-vs-all") for label, model in models.items()])


PLANS = [
    _plan("methods", "Every method", {m.recipe: m for m in (_RANGE, _MESH, _CLOUD, _DEPTH, _PHOTO)}),
    _plan(
        "untrained",
        "Untrained networks, with their features standardised and scored by distance",
        {
            m.recipe: m.but("encoder.matcher=triplet", "encoder.steps=0")
            for m in (_MESH, _CLOUD, _DEPTH, _PHOTO)
        },
    ),
    TableSpec(
        "inputs",
        "Raw against aligned",
        [
            Row(f"{model.recipe}, {source}, {label}", trained, data, "all-vs-all")
            for model in (_MESH, _CLOUD, _DEPTH)
            for source, trained in (("raw", model.but(RAW)), ("aligned", model))
            for label, data in (
                ("same scanner and crop", "test"),
                ("other scanners, with shoulders", "busts"),
            )
        ],
    ),
    _plan(
        "matchers",
        "Matchers",
        {
            "mesh-gcn, triplet": _MESH,
            "mesh-gcn, head on (a, b)": _MESH.but("encoder.matcher=concat"),
            "mesh-gcn, head on differences": _MESH.but("encoder.matcher=difference"),
            "pointnet, softmax's features by distance": _CLOUD.but("encoder.matcher=softmax"),
            "pointnet, four-operation head": _CLOUD,
        },
    ),
    _plan(
        "mesh-augmentations",
        "Augmenting raw meshes",
        {label: _MESH.but(RAW, *settings) for label, (settings, _) in MESH_AUGMENTATIONS.items()},
    ),
    _plan(
        "cloud-augmentations",
        "Augmenting PointNet's clouds",
        {
            "one cloud a scan": _CLOUD.but("augment.copies=1", "augment.per=scan"),
            "Type I": _CLOUD,
            "Type II": _CLOUD.but("augment.per=scan"),
            "Type I, systematic": _CLOUD.but("augment.sampling=systematic"),
            "Type I, stratified": _CLOUD.but("augment.sampling=stratified"),
        },
    ),
    _plan(
        "spikes",
        "Raw PointNet on scans with spikes",
        {"removed": _SPIKED, "left in": _SPIKED.but("input.remove_spikes=false")},
        "spiked-test",
    ),
    TableSpec(
        "leak",
        "One raw PointNet under two splits",
        [
            Row("published: other sub-samples of the training scans", _LEAKING, "type-i", "test-test-leaks"),
            Row("by person", _LEAKING, "test", "all-vs-all"),
        ],
    ),
    _plan(
        "photo-and-depth",
        "Depth from the photo model, and fusions",
        {
            "photo": _PHOTO,
            "depth, from ImageNet": _DEPTH,
            "depth, from the photo model": _DEPTH._replace(start=_PHOTO),
            **{rule.upper(): FusionSpec(_PHOTO, _DEPTH, rule) for rule in ("and", "or", "sum")},
        },
    ),
]
