"""Accuracy on generated people that no model was trained or calibrated on. Refusals count as errors.

    python benchmarks/accuracy.py FACEKIT [--model MODEL] [PART ...]

The people, sittings and seeds are fixed: a change here makes figures incomparable.
"""

import argparse
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import mien
from mien.evaluation.metrics import summarise
from mien.evaluation.pairs import Pairs
from mien.evaluation.tally import tally
from mien.geometry.pose import turned
from mien.parallel import in_processes
from mien.synthesis.meshes import join
from mien.synthesis.morphable import load_morphable
from mien.synthesis.people import Population
from mien.synthesis.scenery import non_face, room
from mien.synthesis.seeds import Purpose, stream
from mien.synthesis.sensors import DepthCamera, Scanner
from mien.synthesis.sittings import BUST_WINDOW_MM, ROOM_WINDOW_MM, Sitting, tumble

PEOPLE, PROBES = 466, 8
COHORTS, COHORT_PEOPLE = 20, 125
NON_FACES = 1000
THRESHOLD = 4.0


def noisy_camera(rng):
    """640x480, at 0.4 to 0.8 m, with 1 to 2 mm of noise."""
    camera = DepthCamera.draw(rng)
    return replace(camera, flaws=replace(camera.flaws, noise_mm=rng.uniform(1, 2)))


@dataclass(frozen=True)
class Studio:
    population: Population
    model: mien.Model

    def template(self, person, sitting, rng, window_mm=ROOM_WINDOW_MM):
        """The scan goes the whole way, from any orientation or with a room behind. A string is a refusal."""
        capture = sitting.capture(self.population.head, person, rng, window_mm)
        return self.embed((capture if isinstance(sitting.sensor, DepthCamera) else tumble(capture, rng)).scan)

    def embed(self, scan):
        try:
            return self.model.embed(scan)
        except mien.NoFaceError as refusal:
            return refusal.kind.value

    def person(self, number):
        rng, head = stream(Purpose.BENCHMARK, 0, number), self.population.head
        person = self.population.draw(rng)
        cheeks = head.near((32, 0, -35), (8, 8, 20))
        return {
            "nose height": person.neutral[head.nose_tip, 2]
            - np.average(person.neutral[:, 2], weights=cheeks),
            "face size": person.neutral[head.anchors].var(axis=0).sum(),
            "enrolled": self.template(person, Sitting(Scanner.draw(rng)), rng),
            **{
                kind: [
                    self.template(person, Sitting.draw(draw(rng), person, rng), rng) for _ in range(PROBES)
                ]
                for kind, draw in (("scanner", Scanner.draw), ("camera", noisy_camera))
            },
        }

    def cohort(self, number):
        rng = stream(Purpose.BENCHMARK, 1, number)
        cohort = self.population.cohort(rng, rng.uniform(0.35, 0.5))
        scanner, camera, eyes_closed, people = Scanner.draw(rng), noisy_camera(rng), number % 2 == 0, []
        for _ in range(COHORT_PEOPLE):
            person = cohort.draw(rng)
            sittings = {
                "enrolled": Sitting(scanner),
                "scanner": Sitting.draw(scanner, person, rng),
                "camera": Sitting.draw(camera, person, rng),
            }
            people.append(
                {
                    kind: self.template(person, replace(s, eyes_closed=eyes_closed), rng, BUST_WINDOW_MM)
                    for kind, s in sittings.items()
                }
            )
        return people

    def non_face(self, number):
        rng = stream(Purpose.BENCHMARK, 2, number)
        thing = non_face(rng).placed(turned(*rng.normal(0, 15, 3)), (0, 0, 0))
        if number % 2:
            return self.embed(tumble(Scanner.draw(rng).capture(thing, rng, BUST_WINDOW_MM), rng).scan)
        return self.embed(DepthCamera.draw(rng).capture(join([thing, room(rng)]), rng, ROOM_WINDOW_MM).scan)


def measure(model, references, probes):
    def labelled(items):
        return [(str(number), None if isinstance(template, str) else template) for number, template in items]

    counted = tally(Pairs.of(model, labelled(enumerate(references)), labelled(probes)), THRESHOLD)
    return counted, summarise(counted, THRESHOLD)


def refusals(templates):
    return dict(Counter(template for template in templates if isinstance(template, str)))


def identification(studio):
    people = list(in_processes(studio.person, range(PEOPLE)))
    enrolled = [person["enrolled"] for person in people]
    print(f"enrolment scans refused: {refusals(enrolled)}")
    for kind in ("scanner", "camera"):
        probes = [(number, probe) for number, person in enumerate(people) for probe in person[kind]]
        counted, figures = measure(studio.model, enrolled, probes)
        print(
            f"{kind}: {figures['at_default']['false_matches']} false matches in "
            f"{figures['impostor_pairs']:,}, rank-1 {figures['rank1']:.2%}, TAR at 0.1% FMR "
            f"{figures['at_fmr']['0.001']['tar']:.2%}, "
            f"FRR at the default {figures['at_default']['frr']:.2%}, FNIR at the default "
            f"{figures['search']['fnir']:.2%}, "
            f"refused {refusals(probe for _, probe in probes)} of {len(probes)}"
        )
        missed = (counted.best_mate < THRESHOLD).reshape(PEOPLE, PROBES)
        for trait in ("nose height", "face size"):
            fifths = np.array_split(np.argsort([person[trait] for person in people]), 5)
            print(
                f"  refused or missed, by rising {trait}: "
                f"{', '.join(f'{missed[fifth].mean():.1%}' for fifth in fifths)}"
            )


def cohorts(studio):
    groups = list(in_processes(studio.cohort, range(COHORTS)))
    for kind in ("scanner", "camera"):
        each = [
            measure(studio.model, [p["enrolled"] for p in group], [*enumerate(p[kind] for p in group)])[1]
            for group in groups
        ]
        false_matches, pairs = (
            sum(f["at_default"]["false_matches"] for f in each),
            sum(f["impostor_pairs"] for f in each),
        )
        frr = np.mean([f["at_default"]["frr"] for f in each])
        print(
            f"cohorts, {kind}: {false_matches} false matches in {pairs:,} pairs "
            f"({false_matches / pairs:.1e}), FRR {frr:.2%}"
        )


def non_faces(studio):
    refused = refusals(in_processes(studio.non_face, range(NON_FACES)))
    print(f"non-faces: {NON_FACES - sum(refused.values())} of {NON_FACES} accepted; refused as {refused}")


PARTS = {"identification": identification, "cohorts": cohorts, "non-faces": non_faces}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("facekit", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--model")
    arguments = parser.parse_intermixed_args()
    studio = Studio(Population(load_morphable(arguments.facekit)), mien.load_model(arguments.model))
    for part in arguments.parts or PARTS:
        PARTS[part](studio)
