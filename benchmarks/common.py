"""What the benchmarks share: timing, and generated people that nothing was tuned on."""

import contextlib
import itertools
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import mien
from mien.parallel import in_processes
from mien.synthesis.morphable import load_morphable
from mien.synthesis.people import Population
from mien.synthesis.seeds import Purpose, stream
from mien.synthesis.sensors import Scanner
from mien.synthesis.sittings import BUST_WINDOW_MM, FACE_WINDOW_MM, Sitting, tumble

MIEN = str(Path(sys.executable).with_name("mien"))


def seconds(job, inputs):
    """The time of `job` on each input, after one call to warm up."""
    job(inputs[0])
    times = []
    for each in inputs:
        started = time.perf_counter()
        job(each)
        times.append(time.perf_counter() - started)
    return np.array(times)


def median_s(job, repeats=5):
    return float(np.median(seconds(lambda _: job(), range(repeats))))


def command_s(*command, repeats=5):
    return median_s(lambda: subprocess.run(command, check=True, capture_output=True), repeats)


def report(label, ours_s, theirs_s, theirs):
    print(
        f"{label}: {1000 * ours_s:.1f} ms; {theirs}: {1000 * theirs_s:.1f} ms; {theirs_s / ours_s:.2f}x",
        flush=True,
    )


def side_by_side(label, job, inputs, baseline, clouds):
    """Rounds alternate, so that both meet the same machine. Torch's threads spin for a while after a call."""
    ours, theirs = [], []
    for _ in range(3):
        theirs.append(seconds(baseline.identify, clouds[: len(inputs)]))
        time.sleep(0.3)
        ours.append(seconds(job, inputs))
    for name, quantile in (("median", 0.5), ("99th percentile", 0.99)):
        report(f"{label}, {name}", np.quantile(ours, quantile), np.quantile(theirs, quantile), "baseline")


@dataclass(frozen=True)
class People:
    population: Population

    @classmethod
    def load(cls, facekit):
        return cls(Population(load_morphable(Path(facekit))))

    def capture(self, number, take, sensor_of, window_mm):
        """Take 0 is neutral and frontal."""
        person, rng = (
            self.population.draw(stream(Purpose.BENCHMARK, 3, number)),
            stream(Purpose.BENCHMARK, 3, number, take),
        )
        sitting = Sitting.draw(sensor_of(rng), person, rng) if take else Sitting(sensor_of(rng))
        return sitting.capture(self.population.head, person, rng, window_mm)

    def cloud(self, number, count, take=1):
        """Exactly `count` float64 points of a head and shoulders, shuffled, in a random pose."""

        def scanner(rng):
            drawn, pitch_mm = Scanner.draw(rng), 200 / np.sqrt(count)
            return replace(drawn, meshed=False, pitch_mm=pitch_mm, flaws=replace(drawn.flaws, blur_px=0.5))

        rng = np.random.default_rng(number)
        points = tumble(self.capture(number, take, scanner, BUST_WINDOW_MM), rng).scan.points
        return points[rng.choice(len(points), count, replace=len(points) < count)].astype(float)

    def enrolment(self, number):
        """The first of the person's scans that is usable. About one in a thousand is not."""
        for take in itertools.count():
            with contextlib.suppress(mien.NoFaceError):
                return mien.load_model().locate(self.capture(number, take, Scanner.draw, FACE_WINDOW_MM).scan)

    def enroll(self, gallery, count):
        for number, face in enumerate(in_processes(self.enrolment, range(count))):
            gallery.enroll(f"person{number}", face, allow_duplicate=True)
