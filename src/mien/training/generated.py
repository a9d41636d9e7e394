"""Generated people as a corpus for any method, with no scan written to disk."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from mien.errors import NoFaceError, ScanError
from mien.face.finder import Finder
from mien.model import provenance
from mien.model.calibration import FEWEST_PEOPLE
from mien.model.inputs.base import Input
from mien.model.specimens import PICTURES, Needs, prepare
from mien.parallel import in_processes
from mien.progress import track
from mien.scan import Scan
from mien.synthesis.people import Person, Population
from mien.synthesis.portraits import frontal_photo
from mien.synthesis.seeds import Purpose, stream
from mien.synthesis.sensors import Scanner
from mien.synthesis.sittings import FACE_WINDOW_MM, Sitting
from mien.training.config import Job, Recipe
from mien.training.corpus import Corpus, LabelledScans
from mien.training.sittings import any_camera

_SCANS_EACH = 4
_PEOPLE_WORTH_PROCESSES = 100


@dataclass(frozen=True)
class _Extractor:
    """Makes one person's scans, as the input extracts them."""

    population: Population
    finder: Finder
    input: Input
    seed: int

    def __call__(self, place: tuple[Purpose, int]) -> list[Any]:
        rng, extracted = stream(place[0], self.seed, 0, place[1]), []
        person = self.population.draw(rng)
        for take in range(_SCANS_EACH):
            with suppress(ScanError, NoFaceError):
                extracted.append(
                    self.input.extract(prepare(self.finder, self.input.needs, self._scan(person, take, rng)))
                )
        return extracted

    def _scan(self, person: Person, take: int, rng: np.random.Generator) -> Scan:
        """Only an aligned face can make up for a depth camera's point of view."""
        head, needs = self.population.head, self.input.needs
        sensor = any_camera(rng) if take == _SCANS_EACH - 1 and needs is Needs.FACE else Scanner.draw(rng)
        sitting = Sitting.draw(sensor, person, rng) if take else Sitting(sensor)
        capture = sitting.capture(head, person, rng, FACE_WINDOW_MM)
        if not needs & PICTURES:
            return capture.scan
        return Scan(
            capture.scan.points,
            capture.scan.triangles,
            photo=lambda: frontal_photo(head, person, capture, rng),
        )


def generate(job: Job, population: Population, method_input: Input, config: Recipe, people: int) -> Corpus:
    """So many people, or fewer if time runs out. Those held out come from a random stream of their own."""
    workspace, share = job.workspace.share(0.3), config.calibration.held_out
    # A resumed run needs as many people as its checkpoint was trained on, however long they take.
    noted = workspace.folder / "people.txt"
    resumed = noted.exists()
    people = int(noted.read_text()) if resumed else max(people, 2 * FEWEST_PEOPLE)
    places = [
        (Purpose.CALIBRATION if held else Purpose.ENCODER, number)
        for number, held in zip(range(people), _held_out(share), strict=False)
    ]
    make = _Extractor(population, job.finder, method_input, config.seed)
    made = in_processes(make, places) if people > _PEOPLE_WORTH_PROCESSES else map(make, places)
    sides: dict[Purpose, list[list[Any]]] = {Purpose.ENCODER: [], Purpose.CALIBRATION: []}
    for (purpose, number), own in zip(places, track(made, "generating people", people), strict=False):
        sides[purpose] += [own] if own else []
        people = number + 1
        if workspace.expired() and not resumed and min(map(len, sides.values())) >= FEWEST_PEOPLE:
            break
    noted.write_text(str(people))
    trained, others = map(_labelled, sides.values())
    history = {
        **provenance.inherited(job.start.history if job.start else {}),
        "trained_on": f"{len(trained.scans)} scans of {trained.count} people, generated from ICT-FaceKit",
        "people": trained.count,
        "calibrated_on": f"{others.count} other generated people",
    }
    return Corpus(trained, others, history)


def _held_out(share: float) -> Iterator[bool]:
    """Whether each person in turn is held out: first the fewest that each side needs, and then a `share`."""
    yield from [False, True] * FEWEST_PEOPLE
    owed = 0.0
    while True:
        owed = owed % 1 + share
        yield owed >= 1


def _labelled(people: list[list[Any]]) -> LabelledScans:
    labels = np.arange(len(people)).repeat([len(own) for own in people])
    return LabelledScans([scan for own in people for scan in own], labels, np.zeros_like(labels))
