"""Sensors: what a scanner or a depth camera makes of a scene that faces +z."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from mien.arrays import Floats
from mien.geometry.pose import IDENTITY, Pose, turned
from mien.geometry.raster import grid_triangles, rasterise
from mien.jit import kernel
from mien.scan import Intrinsics, Scan
from mien.synthesis.meshes import Mesh, join
from mien.synthesis.noise import smooth_noise

_FACING = np.diag([1.0, -1.0, -1.0])  # A camera's axes when it looks down -z with y up.
_SCANNER_DISTANCE_MM = 900.0
VGA = Intrinsics(640, 480, 580.0, 580.0, 319.5, 239.5)
FRONT = Pose(_FACING, np.array([0, 0, _SCANNER_DISTANCE_MM]))


class Staged(NamedTuple):
    """A scene whose `mesh` begins with a head's vertices, of which each has `hair_mm` of hair or beard."""

    mesh: Mesh
    hair_mm: Floats


class Capture(NamedTuple):
    """A scan, and the scene's frame in its coordinates. A single view also has its depth `frame`, and
    the sensor's `stand` in the scene. `cover` is what hides part of the skin, in the scan's coordinates."""

    scan: Scan
    pose: Pose
    frame: tuple[Floats, Intrinsics] | None = None
    stand: Pose = FRONT
    staged: Staged | None = None
    cover: Mesh | None = None


@dataclass(frozen=True)
class Flaws:
    """How a sensor's depth image departs from the truth."""

    noise_mm: float
    grain_px: float  # The width of the noise's bumps.
    blur_px: float
    step_mm: float  # Depth is rounded to this.
    steepest_deg: float  # Surfaces that lean further from the sensor give no reading.
    holes: float  # The share of the image lost in patches.
    spikes: float  # The share of pixels far off.
    warp_mm: float  # Slow bending, from imperfect calibration.
    # Time of flight reads leaning surfaces further off, by this much when they are edge on.
    lean_bias_mm: float = 0.0
    # Light that bounces about in hollows deepens them (above 0), and scatter in the lens fills them.
    multipath: float = 0.0

    def apply(self, depth: Floats, focal_px: float, rng: np.random.Generator) -> Floats:
        """Spoil a (rows, columns) image in which 0 is no reading."""
        depth = _blur(_blur(depth, self.blur_px).T.copy(), self.blur_px).T.copy()
        if self.multipath:
            wide_px = focal_px / 70
            depth += self.multipath * (depth - _blur(_blur(depth, wide_px).T.copy(), wide_px).T)
        slope = lean_of(depth, focal_px)
        # Some pixels on an edge float between the two surfaces; the rest of the steep ones are lost.
        steep = slope > np.tan(np.radians(self.steepest_deg))
        seen = (depth > 0) & (~steep | (rng.random(depth.shape, np.float32) < 0.08))
        rows, columns = (index.astype(np.float32) for index in np.nonzero(seen))
        z, lean = depth[seen], np.minimum(slope[seen], 6)
        error = 0.88 * smooth_noise(rng, columns, rows, self.grain_px)
        error += 0.47 * rng.standard_normal(len(z), np.float32)
        z += self.noise_mm * error * (0.85 + 0.25 * lean)
        z += self.warp_mm * smooth_noise(rng, columns, rows, focal_px / 12)
        z += self.lean_bias_mm * (1 - 1 / np.hypot(1, lean))
        spiked = rng.integers(0, max(len(z), 1), rng.binomial(len(z), self.spikes))
        z[spiked] += rng.normal(0, 25, len(spiked))
        z = np.round(z / self.step_mm) * self.step_mm
        if self.holes:
            patches = smooth_noise(rng, columns, rows, focal_px / rng.uniform(50, 140))
            z[patches > np.quantile(patches[::7], 1 - self.holes) if len(z) else []] = 0
        spoiled = np.zeros_like(depth)
        spoiled[seen] = z
        return spoiled


