"""Generated visits to a door with a simulated RealSense D435, among people enrolled through the guided path.

    python benchmarks/door.py FACEKIT [--share 0.1] [PART ...]

Frames show only the head, except where they are timed. A visit that is never decided counts as an error.
"""

import argparse
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from common import People, median_s, report

import mien
from mien.door.hints import Hint
from mien.geometry.pose import turned
from mien.parallel import in_processes
from mien.scan import FRAME_S
from mien.synthesis.dressing import hand
from mien.synthesis.morphable import load_morphable
from mien.synthesis.people import Population
from mien.synthesis.seeds import Purpose, stream
from mien.synthesis.visits import Script, StereoCamera, between, enrolment, film

PEOPLE, STRANGERS, COPIES = 300, 3000, 1000
REACTION_S = 0.5
opened = cache(mien.Gallery)


def scans(frames):
    return (mien.Scan.from_depth(depth.astype("u2"), camera) for depth, camera in frames)


@dataclass(frozen=True)
class Site:
    population: Population
    gallery: str

    def frames(self, number, script, take, whole=False):
        person = self.population.draw(stream(Purpose.BENCHMARK, 5, number))
        return film(self.population.head, person, script, stream(Purpose.BENCHMARK, 5, number, take), whole)

    def views(self, number):
        guide = mien.Guide(mien.load_model())
        for frame in scans(self.frames(number, enrolment(), 0)):
            if guide.see(frame).hint is None:
                break
        try:
            return guide.faces()
        except mien.NoFaceError as refusal:
            return refusal.kind.value

    def visit(self, frames, liveness, on_status=lambda status, now_s: None):
        """The first verdict and its time."""
        door = mien.Door(opened(self.gallery), liveness=liveness)
        for number, frame in enumerate(scans(frames), 1):
            status = door.see(frame)
            on_status(status, number * FRAME_S)
            if status.decided:
                return status, number * FRAME_S
        return mien.Status("undecided"), np.inf

    def cooperative(self, case):
        number, distance_mm = case
        status, seconds = self.visit(self.frames(number, Script(1.5, distance_mm), 1), False)
        return outcome(status, number), seconds

    def stranger(self, number):
        """One in fifty stays for 30 s, and every verdict of that time counts."""
        rng = np.random.default_rng(number)
        script = Script(30, rng.uniform(500, 1100), mouth=between(1, 1.5))
        frames = self.frames(PEOPLE + number, script, 1)
        if number % 50:
            return str(self.visit(frames, False)[0].state)
        door = mien.Door(opened(self.gallery), liveness=False)
        verdicts = [status for status in map(door.see, scans(frames)) if status.decided]
        return "match" if any(verdicts) else f"30 s, {len(verdicts)} verdict(s)"

    def living(self, case):
        """They open their mouth half a second after they are asked to."""
        (number, distance_mm), asked = case, [np.inf]

        def on_status(status, now_s):
            asked[0] = min(asked[0], now_s if status.hint is Hint.MOUTH else np.inf)

        script = Script(3, distance_mm, mouth=lambda now_s: between(asked[0] + REACTION_S, 1e9)(now_s))
        status, seconds = self.visit(self.frames(number, script, 2), True, on_status)
        return outcome(status, number), seconds

    def copy(self, number):
        """A rigid copy of an enrolled face: still, turning, behind a moving hand, frozen, or swapped for a
        stranger."""
        rng, kind = (
            np.random.default_rng(number),
            ("still", "turning", "hand", "frozen", "swapped")[number % 5],
        )
        script, owner = Script(6, rng.uniform(450, 900), rigid=True), number // 5 % PEOPLE
        if kind == "turning":
            reach_deg, rate = rng.uniform(15, 40), rng.uniform(1, 4)
            script = replace(script, turn_deg=lambda now_s: reach_deg * np.sin(rate * now_s))
        if kind == "hand":
            angle_deg, rate, gap_mm = rng.uniform(-90, 90), rng.uniform(1, 5), rng.uniform(-8, 25)
            axes, fingers = turned(roll_deg=angle_deg).T, hand(rng)
            script = replace(
                script,
                held=lambda s: fingers.placed(
                    axes, (0, -38, gap_mm) - 50 * np.cos(rate * s) * axes[1] - 15 * axes[1]
                ),
            )
        frames = self.frames(owner, script, 3 + number)
        if kind == "frozen":
            frames = [next(frames)] * 180
        if kind == "swapped":
            talker = Script(3, script.distance_mm, mouth=between(rng.choice([-1, 0.3]), 1.5))
            frames = (
                frame
                for part in (
                    zip(range(rng.integers(15, 60)), frames, strict=False),
                    enumerate(self.frames(PEOPLE + number, talker, 3 + number)),
                )
                for _, frame in part
            )
        door = mien.Door(opened(self.gallery))
        for status in map(door.see, scans(frames)):
            if status or (status.decided and kind != "swapped"):
                return kind, str(status.state)
        return kind, str(last.state if (last := door.finish()) is not None else "no match")


