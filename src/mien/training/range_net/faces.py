"""Range images of generated people, as the real face finder aligns them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from mien.arrays import Arrays, Floats
from mien.face.finder import GATE, Finder
from mien.face.frame import RANGE_GRID, align, face_points, surroundings
from mien.face.surface import Surface
from mien.geometry.pose import IDENTITY, Pose, rotation
from mien.scan import Scan
from mien.synthesis.people import Person, Population
from mien.synthesis.seeds import Purpose, stream
from mien.synthesis.sensors import Modeller
from mien.synthesis.sittings import FACE_WINDOW_MM, Sitting
from mien.training.sittings import any_camera, any_scanner, any_sitting

PEOPLE_PER_CHUNK = 50


def aligned_images(
    finder: Finder,
    population: Population,
    person: Person,
    sittings: Iterable[Sitting],
    rng: np.random.Generator,
) -> list[Floats]:
    """The range images of the sittings that the finder accepts. It starts from a guess as rough as
    the voter's, which saves rendering and searching everything around the face."""
    images = []
    for sitting in sittings:
        scan, truth, *_ = sitting.capture(population.head, person, rng, FACE_WINDOW_MM)
        surface = Surface(scan, 1.0)
        sighting = finder.follow(
            surface, truth.then(Pose(rotation(rng.normal(0, 0.05, 3)), rng.normal(0, 2.5, 3)))
        )
        if sighting is not None and sighting.aligned > GATE:
            face = finder.face(surface, sighting.pose, sighting.fitted)
            if face.quality.refusal() is None:
                images.append(face.heights)
    return images


@dataclass(frozen=True)
class TrainingFaces:
    """Makes `images`, the `people` that they show, and a flawless neutral image of each in `references`."""

    population: Population
    finder: Finder
    seed: int

    def __call__(self, chunk: int) -> Arrays:
        rng = stream(Purpose.ENCODER, self.seed, chunk)
        images, people, references = [], [], []
        for number in range(PEOPLE_PER_CHUNK):
            person = replace(self.population, variety=rng.uniform(0.8, 1.25)).draw(rng)
            third = Modeller.draw(rng) if rng.random() < 0.35 else any_scanner(rng)
            sensors = [any_scanner(rng), any_scanner(rng), third, any_camera(rng), any_camera(rng)]
            own = aligned_images(
                self.finder, self.population, person, [any_sitting(s, person, rng) for s in sensors], rng
            )
            images += own
            people += [chunk * PEOPLE_PER_CHUNK + number] * len(own)
            flawless = Surface(Scan(person.neutral, self.population.head.triangles), 1.0)
            pose = align(self.finder.shape, surroundings(flawless, IDENTITY), IDENTITY)[0]
            references.append(RANGE_GRID.render(face_points(flawless, pose)))
        return {
            "images": np.array(images, "f2"),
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
    purpose: Purpose = Purpose.CALIBRATION

    def __call__(self, chunk: int) -> Arrays:
        rng = stream(self.purpose, self.seed, chunk)
        cohort = self.population.cohort(rng, rng.uniform(0.35, 0.5))
        scanner, camera, eyes_closed = any_scanner(rng), any_camera(rng), rng.random() < 0.5
        images, people = [], []
        for number in range(self.people):
            person = cohort.draw(rng)
            sittings = [Sitting(scanner), *(any_sitting(sensor, person, rng) for sensor in (scanner, camera))]
            own = aligned_images(
                self.finder, cohort, person, [replace(s, eyes_closed=eyes_closed) for s in sittings], rng
            )
            images += own
            people += [number] * len(own)
        return {"images": np.array(images, "f2"), "people": np.array(people)}
