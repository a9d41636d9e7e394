"""Learn the packaged landmark weights from generated people.

python -m mien.training.landmarks FACEKIT
"""

import copy
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mien.arrays import Floats
from mien.errors import NoFaceError
from mien.face.face import Face
from mien.face.landmarks import GRID, PATCH_STEPS_MM, WEIGHTS, Cascade, filled, local_features, whole_features
from mien.model.model import load_model
from mien.parallel import in_threads
from mien.progress import track
from mien.synthesis.expressions import pose_face
from mien.synthesis.morphable import load_morphable
from mien.synthesis.people import Population
from mien.synthesis.seeds import Purpose, stream
from mien.synthesis.sensors import DepthCamera, Scanner
from mien.synthesis.sittings import FACE_WINDOW_MM, Sitting

# The vertices that ICT-FaceKit's authors give for points 37, 40, 43, 46, 28, 31, 32, 36, 49, 55 and 9 of the
# 68 Multi-PIE landmarks, in the order of `mien.face.landmarks.NAMES`.
VERTICES = [1507, 1528, 3742, 3721, 978, 4857, 1140, 3360, 5708, 6213, 966]
_MIRRORED = [3, 2, 1, 0, 4, 5, 7, 6, 9, 8, 10]  # Each landmark's counterpart.
_PEOPLE, _SEED = 3000, 68
_WHOLE_RIDGE, _LOCAL_RIDGE = 0.5, 0.1  # In mm² for each example, as if every feature had that much noise.
_JITTER_MM = 1.0  # Later stages learn from starts that are further off than the first stage's own examples.


@dataclass(frozen=True)
class Sitter:
    """A located face, and its (L, 3) true landmarks in the scan's coordinates."""

    face: Face
    truth: Floats
    sitting: Sitting


def sitter(population: Population, rng: np.random.Generator) -> Sitter | None:
    """A new person at an everyday sitting before a scanner or a depth camera. None if the scan is refused."""
    person, head = population.draw(rng), population.head
    sensor = DepthCamera.draw(rng) if rng.random() < 0.35 else Scanner.draw(rng)
    sitting = replace(Sitting.draw(sensor, person, rng), size=1.0)
    # A capture begins by posing the face, so a copy of its generator gives the skin under any hair.
    skin = pose_face(head, person, sitting.expression, sitting.eyes_closed, copy.deepcopy(rng))
    capture = sitting.capture(head, person, rng, FACE_WINDOW_MM + 40)
    try:
        return Sitter(load_model().locate(capture.scan), capture.pose.to_world(skin[VERTICES]), sitting)
    except NoFaceError:
        return None


def examples(population: Population, people: int) -> tuple[Floats, Floats]:
    """Range images on `GRID`, and their (L, 3) canonical landmarks."""

    def example(number: int) -> tuple[Floats, Floats] | None:
        found = sitter(population, stream(Purpose.SHAPE, _SEED, number))
        return None if found is None else (found.face.range_image(GRID), found.face.canonical(found.truth))

    made = [pair for pair in track(in_threads(example, range(people)), "sittings", people) if pair]
    return np.array([heights for heights, _ in made]), np.array([truth for _, truth in made])


def learn(heights: Floats, truths: Floats) -> Cascade:
    """Fit each stage by ridge regression to what the stages before it leave, on faces and their mirrors."""
    heights = np.concatenate([heights, heights[..., ::-1]])
    truths = np.concatenate([truths, truths[:, _MIRRORED] * (-1, 1, 1)])
    seen = np.isfinite(heights)
    # Where hardly any face reaches, the mean falls away behind the face.
    mean = ((np.nansum(heights, axis=0) - 80) / (seen.sum(axis=0) + 1)).astype(np.float32)
    images = [filled(image, mean) for image in heights]
    features = np.array([whole_features(image, mean) for image in images])
    whole = _ridge(features, truths.reshape(len(truths), -1), _WHOLE_RIDGE)
    places, local = (features @ whole).reshape(truths.shape), []
    places += np.random.default_rng(_SEED).normal(0, _JITTER_MM, places.shape)
    for step_mm in PATCH_STEPS_MM:
        around = np.stack(
            [local_features(*each, step_mm) for each in zip(images, places, strict=True)], axis=1
        )
        misses = (truths - places).swapaxes(0, 1)
        local.append(np.array([_ridge(*each, _LOCAL_RIDGE) for each in zip(around, misses, strict=True)]))
        places += np.einsum("lnp,lpk->nlk", around, local[-1])
    return Cascade(mean, whole, np.array(local))


def _ridge(features: Floats, targets: Floats, penalty: float) -> Floats:
    """The last feature is the constant, which is not penalised."""
    penalties = np.append(np.full(features.shape[1] - 1, penalty * len(features)), 0)
    return np.linalg.solve(features.T @ features + np.diag(penalties), features.T @ targets)


if __name__ == "__main__":
    cascade = learn(*examples(Population(load_morphable(Path(sys.argv[1]))), _PEOPLE))
    np.savez_compressed(WEIGHTS, **{name: array.astype(np.float32) for name, array in vars(cascade).items()})