@dataclass(frozen=True)
class Scanner:
    """A laser or structured-light scanner: one view, or several merged. `pitch_mm` is its point spacing."""

    pitch_mm: float
    views_deg: tuple[float, ...]
    meshed: bool
    flaws: Flaws

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        views = [(0.0,), (0.0,), (-35.0, 35.0), (-35.0, 35.0), (-55.0, 55.0, 0.0, 180.0)][rng.integers(5)]
        pitch_mm = float(np.exp(rng.uniform(np.log(1.0), np.log(3.2))) * len(views) ** 0.3)
        flaws = Flaws(
            noise_mm=rng.uniform(0.03, 0.35),
            grain_px=rng.uniform(1, 4),
            blur_px=rng.uniform(0, 1.5) ** 2 / pitch_mm,
            step_mm=0.01,
            steepest_deg=rng.uniform(72, 87),
            holes=rng.choice([0, 0, 0, 0.03]),
            spikes=rng.choice([0, 0, 0.002]),
            warp_mm=rng.uniform(0, 0.35),
        )
        return cls(pitch_mm, views, pitch_mm > 2.5 or rng.random() < 0.3, flaws)

    def capture(self, scene: Mesh, rng: np.random.Generator, window_mm: float) -> Capture:
        """Scan a square `window_mm` wide about the origin. The result is in the scene's own frame."""
        size, focal = int(window_mm / self.pitch_mm), _SCANNER_DISTANCE_MM / self.pitch_mm
        camera = Intrinsics(size, size, focal, focal, size / 2, size / 2)
        views = []
        for yaw_deg in self.views_deg:
            turn = turned(yaw_deg, rng.normal(0, 5))
            stand = Pose(_FACING @ turn, turn[2] * (_SCANNER_DISTANCE_MM + 60) - (0, 0, 60))
            depth = self.flaws.apply(_look(scene, stand, camera), focal, rng)
            points = stand.to_world(camera.unproject(depth)).astype(np.float32)
            views.append(Mesh(points, grid_triangles(depth > 0) if self.meshed else np.empty((0, 3), "i4")))
        scan = Scan(*join(views))
        return Capture(scan, IDENTITY, (depth, camera), stand) if len(views) == 1 else Capture(scan, IDENTITY)


@dataclass(frozen=True)
class DepthCamera:
    """A consumer depth camera, `distance_mm` from the origin."""

    distance_mm: float
    flaws: Flaws
    intrinsics: Intrinsics = VGA

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        distance_mm = rng.uniform(400, 800)
        flaws = Flaws(
            noise_mm=rng.uniform(0.5, 2.0),
            grain_px=float(np.exp(rng.uniform(0, np.log(5)))),
            blur_px=rng.uniform(0, 1.5) ** 2,
            step_mm=rng.choice([0.1, 1, 1, max(1, 2.9e-6 * distance_mm**2)]),
            steepest_deg=rng.uniform(66, 84),
            holes=rng.choice([0, 0, 0.02, 0.05]),
            spikes=rng.choice([0, 0.002]),
            warp_mm=rng.uniform(0.1, 0.7),
        )
        return cls(distance_mm, flaws)

    @classmethod
    def stereo(cls, distance_mm: float, rng: np.random.Generator, frames: int = 1) -> Self:
        """A stereo camera like the RealSense D435, whose noise grows with the square of the distance.

        With several `frames` it gives their fusion. Noise averages out, except for a part that stays put,
        and the head's sway samples the face more densely but blurs it a little.
        """
        focal_px, baseline_mm = rng.choice([425.0, 425.0, 640.0]), rng.uniform(48, 60)
        mm_per_disparity = distance_mm**2 / (focal_px * baseline_mm)
        fixed = rng.uniform(0.05, 0.4)
        finer = 1.0 if frames == 1 else 1.4
        flaws = Flaws(
            noise_mm=rng.uniform(0.05, 0.13)
            * mm_per_disparity
            * np.hypot(fixed, np.sqrt((1 - fixed**2) / frames)),
            grain_px=finer * float(np.exp(rng.uniform(0, np.log(5)))),
            blur_px=finer * rng.uniform(0 if frames == 1 else 0.4, 1.5),
            step_mm=max(1.0, mm_per_disparity / 32) if frames == 1 else 0.1,
            steepest_deg=rng.uniform(68, 86),
            holes=rng.choice([0, 0, 0.03]) if frames == 1 else 0,
            spikes=rng.choice([0, 0.002]) if frames == 1 else 0,
            warp_mm=rng.uniform(0.1, 0.8),
        )
        return cls(distance_mm, flaws, _camera(848, 480, finer * focal_px))

    @classmethod
    def time_of_flight(cls, rng: np.random.Generator) -> Self:
        """A time-of-flight camera like the Kinect v2 or the Azure Kinect, at 0.5 to 1.1 m."""
        flaws = Flaws(
            noise_mm=rng.uniform(0.6, 2.0),
            grain_px=rng.uniform(1, 2.5),
            blur_px=rng.uniform(0.3, 1.1),
            step_mm=1.0,
            steepest_deg=rng.uniform(70, 88),
            holes=0,
            spikes=rng.choice([0, 0.002]),
            warp_mm=rng.uniform(0.2, 0.9),
            lean_bias_mm=rng.normal(1.5, 3),
            multipath=rng.normal(0, 0.15),
        )
        return cls(rng.uniform(500, 1100), flaws, _camera(512, 424, rng.choice([365.0, 365.0, 505.0])))

    def capture(self, scene: Mesh, rng: np.random.Generator, window_mm: float) -> Capture:
        """Take a frame, cut down to a square `window_mm` wide about the origin if that is smaller."""
        full = self.intrinsics
        size = int(window_mm * full.fx / self.distance_mm)
        camera = full if size >= full.height else Intrinsics(size, size, full.fx, full.fy, size / 2, size / 2)
        off_centre = rng.uniform(-0.06, 0.06, 2) * min(window_mm, 1000)
        stand = Pose(_FACING, np.array([*off_centre, self.distance_mm]))
        depth = self.flaws.apply(_look(scene, stand, camera), camera.fx, rng)
        return Capture(Scan.from_depth(depth / 1000, camera), stand.inverse(), (depth, camera), stand)


