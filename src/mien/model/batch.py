"""Many scan files to faces and templates, on all cores. One bad file does not stop the others."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mien.errors import NoFaceError, ScanError
from mien.face.face import Face
from mien.formats import read_file
from mien.formats.plain_photo import is_photo, read_photo
from mien.formats.source import ReadOptions
from mien.model.model import Model
from mien.model.specimens import Needs, only_pictures, prepare
from mien.model.template import EncodedFace, Template
from mien.parallel import in_threads
from mien.scan import Photo, Scan


@dataclass
class Outcome:
    """As far as one file got. It has a `template` or an `error`. `seconds` is the time per stage,
    and `consulted` are the other files that it depends on."""

    path: Path
    scan: Scan | None = None
    face: Face | None = None
    template: Template | None = None
    error: ScanError | NoFaceError | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    consulted: list[Path] = field(default_factory=list)

    @property
    def encoded(self) -> EncodedFace | None:
        return EncodedFace(self.face, self.template) if self.face and self.template else None


def read_specimen(
    path: Path, options: ReadOptions, needs: Needs, consulted: list[Path] | None = None
) -> Scan | Photo:
    return (
        read_photo(path)
        if only_pictures(needs) and is_photo(path, options)
        else read_file(path, options, consulted)
    )


def embed_file(model: Model, path: Path, options: ReadOptions, need_face: bool = True) -> Outcome:
    """Take one file as far toward a template as it goes. `need_face` is as for `Model.embed`."""
    outcome, clock = Outcome(path), [time.perf_counter()]
    try:
        given = read_specimen(path, options, model.encoder.needs, outcome.consulted)
        outcome.scan = given if isinstance(given, Scan) else None
        clock.append(time.perf_counter())
        specimen = prepare(model.finder, model.needs(need_face), given)
        outcome.face = specimen if isinstance(specimen, Face) else None
        clock.append(time.perf_counter())
        outcome.template = model.embed(specimen, need_face=need_face)
    except (ScanError, NoFaceError) as error:
        outcome.error = error
    clock.append(time.perf_counter())
    outcome.seconds = {
        stage: end - start
        for stage, start, end in zip(("read", "locate", "encode"), clock, clock[1:], strict=False)
    }
    return outcome


def embed_files(
    model: Model, paths: Iterable[Path], options: ReadOptions, need_face: bool = True
) -> Iterator[Outcome]:
    return in_threads(lambda path: embed_file(model, path, options, need_face), paths)
