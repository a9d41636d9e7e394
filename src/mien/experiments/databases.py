"""The published tables, for those who have the databases. Every model has the raw input."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from mien.datasets import open_dataset
from mien.datasets.augmenting import Subsampling, write_subsamples
from mien.experiments.comparison import Comparison, FusionSpec, ModelSpec, Row, TableSpec

RAW = "input.source=raw"
_STILL = ("augment.jitter=0", "augment.rotation_deg=0")
# Wardeberg's table 5.1: its rows, their settings, and their rank-1 and verification rates.
MESH_AUGMENTATIONS = {
    "centre": (("input.scale=false", *_STILL), "80.00, 67.46"),
    "centre, jitter, turn": (("input.scale=false",), "86.04, 71.56"),
    "scale": (_STILL, "76.25, 62.68"),
    "scale, jitter, turn about one axis": (("augment.rotation_axes=1",), "83.96, 62.79"),
    "scale, jitter, turn": ((), "90.21, 75.92"),
    "scale, resample 512": (("input.reduction=resample", "input.vertices=512", *_STILL), "70.42, 68.29"),
    "scale, resample 1,024": (("input.reduction=resample", "input.vertices=1024", *_STILL), "91.04, 73.42"),
    "scale, resample 1,024, jitter, turn": (
        ("input.reduction=resample", "input.vertices=1024"),
        "90.63, 73.35",
    ),
    "scale, resample 2,048": (("input.reduction=resample", *_STILL), "88.53, 70.03"),
}
_RATES = "Published: rank-1 and balanced accuracy (%)"
_CLOUD_POINTS = 4000  # As in the authors' code. Their text has 25,000.


def subsamples(
    source: str, per: str, points: int, neutral: bool = False
) -> Callable[[Comparison, Path], int]:
    """Writes Srivastava's Type I (`per` person) or Type II (per scan) clouds, to be split afterwards."""

    def write(comparison: Comparison, folder: Path) -> int:
        dataset = open_dataset(comparison.dataset(source))
        chosen = replace(
            dataset, samples=[sample for sample in dataset.samples if sample.neutral or not neutral]
        )
        plan = Subsampling("random", 21, per, points=points, seed=comparison.seed)
        return write_subsamples(chosen, plan, comparison.options, folder)

    return write


def _mesh(data: str, split: str, matcher: str = "triplet") -> ModelSpec:
    batches = ("encoder.people_per_batch=10", "encoder.scans_per_person=0", "encoder.steps=40000")
    return ModelSpec("mesh-gcn", (data,), (RAW, *batches, f"encoder.matcher={matcher}"), split)


def _mesh_results(
    database: str, splits: tuple[str, str], protocols: list[str], published: dict[str, str]
) -> TableSpec:
    rows = [
        Row(
            f"{matcher}, {protocol}",
            _mesh(database, splits[0], matcher),
            database,
            protocol,
            splits[1],
            rates * (protocol == database),
        )
        for matcher, rates in published.items()
        for protocol in protocols
    ]
    return TableSpec("mesh", f"Mesh GCN (Wardeberg, tables 5.3 and 5.5). {_RATES}", rows)


def _pointnet_results(database: str, published: list[str]) -> TableSpec:
    def leaking(kind: str) -> ModelSpec:
        settings = (
            RAW,
            f"input.points={_CLOUD_POINTS}",
            "augment.copies=1",
            "augment.per=scan",
            "encoder.steps=20000",
        )
        return ModelSpec("pointnet", (f"{database}-{kind}",), settings, "within-person-leaks")

    first, second = leaking("type-i"), leaking("type-ii")
    rows = [
        ("Type I, train-test pairs; leaks", first, "train-test-leaks"),
        ("Type I, test-test pairs; leaks", first, "test-test-leaks"),
        ("Type II, train-test pairs; leaks", second, "train-test-leaks"),
        ("Type I, softmax alone; leaks", first.but("encoder.matcher=softmax"), "train-test-leaks"),
        ("Type I, spikes left in; leaks", first.but("input.remove_spikes=false"), "train-test-leaks"),
    ]
    made = [
        Row(label, model, model.data[0], protocol, published=rates)
        for (label, model, protocol), rates in zip(rows, published, strict=True)
    ]
    honest = "bosphorus-neutral" if database == "bosphorus" else "first-vs-rest"
    by_person = ModelSpec("pointnet", (database,), (*first.settings[:2], first.settings[-1]), "train")
    made.append(Row("Type I, split by person", by_person, database, honest, "test"))
    return TableSpec("pointnet", f"PointNet (Srivastava, tables 4.2 to 4.5). {_RATES}", made)