@dataclass(frozen=True)
class Modeller:
    """Gives the whole surface, hidden layers too, as modelling software does: a mesh, or points on it."""

    samples: int | None

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        return cls(None if rng.random() < 0.4 else int(rng.uniform(25_000, 70_000)))

    def capture(self, scene: Mesh, rng: np.random.Generator, window_mm: float) -> Capture:
        triangles = scene.triangles[(abs(scene.points[:, 1]) < window_mm / 2)[scene.triangles[:, 0]]]
        if self.samples is None:
            return Capture(Scan(scene.points, triangles), IDENTITY)
        return Capture(Scan(sample_surface(Mesh(scene.points, triangles), self.samples, rng)), IDENTITY)


Sensor = Scanner | DepthCamera | Modeller


def sample_surface(mesh: Mesh, count: int, rng: np.random.Generator) -> Floats:
    """(count, 3) points spread evenly by area."""
    a, b, c = mesh.points[mesh.triangles.T]
    ab, ac = b - a, c - a
    areas = np.linalg.norm(np.cross(ab, ac), axis=1).astype(np.float64)
    chosen = np.repeat(np.arange(len(areas)), rng.multinomial(count, areas / areas.sum()))
    along, across = rng.random((2, count, 1), np.float32)
    points: Floats = a[chosen] + np.sqrt(along) * (ab[chosen] * (1 - across) + ac[chosen] * across)
    return points


def _camera(width: int, height: int, focal_px: float) -> Intrinsics:
    return Intrinsics(width, height, focal_px, focal_px, (width - 1) / 2, (height - 1) / 2)


def _look(scene: Mesh, stand: Pose, camera: Intrinsics) -> Floats:
    points = (scene.points - stand.origin.astype(np.float32)) @ stand.axes.T.astype(np.float32)
    return rasterise(points, scene.triangles, camera)


@kernel
def _blur(depth: Floats, sigma_px: float) -> Floats:
    """A Gaussian blur along rows that does not cross holes or jumps of over 25 mm."""
    reach = int(2 * sigma_px + 0.5)
    weights = np.exp(-0.5 * (np.arange(reach + 1) / (sigma_px + 1e-6)) ** 2)
    blurred = depth.copy()
    for row in range(depth.shape[0]):
        for column in range(reach, depth.shape[1] - reach):
            here = depth[row, column]
            if here == 0:
                continue
            total, weight = here * 1.0, 1.0
            for step in range(1, reach + 1):
                left, right = depth[row, column - step], depth[row, column + step]
                if max(abs(left - here), abs(right - here)) < 25:
                    total, weight = total + weights[step] * (left + right), weight + 2 * weights[step]
            blurred[row, column] = total / weight
    return blurred


@kernel
def lean_of(depth: Floats, focal_px: float) -> Floats:
    """The tangent of the angle by which each pixel's surface leans from the image plane."""
    slope = np.zeros_like(depth)
    for row in range(1, depth.shape[0] - 1):
        for column in range(1, depth.shape[1] - 1):
            if depth[row, column] > 0:
                across = depth[row, column + 1] - depth[row, column - 1]
                down = depth[row + 1, column] - depth[row - 1, column]
                slope[row, column] = np.sqrt(across**2 + down**2) * focal_px / (2 * depth[row, column])
    return slope
