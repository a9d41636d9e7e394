"""A model: a face finder, an encoder and a score scale, in one file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from mien.arrays import Floats
from mien.data import DEFAULT_MODEL, PUBLISHED_MODELS
from mien.errors import MienError, ModelError, NoFaceError, Refusal
from mien.face.face import Face
from mien.face.finder import Finder
from mien.files import replacing
from mien.model import provenance, sites
from mien.model.bursts import embed_burst
from mien.model.encoder import Encoder, Stack
from mien.model.fusion import FusedEncoder, Part
from mien.model.loading import load_encoder
from mien.model.scale import DEFAULT_FMR, Calibration, threshold_for
from mien.model.specimens import Needs, Specimen, prepare
from mien.model.template import Template
from mien.runtime import archive
from mien.runtime.fingerprints import fingerprint_of
from mien.scan import Photo, Scan

Probe = Specimen | Template | Sequence[Specimen | Template]
_AT_ONCE = 256  # Templates whose sites are weighed together, which bounds the memory that it takes.
_MOST_SLOW_COHORT = 128  # With a Siamese head, more people would cost far more time than they tell.


@dataclass(frozen=True)
class Decision:
    """`score` is -log10 of the estimated false match rate. It is a `match` if it reaches `threshold`.
    `frames` is how many of the probe's scans were used."""

    match: bool
    score: float
    threshold: float
    frames: int = 1

    def __bool__(self) -> bool:
        """So that `if gallery.verify(...)` cannot let a stranger in."""
        return self.match


