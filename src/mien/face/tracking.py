"""Following one face from depth frame to depth frame, and fusing the frames.

Each frame is registered to the fusion of those before it, frame to model as in KinectFusion. So frames agree
with each other better than each would agree with the mean face.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mien.arrays import Floats
from mien.errors import NoFaceError, Refusal
from mien.face.face import Face
from mien.face.finder import GATE, Finder, Sighting
from mien.face.frame import FACE_BOX, align
from mien.face.locating import faces_in
from mien.face.surface import Surface
from mien.geometry.cropping import box, crop
from mien.geometry.heights import Grid
from mien.geometry.pose import IDENTITY, Pose
from mien.geometry.registration import DeformableSurface
from mien.scan import Scan

_FUSION_GRID = Grid(size=104, pitch_mm=1.75, centre_y_mm=0.0, reach_mm=5.0)  # It spans `FACE_BOX`.
_FOLLOWED_BOX = box((-100, -110, -115), (100, 110, 45))  # The face, and as far as it moves between frames.
_RIGID_BOX = box((-50, -10, -70), (50, 70, 20))  # Nose, brow and upper cheeks, which hardly move.
_MODEL_BLUR_MM = 3.0  # Registration needs slopes, which noise would swamp.
_MODEL_MEMORY = 0.7  # The weight that earlier frames keep at each update of the model.
# A frame has jumped when its misfit grows by this factor and these millimetres, or its points fall by half.
_JUMP_FACTOR, _JUMP_MM, _JUMP_SHARE = 1.3, 0.3, 0.5
_FEWEST_POINTS = 60


class FollowedFrame(NamedTuple):
    """A frame's (N, 3) face `points` and its viewpoint `eye`, in the track's canonical frame.

    `noise_mm` is how far the points lie from the model. A frame has `jumped` if it did not follow on from
    the last, as when the head moved fast or someone else's took its place.
    """

    points: Floats
    eye: Floats
    noise_mm: float
    jumped: bool


@dataclass
class Fusion:
    """The mean of some followed frames. Its size does not grow with their number.

    `sums` holds x, y, z and the weight for each pixel, and `precision` is the sum of the frames' weights, in
    1/mm².
    """

    sums: Floats = field(default_factory=lambda: np.zeros((_FUSION_GRID.size**2, 4), np.float32))
    eyes: Floats = field(default_factory=lambda: np.zeros(3))
    precision: float = 0.0
    frames: int = 0

    def add(self, frame: FollowedFrame) -> None:
        weight = 1 / (frame.noise_mm**2 + 0.25)
        _FUSION_GRID.accumulate(frame.points, weight, self.sums)
        self.eyes += weight * frame.eye
        self.precision, self.frames = self.precision + weight, self.frames + 1

    def absorb(self, other: "Fusion", memory: float = 1.0) -> None:
        """Add another fusion's frames, and weigh those already here by `memory`."""
        self.sums, self.eyes = memory * self.sums + other.sums, memory * self.eyes + other.eyes
        self.precision, self.frames = memory * self.precision + other.precision, self.frames + other.frames

    @property
    def noise_mm(self) -> float:
        """What is left of the noise, if each frame's is its own."""
        return 1 / math.sqrt(self.precision) if self.precision else math.inf

    @property
    def eye(self) -> Floats:
        return self.eyes / self.precision

    def points(self) -> Floats:
        """The (N, 3) mean point of each pixel that has any."""
        seen = self.sums.compress(self.sums[:, 3] > 0, axis=0)
        return seen[:, :3] / seen[:, 3:]


