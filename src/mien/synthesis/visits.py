"""Visits: a person before a stereo camera for some seconds, with a head that sways and a face that moves."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from mien.arrays import Floats
from mien.geometry.pose import turned
from mien.geometry.raster import rasterise
from mien.scan import FRAME_S, Intrinsics
from mien.synthesis import dressing
from mien.synthesis.expressions import pose_face
from mien.synthesis.meshes import Mesh, join
from mien.synthesis.morphable import MorphableHead
from mien.synthesis.noise import ramp, smooth_noise
from mien.synthesis.people import Person
from mien.synthesis.sensors import lean_of

D435 = Intrinsics(848, 480, 425.0, 425.0, 423.5, 239.5)
_NECK = np.array([0.0, -10.0, -60.0], np.float32)
_STEEPEST = np.tan(np.radians(78))
_SUBPIXELS = 32


@dataclass(frozen=True)
class StereoCamera:
    """Its noise is `disparity_px`, in bumps `grain_px` wide. A share `fixed` of that, as a standard
    deviation, belongs to the pixel and stays put. It sees a wall at `wall_mm`."""

    intrinsics: Intrinsics = D435
    baseline_mm: float = 50.0
    disparity_px: float = 0.1
    grain_px: float = 2.0
    fixed: float = 0.3
    wall_mm: float = 2500.0

    def depth(self, true_mm: Floats, pattern: Floats, rng: np.random.Generator) -> Floats:
        """What it reads of true depths, given its fixed `pattern` at those pixels. 0 is no reading."""
        product = np.float32(self.intrinsics.fx * self.baseline_mm)
        noise = self.fixed * pattern + (1 - self.fixed**2) ** 0.5 * self.noise(true_mm.shape, rng)
        disparity = np.rint((product / true_mm + self.disparity_px * noise) * _SUBPIXELS) / _SUBPIXELS
        return np.where(lean_of(true_mm, self.intrinsics.fx) < _STEEPEST, np.rint(product / disparity), 0)

    def noise(self, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        """A field of unit variance."""
        rows, columns = np.indices(shape, np.float32).reshape(2, -1)
        bumps = smooth_noise(rng, columns, rows, self.grain_px).reshape(shape)
        return 0.88 * bumps + 0.47 * rng.standard_normal(shape, np.float32)


def _nothing(_: float) -> float:
    return 0.0


@dataclass(frozen=True)
class Script:
    """What a visitor does. Each function takes the time in seconds: `turn_deg` is to their left, and `mouth`
    and `smile` run from 0 to 1. `held` gives what they hold before their face, in its frame. A `rigid`
    visitor is a copy of a face, in which nothing moves."""

    seconds: float
    distance_mm: float = 600.0
    aside_mm: float = 0.0
    turn_deg: Callable[[float], float] = _nothing
    mouth: Callable[[float], float] = _nothing
    smile: Callable[[float], float] = _nothing
    held: Callable[[float], Mesh] | None = None
    rigid: bool = False
    window_mm: float = (
        330.0  # About the head. Only this much of a frame is drawn afresh, and the rest is a wall.
    )
    camera: StereoCamera = field(default_factory=StereoCamera)


def between(start_s: float, end_s: float, rise_s: float = 0.3) -> Callable[[float], float]:
    """A movement that rises to 1 from `start_s`, and falls back from `end_s`."""
    return lambda now_s: float(ramp(np.array([now_s - start_s, end_s + rise_s - now_s]), 0, rise_s).min())


def enrolment(distance_mm: float = 550.0, each_s: float = 1.0) -> Script:
    """Looking at the camera, and then a little to the left and to the right."""
    left, right = between(each_s, 2 * each_s), between(2 * each_s, np.inf)
    return Script(3 * each_s + 0.3, distance_mm, turn_deg=lambda now_s: 22 * (left(now_s) - right(now_s)))


def any_visit(rng: np.random.Generator) -> Script:
    """Two and a half seconds from 0.5 to 1.1 m, with a word, a smile or an open mouth after the first."""
    script, movement = Script(2.5, rng.uniform(500, 1100), rng.normal(0, 60)), between(1.0, 2.1)
    kind = rng.integers(3)
    if kind == 0:
        return replace(script, smile=movement)
    return replace(
        script, mouth=movement if kind == 1 else lambda now_s: movement(now_s) * 0.6 * abs(np.sin(5 * now_s))
    )


def film(
    head: MorphableHead, person: Person, script: Script, rng: np.random.Generator, whole: bool = True
) -> Iterator[tuple[Floats, Intrinsics]]:
    """A visit's depth frames in millimetres, 30 a second. Unless they are `whole`, they show only the
    head."""
    # The same random numbers for each, so that they differ by the expression alone.
    seed = int(rng.integers(1 << 32))
    rest, opened, smiling = (
        pose_face(head, person, name, False, np.random.default_rng(seed), 0.85)
        for name in ("neutral", "open", "smile")
    )
    hair_mm = dressing.hair_relief(head, rng) + dressing.beard_relief(head, rng, person.beard_mm or 1e-6)
    worn = [dressing.body(rng)]
    if person.wears_glasses and rng.random() < 0.6:
        worn.append(dressing.glasses(rng, rest[head.near((0, 33, -22), (5, 5, 9)).argmax()]))
    front = head.triangles[head.z[head.triangles].max(axis=1) > -150]
    dressed, camera = rest + head.outward * hair_mm[:, None], script.camera
    window, where = _window(script)
    pattern = camera.noise((window.height, window.width), rng)
    wall = np.full((camera.intrinsics.height, camera.intrinsics.width), camera.wall_mm, np.float32)
    backgrounds = [camera.depth(wall, 0 * wall, rng) for _ in range(3 * whole)]
    # Yaw, pitch and roll in degrees, and three shifts in millimetres: where each rests, and how it sways.
    resting, reach = rng.normal(0, (4, 5, 3, 5, 5, 5)), rng.uniform(0.3, 1, 6) * (6, 4, 2, 10, 6, 12)
    rates, phases = rng.uniform(1, 4, 6), rng.uniform(0, 7, 6)
    for number in range(round(script.seconds / FRAME_S)):
        now_s = number * FRAME_S
        mouth, smile = (0.0, 0.0) if script.rigid else (script.mouth(now_s), script.smile(now_s))
        points = dressed + np.float32(mouth) * (opened - rest) + np.float32(smile) * (smiling - rest)
        scene = join([Mesh(points, front), *worn, *([script.held(now_s)] if script.held else [])])
        yaw, pitch, roll, *shift = resting + reach * np.sin(rates * now_s + phases)
        # People look at the camera, wherever they stand.
        yaw += script.turn_deg(now_s) - np.degrees(np.arctan2(script.aside_mm, script.distance_mm))
        axes = (turned(yaw, pitch, roll).T * (1, -1, -1)).astype(np.float32)
        place = (np.array(shift) + np.array([script.aside_mm, 0, script.distance_mm - _NECK[2]])).astype(
            np.float32
        )
        true_mm = rasterise((scene.points - _NECK) @ axes + place, scene.triangles, window)
        depth = camera.depth(np.where(true_mm > 0, true_mm, np.float32(camera.wall_mm)), pattern, rng)
        if whole:
            frame = backgrounds[number % len(backgrounds)].copy()
            frame[where] = depth
            yield frame, camera.intrinsics
        else:
            yield depth * (true_mm > 0), window


def _window(script: Script) -> tuple[Intrinsics, tuple[slice, slice]]:
    """The part of the frame that holds the head, as a camera of its own and as rows and columns."""
    full = script.camera.intrinsics
    half, centre = (mm * full.fx / script.distance_mm for mm in (script.window_mm / 2, script.aside_mm))
    left, right = (
        np.clip([full.cx + centre - half, full.cx + centre + half], 0, full.width).astype(int).tolist()
    )
    top, bottom = np.clip([full.cy - half, full.cy + half], 0, full.height).astype(int).tolist()
    window = Intrinsics(right - left, bottom - top, full.fx, full.fy, full.cx - left, full.cy - top)
    return window, (slice(top, bottom), slice(left, right))
