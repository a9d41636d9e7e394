"""A model: a face finder, an encoder and a score scale, in one file."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from mien.arrays import Floats
from mien.data import DEFAULT_MODEL
from mien.errors import ModelError, NoFaceError, Refusal, ScanError
from mien.face.face import Face
from mien.face.finder import Finder
from mien.files import replacing
from mien.model.encoder import RangeEncoder
from mien.model.scale import DEFAULT_FMR, Calibration, threshold_for
from mien.model.template import Template, combine
from mien.runtime import archive
from mien.runtime.network import Network
from mien.scan import Scan

Probe = Scan | Face | Template | Sequence[Scan | Face | Template]
# Frames of one burst score far above this against each other, even poor ones; strangers rarely do.
_SAME_BURST_SCORE = 1.5


@dataclass(frozen=True)
class Decision:
    """`score` is -log10 of the estimated false match rate. It is a `match` if it reaches `threshold`."""

    match: bool
    score: float
    threshold: float

    def __bool__(self) -> bool:
        """So that `if gallery.verify(...)` cannot let a stranger in."""
        return self.match


@dataclass(frozen=True, eq=False)
class Model:
    """`history` says how it was trained and calibrated. `release` numbers the models that ship in
    the package, and is 0 for any other. A model is safe to use from several threads."""

    finder: Finder
    encoder: RangeEncoder
    calibration: Calibration
    history: dict[str, Any] = field(default_factory=dict)
    release: int = 0

    def locate(self, scan: Scan) -> Face:
        """The aligned face in `scan`. Raises `NoFaceError`."""
        if not isinstance(scan, Scan):
            raise ScanError(f"expected a Scan, not {type(scan).__name__}; use mien.read_scan or mien.Scan")
        return self.finder.locate(scan)

    def embed(self, probe: Probe) -> Template:
        """The template of a scan, or of a list of frames of one person. Raises `NoFaceError`."""
        if isinstance(probe, list | tuple):
            return self._embed_burst(probe)
        if isinstance(probe, Template):
            if probe.fingerprint != self.fingerprint:
                raise ModelError("the template was made by another model; embed the scan again with this one")
            return probe
        face = probe if isinstance(probe, Face) else self.locate(probe)  # type: ignore[arg-type]
        template = self.encode(face.heights)
        if 1 - template.quality > self.calibration.shortfalls[1]:
            raise NoFaceError(
                Refusal.POOR,
                "the face is too noisy or incomplete to recognise; move closer and look at the sensor",
            )
        return template

    def encode(self, heights: Floats) -> Template:
        """The template of a canonical range image, whatever its quality."""
        vectors, qualities = self.encoder(heights[None])
        return Template(vectors[0], float(qualities[0]), self.fingerprint)

    def compare(self, a: Probe, b: Probe, *, fmr: float = DEFAULT_FMR) -> Decision:
        """Whether two templates, or two scans, show one person, at the false match rate `fmr`."""
        threshold, a, b = threshold_for(fmr), self.embed(a), self.embed(b)
        score = float(self.scores([a], [b])[0, 0])
        return Decision(score >= threshold, score, threshold)

    def scores(self, probes: Sequence[Template], references: Sequence[Template]) -> Floats:
        """(len(probes), len(references)) scores."""
        (a, a_qualities), (b, b_qualities) = self.stack(probes), self.stack(references)
        return self.calibration.scores(a @ b.T, a_qualities, b_qualities)

    def stack(self, templates: Sequence[Template]) -> tuple[Floats, Floats]:
        """(N, D) vectors and (N,) qualities."""
        vectors = np.array([self.embed(template).vector for template in templates], np.float32)
        return vectors, np.array([template.quality for template in templates], np.float32)

    def _embed_burst(self, frames: Sequence[Probe]) -> Template:
        """Frames with no usable face are passed over, and so is a stray frame of someone else."""
        templates, refusal = [], NoFaceError(Refusal.NO_FACE, "the burst has no frames")
        for frame in frames:
            try:
                templates.append(self.embed(frame))
            except NoFaceError as error:
                if error.kind is Refusal.SEVERAL:
                    raise
                refusal = error
        if not templates:
            raise refusal
        if len(templates) == 1:
            return templates[0]
        agree = self.scores(templates, templates) >= _SAME_BURST_SCORE
        most = agree[agree.sum(axis=1).argmax()]
        if 2 * most.sum() <= len(templates):
            raise NoFaceError(Refusal.SEVERAL, "the frames do not show one person; scan one person at a time")
        return combine([template for template, kept in zip(templates, most, strict=True) if kept])

    @cached_property
    def fingerprint(self) -> str:
        """Equal for models that make the same templates. Calibration does not change it."""
        digest = hashlib.sha256()
        for network in (self.finder.voter, self.finder.judge, self.encoder.network):
            digest.update(network.graph)
        # The arrays' values, not their files, whose headers differ between versions of NumPy.
        for array in (self.finder.shape.layers, self.finder.shape.spread_mm):
            digest.update(array.astype("<f4").tobytes())
        return digest.hexdigest()[:16]

    def decides_as(self, other: "Model") -> bool:
        return (
            self.fingerprint == other.fingerprint
            and self.calibration.model_dump() == other.calibration.model_dump()
        )

    def to_bytes(self) -> bytes:
        manifest = {
            "recipe": "range-net",
            "release": self.release,
            "calibration": self.calibration.model_dump(),
        }
        members = {**self.finder.members(), "encoder.onnx": self.encoder.network.graph}
        return archive.pack({**manifest, "history": self.history}, members)

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(Path(path), mode=0o644) as file:
            file.write(self.to_bytes())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        manifest, members = archive.unpack(data)
        try:
            if manifest["recipe"] != "range-net":
                raise ModelError(f"its recipe {manifest['recipe']!r} is unknown; upgrade mien")
            return cls(
                Finder.from_members(members),
                RangeEncoder(Network(members["encoder.onnx"])),
                Calibration.model_validate(manifest["calibration"]),
                dict(manifest["history"]),
                int(manifest["release"]),
            )
        except (LookupError, ValueError, TypeError, EOFError) as error:
            raise ModelError(f"a part of it is missing or damaged ({error})") from error


def load_model(path: str | os.PathLike[str] | None = None) -> Model:
    """The model in a .mien file, or with None or "default", the packaged one."""
    if path is None or os.fspath(path) == "default":
        return _packaged()
    try:
        return Model.from_bytes(Path(path).read_bytes())
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from error
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error


@cache
def _packaged() -> Model:
    return load_model(DEFAULT_MODEL)
