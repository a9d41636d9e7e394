"""Random streams that keep training, calibration and test people apart, whatever the seeds."""

from enum import IntEnum

import numpy as np


class Purpose(IntEnum):
    SYNTH = 0
    SHAPE = 1
    VOTER = 2
    REFINER = 3
    GATE = 4
    ENCODER = 5
    CALIBRATION = 6
    EXAMPLES = 7
    BENCHMARK = 8


def stream(purpose: Purpose, seed: int, *path: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, *path)))
