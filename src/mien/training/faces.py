"""Generated people's faces, as the real face finder aligns them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mien.arrays import Arrays, Mask
from mien.face.face import Face
from mien.face.finder import GATE, Finder
from mien.face.frame import face_points
from mien.face.inspector import CELL_PX, Distortion
from mien.face.surface import Surface
from mien.geometry.pose import Pose, rotation
from mien.scan import Scan
from mien.synthesis.meshes import Mesh
from mien.synthesis.people import Person, Population
from mien.synthesis.seeds import Purpose, stream
from mien.synthesis.sensors import Modeller, Scanner
from mien.synthesis.sittings import FACE_WINDOW_MM, Sitting
from mien.training.sittings import any_camera, any_person, any_scanner, any_sitting, distortion_of

PEOPLE_PER_CHUNK = 50
_ON_COVER_MM = 5.0  # A pixel this near the cover's true surface shows the cover.


class LabelledFace(NamedTuple):
    """A face with the truth about it: the pixels that show a cover, and its distortion."""

    face: Face
    covered: Mask
    distortion: Distortion


def aligned_faces(
    finder: Finder,
    population: Population,
    person: Person,
    sittings: Iterable[Sitting],
    rng: np.random.Generator,
) -> Iterator[LabelledFace]:
    """The faces of the sittings that the finder accepts. It starts from a guess as rough as the voter's,
    which saves rendering and searching everything around the face."""
    for sitting in sittings:
        capture = sitting.capture(population.head, person, rng, FACE_WINDOW_MM)
        surface, error = (
            Surface(capture.scan, 1.0),
            Pose(rotation(rng.normal(0, 0.05, 3)), rng.normal(0, 2.5, 3)),
        )
        sighting = finder.follow(surface, capture.pose.then(error))
        if sighting is not None and sighting.aligned > GATE:
            face = finder.face(surface, sighting.registration)
            # A covered face is kept however little of it shows, so that the surface check learns it.
            if face.quality.refusal() is None or (sitting.cover and finder.inspector is None):
                yield LabelledFace(face, _covered(face, capture.cover), distortion_of(sitting))


def _covered(face: Face, cover: Mesh | None) -> Mask:
    if cover is None:
        return np.zeros(face.heights.shape, bool)
    points = face_points(Surface(Scan(*cover), 1.0), face.pose, face.size, face.grid.pitch_mm)
    near: Mask = abs(face.grid.render(points) - face.heights) < _ON_COVER_MM
    return near


@dataclass(frozen=True)
class TrainingFaces:
    """Makes range `images`, with the `people` that they show, their `covers` by cell and their
    `distortions`; and a flawless neutral image of each person in `references`."""

    population: Population
    finder: Finder
    seed: int

    def __call__(self, chunk: int) -> Arrays:
        rng, finder = stream(Purpose.ENCODER, self.seed, chunk), replace(self.finder, inspector=None)
        faces, people, references = list[LabelledFace](), [], []
        for number in range(PEOPLE_PER_CHUNK):
            person = any_person(self.population, rng)
            second = Modeller.draw(rng) if rng.random() < 0.3 else any_scanner(rng)
            third = any_scanner(rng) if rng.random() < 0.5 else any_camera(rng)
            sensors = [any_scanner(rng), second, third, *(any_camera(rng) for _ in range(3))]
            sittings = [any_sitting(sensor, person, rng) for sensor in sensors]
            faces += (own := list(aligned_faces(finder, self.population, person, sittings, rng)))
            people += [chunk * PEOPLE_PER_CHUNK + number] * len(own)
            references.append(finder.realign(Scan(person.neutral, self.population.head.triangles)).heights)
        return {
            "images": np.array([labelled.face.heights for labelled in faces], "f2"),
            "covers": np.array([labelled.covered[::CELL_PX, ::CELL_PX] for labelled in faces]),
            "distortions": np.array([labelled.distortion for labelled in faces], "f4"),
            "people": np.array(people),
            "references": np.array(references, "f2"),
        }


@dataclass(frozen=True)
class CohortFaces:
    """Makes one cohort of look-alikes, who share an offset in shape, a scanner, a camera and an eye state.

    Real people from one site resemble each other in these ways; independent generated people do not,
    and a threshold set on them lets in 30 to 50 times too many strangers.
    """

    population: Population
    finder: Finder
    seed: int
    people: int

    def __call__(self, chunk: int) -> Arrays:
        rng = stream(Purpose.CALIBRATION, self.seed, chunk)
        cohort = self.population.cohort(rng, rng.uniform(0.35, 0.5))
        scanner, camera, eyes_closed = any_scanner(rng), any_camera(rng), rng.random() < 0.5
        people = []
        for _ in range(self.people):
            person = cohort.draw(rng)
            sittings = [
                Sitting(scanner),
                *(Sitting.draw(sensor, person, rng) for sensor in (scanner, camera)),
            ]
            sittings = [replace(sitting, eyes_closed=eyes_closed) for sitting in sittings]
            scanned = aligned_faces(self.finder, cohort, person, sittings, rng)
            people.append([labelled.face for labelled in scanned])
        return _arrays(people)


@dataclass(frozen=True)
class ScannedFaces:
    """Makes range `images` that are mostly from scanners, with their `fitted` shapes and their `people`. Each
    person's first is flawless and neutral."""

    population: Population
    finder: Finder
    seed: int

    def __call__(self, chunk: int) -> Arrays:
        rng, head, people = stream(Purpose.ENCODER, self.seed, 1, chunk), self.population.head, []
        for _ in range(PEOPLE_PER_CHUNK):
            person = any_person(self.population, rng)
            third = Modeller.draw(rng) if rng.random() < 0.5 else any_scanner(rng)
            sensors = [Scanner.draw(rng), any_scanner(rng), third, any_camera(rng)]
            sittings = [any_sitting(sensor, person, rng) for sensor in sensors]
            scanned = aligned_faces(self.finder, self.population, person, sittings, rng)
            flawless = self.finder.realign(Scan(person.neutral, head.triangles))
            people.append([flawless, *(labelled.face for labelled in scanned)])
        return _arrays(people, chunk * PEOPLE_PER_CHUNK)


def _arrays(people: list[list[Face]], first: int = 0) -> Arrays:
    faces = [face for own in people for face in own]
    return {
        "images": np.array([face.heights for face in faces], "f2"),
        "fitted": np.array([face.fitted for face in faces], "f2"),
        "people": first + np.arange(len(people)).repeat([len(own) for own in people]),
    }
