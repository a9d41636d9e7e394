"""Learning the components that restore a relief: python -m mien.training.reliefs FACEKIT"""

import sys
from pathlib import Path

import numpy as np

from mien.arrays import Floats
from mien.data import RELIEF_COMPONENTS
from mien.model.inputs.restoring import GRID, Components, coarse, first_guess, oval
from mien.model.model import load_model
from mien.parallel import in_processes
from mien.synthesis.morphable import load_morphable
from mien.synthesis.people import Population
from mien.training.faces import ScannedFaces

_CHUNKS = 60
_COMPONENTS = 128
_LEAST_ERROR_MM = 0.1
_WEAK = 8.0  # A component with this variance, in usual errors squared, is shrunk to half.


def learn(heights: Floats, fitted: Floats) -> Components:
    """From (N, V) faces with all their hair and expressions. The second pass sees them restored by the
    first."""
    first = _components(first_guess(heights, fitted))
    return _components(first.mean + first.restore(heights, fitted))


def _components(faces: Floats) -> Components:
    inside, mean = oval(GRID).ravel(), faces.mean(axis=0)
    offsets = (faces - mean) * inside
    axes = _principal(offsets)[1]
    errors_mm = 1.5 * np.median(abs(offsets - offsets @ axes @ axes.T), axis=0) + _LEAST_ERROR_MM
    variances, axes = _principal(offsets / errors_mm)
    return Components(
        mean, np.where(inside, errors_mm, np.inf), axes * np.sqrt(variances / (variances + _WEAK))
    )


def _principal(offsets: Floats) -> tuple[Floats, Floats]:
    variances, axes = np.linalg.eigh(offsets.T @ offsets / len(offsets))
    return variances[-_COMPONENTS:], axes[:, -_COMPONENTS:]


if __name__ == "__main__":
    finder = load_model().finder
    make = ScannedFaces(Population(load_morphable(Path(sys.argv[1]))), finder, seed=0)
    chunks = list(in_processes(make, range(_CHUNKS)))
    images = (np.concatenate([chunk[name] for chunk in chunks]).astype("f4") for name in ("images", "fitted"))
    learned = learn(*(coarse(finder.shape.grid, own) for own in images))
    arrays = {**vars(learned), "axes": learned.axes.astype("f2")}
    np.savez_compressed(RELIEF_COMPONENTS, **arrays)
