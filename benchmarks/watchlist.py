"""How often a search names a stranger, or misses an enrolled person, as the gallery grows.

    python benchmarks/watchlist.py FACEKIT

Generated people, enrolled from one neutral scanner scan. A refused probe counts as a miss.
"""

import sys
from dataclasses import dataclass

from accuracy import noisy_camera
from common import People

import mien
from mien.evaluation.metrics import summarise
from mien.evaluation.pairs import Pairs
from mien.evaluation.tally import tally
from mien.parallel import in_processes
from mien.synthesis.sensors import Scanner
from mien.synthesis.sittings import FACE_WINDOW_MM

SIZES, MATED, STRANGERS = (100, 1000, 10_000), 1000, 3000
SENSORS = {"scanner": Scanner.draw, "camera": noisy_camera}


@dataclass(frozen=True)
class Embedder:
    people: People

    def __call__(self, job):
        number, take, sensor = job
        try:
            return str(number), mien.load_model().embed(
                self.people.capture(number, take, SENSORS[sensor], FACE_WINDOW_MM).scan
            )
        except mien.NoFaceError:
            return str(number), None


if __name__ == "__main__":
    embed, largest = Embedder(People.load(sys.argv[1])), max(SIZES)
    enrolled = list(in_processes(embed, [(number, 0, "scanner") for number in range(largest)]))
    for sensor in SENSORS:
        probes = list(
            in_processes(
                embed, [(n, 1, sensor) for n in (*range(MATED), *range(largest, largest + STRANGERS))]
            )
        )
        for size in SIZES:
            pairs = Pairs.of(mien.load_model(), enrolled[:size], probes[: min(size, MATED)] + probes[MATED:])
            found = summarise(tally(pairs, 4.0), 4.0)["search"]
            print(
                f"{sensor}, {size:,} people: threshold {found['threshold']:.0f}, "
                f"{round(found['fpir'] * STRANGERS)} of {STRANGERS:,} strangers named, FNIR "
                f"{found['fnir']:.1%} of {found['mated']:,}",
                flush=True,
            )
