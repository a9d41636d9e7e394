"""Photos of generated people: their colouring, a light, and a camera."""

import numpy as np

from mien.arrays import Floats, Ints
from mien.formats.photos import placed
from mien.geometry.pose import Pose
from mien.geometry.raster import paint
from mien.scan import Intrinsics, Photo
from mien.synthesis.meshes import Mesh
from mien.synthesis.morphable import MorphableHead
from mien.synthesis.noise import ramp, smooth_noise
from mien.synthesis.people import Person
from mien.synthesis.sensors import FRONT, Capture, Staged

# Each pair is the two ends of a range of sRGB colours.
_SKIN = np.array([[0.93, 0.76, 0.67], [0.36, 0.23, 0.17]])
_HAIR = np.array([[0.07, 0.06, 0.05], [0.62, 0.48, 0.3]])
_IRIS = np.array([[0.16, 0.09, 0.05], [0.35, 0.47, 0.55]])
_GAMMA = 2.2
_PORTRAIT = Intrinsics(400, 400, 900.0, 900.0, 199.5, 199.5)  # A pixel a millimetre.


def photograph(
    head: MorphableHead,
    person: Person,
    staged: Staged,
    stand: Pose,
    camera: Intrinsics,
    rng: np.random.Generator,
) -> Ints:
    """An 8-bit RGB photo from `stand`. `rng` decides the light and the clothes, and `person` the rest."""
    mesh = staged.mesh
    colours = np.tile(rng.uniform(0.1, 0.7) + rng.uniform(-0.1, 0.1, 3), (len(mesh.points), 1))
    colours[: len(head.mean)] = _colouring(head, person, staged.hair_mm)
    points = stand.to_local(mesh.points).astype(np.float32)
    light = np.array([rng.normal(0, 0.45), rng.normal(-0.3, 0.25), -1])
    lit = np.maximum(_normals(Mesh(points, mesh.triangles)) @ (light / np.linalg.norm(light)), 0)
    ambient, exposure = rng.uniform(0.2, 0.6), rng.uniform(0.7, 1.25) * rng.normal(1, 0.06, 3)
    linear = colours.clip(0, 1) ** _GAMMA * (ambient + (1 - ambient) * lit)[:, None] * exposure
    image = paint(points, mesh.triangles, linear ** (1 / _GAMMA), camera, background=rng.uniform(0.3, 0.9))
    image += rng.uniform(0.002, 0.015) * rng.standard_normal(image.shape, np.float32)
    return (255 * image).round().clip(0, 255).astype(np.uint8)


def frontal_photo(head: MorphableHead, person: Person, capture: Capture, rng: np.random.Generator) -> Photo:
    """A scanner's photo of the head and shoulders, registered to its scan's points."""
    assert capture.staged is not None
    picture = photograph(head, person, capture.staged, FRONT, _PORTRAIT, rng)
    return placed(picture, places_on(_PORTRAIT, FRONT, capture.scan.points))


def places_on(camera: Intrinsics, stand: Pose, points: Floats) -> Floats:
    """(N, 2): where the points fall on a photo, from 0 to 1, rightward and downward."""
    local = stand.to_local(points)
    pixels = local[:, :2] / local[:, 2:] * (camera.fx, camera.fy) + (camera.cx, camera.cy)
    return (pixels + 0.5) / (camera.width, camera.height)


def _colouring(head: MorphableHead, person: Person, hair_mm: Floats) -> Floats:
    """(V, 3): skin with its blotches, lips, brows, hair, eyes and teeth."""
    rng = np.random.default_rng([person.habits, len(head.mean)])
    skin, hair, iris = (ends[0] + rng.random() ** 1.5 * (ends[1] - ends[0]) for ends in (_SKIN, _HAIR, _IRIS))
    blotches = sum(
        share * smooth_noise(rng, head.around_mm, head.y, mm) for mm, share in ((30, 0.03), (6, 0.02))
    )
    colours = skin * (1 + np.asarray(blotches))[:, None]

    def tint(colour: Floats, weights: Floats) -> None:
        colours[:] += weights.clip(0, 1)[:, None] * (colour - colours)

    lips = head.near((0, -34, -14), (rng.uniform(19, 25), rng.uniform(6, 9), 22))
    tint(skin * (0.92, *[rng.uniform(0.55, 0.8)] * 2), ramp(lips, 0.25, 0.6))
    across = abs(head.x) - rng.uniform(30, 35)
    above = head.y - (rng.uniform(47, 53) - across**2 / rng.uniform(60, 200))
    brows = np.exp(-((across / rng.uniform(17, 24)) ** 4) - (above / rng.uniform(2.5, 5.5)) ** 2)
    tint(0.7 * hair, rng.uniform(0.6, 1.3) * brows * (head.z > -70))
    tint(hair, ramp(hair_mm, 0.3, 2))
    colours[~head.skin] = (0.35, 0.13, 0.13)
    colours[head.teeth] = (0.85, 0.82, 0.72)
    for eye in head.eyeballs:
        off_axis = np.linalg.norm(head.mean[eye, :2] - head.mean[eye, :2].mean(axis=0), axis=1)[:, None]
        colours[eye] = np.where(off_axis < 2.2, 0.03, np.where(off_axis < 6, iris, 0.85))
    return colours


def _normals(mesh: Mesh) -> Floats:
    """(V, 3) unit normals that face a camera at the origin."""
    a, b, c = mesh.points[mesh.triangles.T]
    crossed, corners = np.cross(b - a, c - a).repeat(3, axis=0), mesh.triangles.ravel()
    normals = np.column_stack([np.bincount(corners, part, len(mesh.points)) for part in crossed.T])
    away = np.einsum("vk,vk->v", normals, mesh.points) > 0
    return normals * (np.where(away, -1, 1) / (np.linalg.norm(normals, axis=1) + 1e-12))[:, None]
