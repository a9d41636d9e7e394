"""A model: a face finder, an encoder and a score scale, in one file."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from mien.arrays import Floats
from mien.data import DEFAULT_MODEL
from mien.errors import ModelError, NoFaceError, Refusal, ScanError
from mien.face.face import Face
from mien.face.finder import Finder
from mien.face.locating import locate
from mien.files import replacing
from mien.model.encoder import Encoder, Specimen, Stack
from mien.model.loading import load_encoder
from mien.model.scale import DEFAULT_FMR, Calibration, threshold_for
from mien.model.template import Template, combine
from mien.runtime import archive
from mien.scan import Photo, Scan

Probe = Specimen | Template | Sequence[Specimen | Template]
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
    encoder: Encoder
    calibration: Calibration
    history: dict[str, Any] = field(default_factory=dict)
    release: int = 0

    def locate(self, scan: Scan) -> Face:
        """The aligned face in `scan`. Raises `NoFaceError`."""
        if not isinstance(scan, Scan):
            raise ScanError(f"expected a Scan, not {type(scan).__name__}; use mien.read_scan or mien.Scan")
        face = locate(self.finder, scan)
        return replace(face, scan=scan) if self.encoder.needs_scan else face

    def specimen(self, given: Specimen, need_face: bool = True) -> Specimen:
        """What the encoder is to be given: the face, unless neither it nor the caller needs one."""
        if isinstance(given, Photo):
            if need_face or not self.encoder.takes_plain_photos:
                raise NoFaceError(Refusal.NO_FACE, "a photo has no shape; give a 3D scan")
            return given
        if isinstance(given, Face) or (
            isinstance(given, Scan) and not need_face and not self.encoder.needs_face(given)
        ):
            return given
        return self.locate(given)

    def embed(self, probe: Probe, *, need_face: bool = True) -> Template:
        """The template of a scan, or of a list of frames of one person. Raises `NoFaceError`.

        Without `need_face`, a model with a raw or a photo input takes whatever it is given, a print too.
        """
        if isinstance(probe, list | tuple) and not isinstance(probe, Photo):
            return self._embed_burst(probe, need_face)
        if isinstance(probe, Template):
            return self._own(probe)
        template = self.encode(self.specimen(probe, need_face))  # type: ignore[arg-type]
        if 1 - template.quality > self.calibration.shortfalls[1]:
            raise NoFaceError(
                Refusal.POOR,
                "the face is too noisy or incomplete to recognise; move closer and look at the sensor",
            )
        return template

    def encode(self, specimen: Specimen) -> Template:
        """The template, whatever its quality."""
        return Template(*self.encoder.encode(specimen), self.fingerprint)

    def compare(self, a: Probe, b: Probe, *, fmr: float = DEFAULT_FMR) -> Decision:
        """Whether two templates, or two scans, show one person, at the false match rate `fmr`.

        A model with a raw or a photo input compares them without looking for a 3D face.
        """
        threshold, a, b = threshold_for(fmr), self.embed(a, need_face=False), self.embed(b, need_face=False)
        score = float(self.scores([a], [b])[0, 0])
        return Decision(score >= threshold, score, threshold)

    def scores(self, probes: Sequence[Template], references: Sequence[Template]) -> Floats:
        """(len(probes), len(references)) scores."""
        return self.stack_scores(self.stack(probes), self.stack(references))

    def stack_scores(self, a: Stack, b: Stack) -> Floats:
        return self.calibration.scores(self.encoder.similarities(a, b), a.qualities, b.qualities)

    def stack(self, templates: Sequence[Template]) -> Stack:
        vectors = np.array([self._own(template).vector for template in templates], np.float32)
        return Stack(vectors, np.array([template.quality for template in templates], np.float32))

    def _own(self, template: Template) -> Template:
        if template.fingerprint != self.fingerprint:
            raise ModelError("the template was made by another model; embed the scan again with this one")
        return template

    def _embed_burst(self, frames: Sequence[Probe], need_face: bool) -> Template:
        """Frames with no usable face are passed over, and so is a stray frame of someone else."""
        templates, refusal = [], NoFaceError(Refusal.NO_FACE, "the burst has no frames")
        for frame in frames:
            try:
                templates.append(self.embed(frame, need_face=need_face))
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
        entries, members = self.encoder.stored()
        for graph in (self.finder.voter.graph, self.finder.refiner.network.graph, *members.values()):
            digest.update(graph)
        if entries.keys() != {"recipe"}:
            digest.update(json.dumps(entries, sort_keys=True).encode())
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
        entries, members = self.encoder.stored()
        manifest = {**entries, "release": self.release, "calibration": self.calibration.model_dump()}
        finder, its_members = self.finder.stored()
        return archive.pack(
            {**manifest, "finder": finder, "history": self.history}, {**its_members, **members}
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(Path(path), mode=0o644) as file:
            file.write(self.to_bytes())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        manifest, members = archive.unpack(data)
        try:
            return cls(
                Finder.load(manifest["finder"], members),
                load_encoder(manifest, members),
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