@dataclass(frozen=True, eq=False)
class Model:
    """`history` says how it was trained and calibrated. `release` numbers the models that ship in
    the package, and is 0 for any other. A model is safe to use from several threads.

    `known_as` holds the fingerprint that a model had in an earlier format, by today's hash of its contents.
    """

    finder: Finder
    encoder: Encoder
    calibration: Calibration
    history: dict[str, Any] = field(default_factory=dict)
    release: int = 0
    known_as: Mapping[str, str] = field(default_factory=dict)

    def locate(self, scan: Scan) -> Face:
        """The aligned face in `scan`. Raises `NoFaceError`."""
        face = prepare(self.finder, self.needs(), scan)
        assert isinstance(face, Face)
        return face

    def needs(self, need_face: bool = True) -> Needs:
        """What the encoder needs, and a 3D face as well if that is to keep prints out."""
        return self.encoder.needs | Needs.FACE if need_face else self.encoder.needs

    def embed(self, probe: Probe, *, need_face: bool = True) -> Template:
        """The template of a scan, or of a list of frames of one person. Raises `NoFaceError`.

        Without `need_face`, a model with a raw or a photo input takes whatever it is given, a print too.
        """
        if isinstance(probe, list | tuple) and not isinstance(probe, Photo):
            return embed_burst(self, probe, need_face)
        if isinstance(probe, Template):
            return self._own(probe)
        specimen = prepare(self.finder, self.needs(need_face), probe)  # type: ignore[arg-type]
        template = self.encode(specimen)
        if refusal := self.refusal(specimen, template):
            raise refusal
        return template

    def encode(self, specimen: Specimen) -> Template:
        """The template of a prepared specimen, whatever its quality."""
        vectors, qualities, inflations = self.encoder.encode(specimen)
        return Template(vectors[0], float(qualities[0]), self.fingerprint, float(inflations[0]))

    def refusal(self, specimen: Specimen, template: Template) -> NoFaceError | None:
        """Why the specimen's template is not to be trusted, if it is not."""
        if 1 - template.quality > self.calibration.shortfalls[1]:
            return NoFaceError(
                Refusal.POOR,
                "the face is too noisy or incomplete to recognise; move closer and look at the sensor",
            )
        return None

    def compare(self, a: Probe, b: Probe, *, fmr: float = DEFAULT_FMR) -> Decision:
        """Whether two templates, or two scans, show one person, at the false match rate `fmr`.

        A model with a raw or a photo input compares them without looking for a 3D face.
        """
        threshold, a, b = threshold_for(fmr), self.embed(a, need_face=False), self.embed(b, need_face=False)
        score = float(self.scores([a], [b])[0, 0])
        return Decision(score >= threshold, score, threshold, b.frames)

    def scores(self, probes: Sequence[Template], references: Sequence[Template]) -> Floats:
        """The (len(probes), len(references)) scores, each as `compare` gives it: for a lone pair, which may
        share more than a gallery's people would."""
        stack = self.stack(probes)
        return self.site_scores(stack, self.stack(references), stack.take(slice(0)))

    def site_scores(self, probes: Stack, references: Stack, cohort: Stack) -> Floats:
        """The scores in a gallery, where `cohort` has one template for each enrolled person."""
        tables = self.site_tables(probes, cohort), self.site_tables(references, cohort, enrolled=True)
        return sites.look_up(self.deviates(probes, references), *tables)

    def site_tables(self, templates: Stack, cohort: Stack, enrolled: bool = False) -> Floats:
        """What the cohort says of the site of each probe or `enrolled` person, as `sites.look_up` takes
        it."""
        tables = []
        if not self.encoder.scores_quickly:
            cohort = cohort.take(sites.sampled(len(cohort.vectors), _MOST_SLOW_COHORT))
        for row in range(0, len(templates.vectors), _AT_ONCE):
            block = templates.take(slice(row, row + _AT_ONCE))
            deviates = self.deviates(block, cohort)
            weights = sites.relevance(block, cohort) if enrolled else np.ones_like(deviates)
            tables.append(sites.tables(self.calibration, deviates, block.qualities, weights))
        return np.concatenate(tables)

    def deviates(self, a: Stack, b: Stack) -> Floats:
        """(len(a), len(b)): by how many standard deviations each pair is more alike than the strangers were
        that the model was calibrated on."""
        return self.calibrated(self.encoder.similarities(a, b), a, b)

    def calibrated(self, similarities: Floats, a: Stack, b: Stack) -> Floats:
        """The `deviates` of similarities that are known already. The stacks' vectors are not used."""
        return self.calibration.deviates(similarities, a.qualities, b.qualities)

    def stack(self, templates: Sequence[Template]) -> Stack:
        return Stack.of([self._own(template) for template in templates])

    def _own(self, template: Template) -> Template:
        if template.fingerprint != self.fingerprint:
            raise ModelError("the template was made by another model; embed the scan again with this one")
        return template

    def fused_with(self, other: "Model", rule: str) -> "Model":
        """The fusion of two models, which has met everyone that either had. It has one face finder: the one
        that takes size out of the face, or else this model's."""
        if self.finder.shape.grid != other.finder.shape.grid:
            raise ModelError("the two models draw the face on different grids, so they cannot share one face")
        if self.fingerprint == other.fingerprint:
            raise ModelError("the two models are the same")
        encoder = FusedEncoder(
            rule, (Part(self.encoder, self.calibration), Part(other.encoder, other.calibration))
        )
        met = provenance.inherited(self.history, other.history)
        parts = [{n: v for n, v in model.history.items() if n not in met} for model in (self, other)]
        finder = max(self.finder, other.finder, key=lambda finder: finder.shape.resizable)
        return Model(finder, encoder, encoder.cautious_calibration(), {**met, "parts": parts})

    @cached_property
    def contents_hash(self) -> str:
        """Equal for models that make the same vectors. Calibration and a fusion's rule do not change it."""
        return fingerprint_of(*self._stored())

    @property
    def fingerprint(self) -> str:
        """What its templates carry, so that they are never compared with another model's."""
        return self.known_as.get(self.contents_hash, self.contents_hash)

    def decides_as(self, other: "Model") -> bool:
        return (
            self.fingerprint == other.fingerprint
            and self.calibration == other.calibration
            and self.encoder.stored()[0] == other.encoder.stored()[0]
        )

    def _stored(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        (finder, its_members), (entries, members) = self.finder.stored(), self.encoder.stored()
        return {**entries, "finder": finder}, {**its_members, **members}

    def to_bytes(self) -> bytes:
        entries, members = self._stored()
        rest = {"release": self.release, "known_as": dict(self.known_as), "history": self.history}
        return archive.pack({**entries, "calibration": self.calibration.model_dump(), **rest}, members)

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(Path(path), mode=0o644) as file:
            file.write(self.to_bytes())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """A model that has no surface check of its own gets the packaged one."""
        model = cls._as_stored(*archive.unpack(data))
        inspector = _packaged().finder.inspector
        if model.finder.inspector is None and inspector and inspector.grid == model.finder.shape.grid:
            return replace(model, finder=replace(model.finder, inspector=inspector))
        return model

    @classmethod
    def _as_stored(cls, manifest: Mapping[str, Any], members: Mapping[str, bytes]) -> Self:
        try:
            return cls(
                Finder.load(manifest["finder"], members),
                load_encoder(manifest, members),
                Calibration.model_validate(manifest["calibration"]),
                provenance.checked(manifest["history"]),
                int(manifest["release"]),
                {str(now): bytes.fromhex(then).hex() for now, then in manifest["known_as"].items()},
            )
        except MienError as error:
            raise ModelError(str(error)) from error
        except Exception as error:  # Any entry or array can be damaged in any way.
            raise ModelError(f"a part of it is missing or damaged ({error})") from error


def load_model(path: str | os.PathLike[str] | None = None) -> Model:
    """The model in a .mien file, or a packaged one: "default" (or None), "mesh-gcn" or "pointnet"."""
    if path is None or (name := os.fspath(path)) == "default":
        return _packaged()
    if name in PUBLISHED_MODELS and not Path(name).is_file():
        return _published(name)
    try:
        return Model.from_bytes(Path(path).read_bytes())
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from error
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error


@cache
def _packaged() -> Model:
    return Model._as_stored(*archive.unpack(DEFAULT_MODEL.read_bytes()))


@cache
def _published(name: str) -> Model:
    manifest, members = archive.unpack(PUBLISHED_MODELS[name].read_bytes())
    return Model._as_stored(manifest, {**_packaged().finder.stored()[1], **members})
