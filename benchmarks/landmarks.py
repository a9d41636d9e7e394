"""How far landmarks are from the true ones, on generated people that they were not learned from.

python benchmarks/landmarks.py FACEKIT [PEOPLE]
"""

import sys

import numpy as np
from common import People

import mien
from mien.face.landmarks import NAMES
from mien.synthesis.seeds import Purpose, stream
from mien.synthesis.sensors import DepthCamera
from mien.training.landmarks import sitter

if __name__ == "__main__":
    population, count = People.load(sys.argv[1]).population, int([*sys.argv, 400][2])
    errors = {"scanner": [], "depth camera": []}
    for number in range(count):
        if found := sitter(population, stream(Purpose.BENCHMARK, 68, number)):
            points = np.array(list(mien.landmarks(found.face).points.values()))
            sensor = "depth camera" if isinstance(found.sitting.sensor, DepthCamera) else "scanner"
            errors[sensor].append(np.linalg.norm(points - found.truth, axis=1))
    print(f"refused: {count - sum(map(len, errors.values()))} of {count}")
    for sensor, own in errors.items():
        print(
            f"{sensor}, {len(own)} scans: mean {np.mean(own):.2f} mm, 95% within {np.quantile(own, 0.95):.1f}"
        )
        print("  " + ", ".join(f"{n} {mm:.1f}" for n, mm in zip(NAMES, np.mean(own, axis=0), strict=True)))
