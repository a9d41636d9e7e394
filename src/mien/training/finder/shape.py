"""Learning the deformable range image that faces are aligned to."""

import numpy as np

from mien.face.frame import align, face_points, surroundings
from mien.face.surface import Surface
from mien.geometry.heights import Grid
from mien.geometry.pose import IDENTITY, Pose
from mien.geometry.registration import DeformableSurface
from mien.scan import Scan
from mien.synthesis.expressions import draw_expression, pose_face
from mien.synthesis.people import Population, size_of

_IDENTITY_MODES, _EXPRESSION_MODES = 19, 12  # With the mean, a whole number of SIMD lanes.
_LARGEST_CHANGE_MM = 8.0  # An open mouth is a hole, which no linear mode describes.
_NOISE_MM = 0.6  # Even where faces hardly vary, a sensor's reading is about this far off.
_FAR_MM = -95.0


def learn_shape(
    population: Population, grid: Grid, people: int, rng: np.random.Generator
) -> DeformableSurface:
    """Principal components of neutral faces, and how far faces with expressions stray from them.

    The faces are first brought to the mean size and aligned rigidly to their mean, so that no component
    mimics a change of pose or size.
    """
    head = population.head
    pairs = []
    for _ in range(people):
        person = population.draw(rng)
        expressive = pose_face(head, person, draw_expression(rng), rng.random() < 0.3, rng)
        scale = 1 / size_of(person, head)
        pairs.append(
            [Surface(Scan(points, head.triangles), scale) for points in (person.neutral, expressive)]
        )
    rough = _components(grid, pairs, [IDENTITY] * people)
    rigid = DeformableSurface(grid, rough.layers[..., :1].copy(), rough.spread_mm, resizable=False)
    return _components(
        grid, pairs, [align(rigid, surroundings(pair[0], IDENTITY), IDENTITY).pose for pair in pairs]
    )


def _components(grid: Grid, pairs: list[list[Surface]], poses: list[Pose]) -> DeformableSurface:
    people = len(pairs)
    images = [
        grid.render(face_points(s, pose, 1.0, grid.pitch_mm))
        for pair, pose in zip(pairs, poses, strict=True)
        for s in pair
    ]
    heights = np.stack(images).reshape(people, 2, -1)
    x, y = grid.centres()
    # An oval that leaves out the temples, the hairline and the jaw.
    inside = (np.hypot(x / 62, (y - 14) / 70) < 1).ravel()
    mean = np.nan_to_num(heights[:, 0], nan=_FAR_MM).mean(axis=0)
    neutral, expressive = np.nan_to_num(heights - mean).clip(-20, 20).transpose(1, 0, 2)
    change = (expressive - neutral).clip(-_LARGEST_CHANGE_MM, _LARGEST_CHANGE_MM)
    weights = inside / np.hypot((expressive - neutral).std(axis=0), _NOISE_MM)
    fitted, modes = np.zeros_like(neutral), []
    for offsets, count in ((neutral, _IDENTITY_MODES), (change, _EXPRESSION_MODES)):
        scores = np.linalg.svd(offsets * weights, full_matrices=False)[0][:, :count] * np.sqrt(people)
        modes += list(scores.T @ offsets / people)
        fitted += scores @ (scores.T @ offsets / people)
    misfit = np.sqrt(np.mean((expressive - fitted) ** 2, axis=0))
    spread_mm = np.where(inside, np.hypot(misfit, _NOISE_MM), np.inf)
    layers = np.column_stack([mean, *modes]).reshape(*x.shape, -1)
    return DeformableSurface(
        grid, layers.astype("f4", order="C"), spread_mm.reshape(x.shape).astype("f4"), resizable=True
    )