def _resnet_results() -> TableSpec:
    photo, depth = (
        ModelSpec(f"resnet-{kind}", ("und",), (RAW, "encoder.steps=20000"), "train")
        for kind in ("photo", "depth")
    )
    both = depth._replace(start=photo)
    models: dict[str, tuple[ModelSpec | FusionSpec, str]] = {
        "photo": (photo, "99.13, 98.30"),
        "depth": (depth, "99.27, 99.15"),
        "depth, from the photo model": (both, "99.47, 99.24"),
        "AND": (FusionSpec(photo, both, "and"), "-, 99.49"),
        "OR": (FusionSpec(photo, both, "or"), "-, 97.05"),
    }
    rows = [Row(label, model, "und", "all-vs-all", "test", rates) for label, (model, rates) in models.items()]
    title = (
        f"ResNet-34, split by person (Srivastava, tables 5.2 and 5.3). {_RATES}, on a split that leaks; "
        "the journal version was retracted"
    )
    return TableSpec("resnet", title, rows)


def _augmentations() -> TableSpec:
    rows = [
        Row(label, _mesh("bu3dfe", "train", "concat").but(*settings), "bu3dfe", "bu3dfe", "test", rates)
        for label, (settings, rates) in MESH_AUGMENTATIONS.items()
    ]
    return TableSpec("augmentations", f"Mesh augmentations (Wardeberg, table 5.1). {_RATES}", rows)


def _across() -> TableSpec:
    published = {
        ("bu3dfe", "bosphorus"): "72.7, 77.2",
        ("bu3dfe", "frgc"): "3.5, 51.3",
        ("bosphorus", "bu3dfe"): "63.3, 69.2",
        ("bosphorus", "frgc"): "4.0, 51.4",
        ("frgc", "bu3dfe"): "21.2, 55.1",
        ("frgc", "bosphorus"): "27.8, 53.4",
    }
    rows = [Row(f"{a} to {b}", _mesh(a, "all"), b, b, "all", rates) for (a, b), rates in published.items()]
    for tested in (databases := ("bu3dfe", "bosphorus", "frgc")):
        others = tuple(name for name in databases if name != tested)
        rows.append(
            Row(f"{' and '.join(others)} to {tested}", _mesh("", "all")._replace(data=others), tested, tested)
        )
    return TableSpec("across", f"Mesh GCN across databases (Wardeberg, table 5.2). {_RATES}", rows)


_BY_PERSON = ("train", "test")
PLANS = {
    "bu3dfe": [
        _mesh_results(
            "bu3dfe",
            _BY_PERSON,
            ["bu3dfe", "bu3dfe-low", "bu3dfe-high", "all-vs-all"],
            {"triplet": "95.00, 87.60", "concat": "90.21, 86.35"},
        ),
        _augmentations(),
    ],
    "bosphorus": [
        _mesh_results(
            "bosphorus",
            _BY_PERSON,
            ["bosphorus", "bosphorus-neutral", "bosphorus-non-neutral", "bosphorus-all-vs-all"],
            {"triplet": "95.11, 86.03", "concat": "90.08, 91.07"},
        ),
        _pointnet_results("bosphorus", ["98.30, 99.66", "-, 99.69", "-, 98.30", "84.60, -", ""]),
    ],
    "frgc": [
        _mesh_results(
            "frgc",
            ("spring2003-leaks", "all"),
            ["frgc", "frgc-all-vs-all"],
            {"triplet": "98.65, 99.55", "concat": "90.12, 96.26", "difference": "98.90, 98.28"},
        )
    ],
    "und": [
        _pointnet_results("und", ["97.00, 98.60", "-, 98.53", "-, 96.90", "79.95, -", "-, 79.8"]),
        _resnet_results(),
    ],
    "across": [_across()],
}
DERIVED = {
    f"{database}-{kind}": subsamples(database, per, _CLOUD_POINTS, neutral=database == "bosphorus")
    for database in ("bosphorus", "und")
    for kind, per in (("type-i", "person"), ("type-ii", "scan"))
}