class Track:
    """One face before a sensor. `pose` is where it was last seen, in millimetres, and `size` is its size."""

    def __init__(self, finder: Finder, sighting: Sighting) -> None:
        self.finder = finder
        self.pose, self.size, self.fitted = sighting.registration
        self._recent, self._model = Fusion(), self.fitted
        self._noise_mm, self._count = 0.0, 0.0

    def follow(self, surface: Surface) -> FollowedFrame | None:
        """The face in the next frame, or None if it is not near where it was."""
        if self._count:
            pose, frame, count = self._register(surface, self.pose)
            if (
                frame.noise_mm < _JUMP_FACTOR * self._noise_mm + _JUMP_MM
                and count > _JUMP_SHARE * self._count
            ):
                self._noise_mm += 0.2 * (frame.noise_mm - self._noise_mm)
                self.pose, self._count = pose, self._count + 0.2 * (count - self._count)
                return frame
        sighting = self.finder.follow(surface, self.pose)
        return self.resume(surface, sighting) if sighting and sighting.aligned > GATE else None

    def resume(self, surface: Surface, sighting: Sighting) -> FollowedFrame | None:
        """Carry on from a face that was found afresh."""
        self._noise_mm = self._noise_mm or self._register(surface, sighting.pose)[1].noise_mm
        pose, frame, count = self._register(surface, sighting.pose)
        if count < _FEWEST_POINTS:
            return None
        self.pose, self._noise_mm, self._count = pose, frame.noise_mm, count
        return frame._replace(jumped=True)

    def learn(self, fusion: Fusion) -> None:
        """Update the model that frames are registered to."""
        self._recent.absorb(fusion, _MODEL_MEMORY)
        grid = self.finder.shape.grid
        detail = np.nan_to_num(grid.render(self._recent.points()) - self.fitted).clip(-10, 10)
        blur = grid.gaussian(_MODEL_BLUR_MM)
        self._model = self.fitted + blur @ detail @ blur.T

    def face(self, fusion: Fusion) -> Face:
        """A fusion's face, found and checked as any scan's is. Raises `NoFaceError`."""
        scan = Scan(fusion.points() * np.float32(self.size), units="mm", viewpoint=fusion.eye * self.size)
        surface = Surface(scan, 1.0)
        sighting = self.finder.follow(surface, IDENTITY)
        if sighting is None or sighting.aligned < GATE:
            raise NoFaceError(Refusal.NO_FACE, "what the frames show is not a face; look at the sensor")
        face = self.finder.face(surface, sighting.registration)
        if refusal := face.quality.refusal():
            raise refusal
        return face

    def _register(self, surface: Surface, start: Pose) -> tuple[Pose, FollowedFrame, int]:
        """The pose near `start`, the frame there, and how many of its points lie on the rigid part."""
        shape, scale, eye = self.finder.shape, 1 / self.size, surface.viewpoint_mm
        assert eye is not None
        around = surface.shrunk(self.size).vertices(start.scaled(scale), _FOLLOWED_BOX)
        spread_mm = np.hypot(shape.spread_mm, np.float32(self._noise_mm))
        step = align(
            DeformableSurface(shape.grid, self._model[..., None], spread_mm, False), around, IDENTITY
        ).pose
        pose, points = start.then(step.scaled(self.size)), crop(around, step, FACE_BOX)
        rigid = crop(points, IDENTITY, _RIGID_BOX)
        x, y, z = rigid[:: len(rigid) // 500 + 1].T
        # The median absolute deviation, scaled to a normal distribution's standard deviation.
        noise_mm = 1.48 * float(np.median(abs(z - shape.grid.sample(self._model, x, y)))) if len(z) else 99.0
        return pose, FollowedFrame(points, pose.to_local(eye) * scale, noise_mm, False), len(rigid)


def frame_surface(scan: Scan) -> Surface | None:
    """A scan as a surface if it is a depth frame, which has a viewpoint and a known unit."""
    return None if scan.viewpoint is None or scan.mm_per_unit is None else Surface(scan, scan.mm_per_unit)


def find_one(finder: Finder, surface: Surface) -> Sighting | None:
    """The nearest person's face in a frame. Raises `NoFaceError` if it is unclear whom the frame is about."""
    sightings = faces_in(finder, surface) if surface.scan.count else []
    if len(sightings) > 1:
        raise NoFaceError(Refusal.SEVERAL, f"the frame shows {len(sightings)} faces; come one at a time")
    return sightings[0] if sightings else None