def outcome(status, number):
    return "named" if status.subject == str(number) else "WRONG NAME" if status.subject else str(status.state)


def by_distance(job, label, distances, people):
    for distance_mm in distances:
        outcomes, seconds = zip(
            *in_processes(job, [(number, distance_mm) for number in range(people)]), strict=True
        )
        share = outcomes.count("named") / people
        print(
            f"{label} at {distance_mm} mm: {share:.1%}, median {np.median(seconds):.2f} s,",
            f"{dict(Counter(outcomes))}",
            flush=True,
        )


def speed(site):
    """From 848x480 arrays to statuses, on one core, beside the published mesh pipeline's time for a scan."""
    from baseline import Baseline

    room, baseline, cloud = StereoCamera(), Baseline(), People(site.population).cloud(0, 50_000)
    wall = np.full((480, 848), room.wall_mm, "f4")
    cases = {
        "an empty room": [
            (room.depth(wall, 0 * wall, np.random.default_rng(n)), room.intrinsics) for n in range(60)
        ]
    }
    for distance_mm in (450, 600, 900):
        cases[f"a stranger at {distance_mm} mm"] = list(
            site.frames(PEOPLE, Script(2.4, distance_mm), 1, whole=True)
        )
        cases[f"a copy at {distance_mm} mm"] = list(
            site.frames(0, Script(3, distance_mm, rigid=True), 1, whole=True)
        )
    for label, frames in cases.items():
        frames = [(depth.astype("u2"), camera) for depth, camera in frames]

        def visit(frames=frames):
            door = mien.Door(opened(site.gallery))
            for depth, camera in frames:
                door.see(mien.Scan.from_depth(depth, camera))

        ours = median_s(visit) / len(frames)
        report(f"{label}, a mean frame", ours, median_s(lambda: baseline.identify(cloud), 30), "baseline")
        time.sleep(0.3)  # Torch's threads spin for a while after a call.


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("facekit", type=Path)
    parser.add_argument("parts", nargs="*", help="named, living, strangers, copies, speed")
    parser.add_argument("--share", type=float, default=1.0, help="Make only this share of the visits.")
    parser.add_argument("--gallery", help="Keep the enrolled people here, for further runs.")
    arguments = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Population(load_morphable(arguments.facekit)), arguments.gallery or f"{folder}/door.db")
        if not len(gallery := opened(site.gallery)):
            for number, views in enumerate(in_processes(site.views, range(PEOPLE))):
                try:
                    print(f"{number} was refused: {views}") if isinstance(views, str) else gallery.enroll(
                        str(number), views
                    )
                except mien.GalleryError as error:
                    print(error)
        print(f"{len(gallery)} of {PEOPLE} people enrolled", flush=True)
        people, strangers, copies = (round(arguments.share * count) for count in (PEOPLE, STRANGERS, COPIES))
        parts = {
            "named": lambda: by_distance(site.cooperative, "named within 1.5 s", (600, 900, 1100), people),
            "living": lambda: by_distance(site.living, "let in within 3 s", (600, 900), people),
            "strangers": lambda: print(
                "strangers:", dict(Counter(in_processes(site.stranger, range(strangers))))
            ),
            "copies": lambda: print(
                "copies:", sorted(Counter(in_processes(site.copy, range(copies))).items())
            ),
            "speed": lambda: speed(site),
        }
        for part in arguments.parts or parts:
            parts[part]()


if __name__ == "__main__":
    main()
