"""The face finder: size the scan, let its patches vote, follow the judge, register, and gate."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from mien.arrays import Floats
from mien.errors import NoFaceError, Refusal
from mien.face import judge
from mien.face.face import Face
from mien.face.frame import FACE_BOX, RANGE_GRID, align, face_points, surroundings
from mien.face.quality import measure
from mien.face.surface import Surface, sparser
from mien.face.units import likely_scales, trial_scales
from mien.face.votes import guesses
from mien.geometry.pose import IDENTITY, Pose
from mien.geometry.registration import DeformableSurface
from mien.runtime.archive import array_bytes, bytes_array
from mien.runtime.network import Network
from mien.scan import MM_PER_UNIT, Scan

# The log odds of an aligned face that the gate demands.
GATE = 2.0
# Adults' faces lie well within these multiples of the mean's size. Units are at least 2.54 times apart.
_SIZES = (0.79, 1.25)
_MOST_GUESSES = 4
# The support that earns a guess a look: at first, and once there is a face or the scale is arbitrary.
_FAINT_SUPPORT, _CLEAR_SUPPORT = 0.2, 0.7
_POINTS_AT_A_TRIAL_SCALE = 8000  # A trial scale makes the scan no larger than a bust.
_SAME_FACE_MM = 80.0
# With fewer points than this, a cloud of a head is too sparse for patches to form.
_FEWEST_POINTS = 1200


class Sighting(NamedTuple):
    """Where a guess led. `points` are its surroundings, and `local` is `pose` in their frame."""

    pose: Pose
    size: float
    aligned: float
    fitted: Floats
    points: Floats
    local: Pose

    @property
    def life_size(self) -> bool:
        return _SIZES[0] < self.size < _SIZES[1]


@dataclass(frozen=True)
class Finder:
    voter: Network
    judge: Network
    shape: DeformableSurface

    def locate(self, scan: Scan) -> Face:
        """The one usable face in `scan`. Raises `NoFaceError` otherwise."""
        scales = likely_scales(scan)
        for scale in scales:
            surface = Surface(scan, scale)
            faces = [
                self.face(surface, seen.pose, seen.fitted)
                for seen in self._sightings(surface, thorough=True)
                if seen.life_size
            ]
            usable = [face for face in faces if face.quality.refusal() is None]
            if len(usable) > 1:
                raise NoFaceError(
                    Refusal.SEVERAL, f"the scan shows {len(usable)} faces; scan one person at a time"
                )
            if usable:
                return usable[0]
            if faces and (refusal := faces[0].quality.refusal()):
                raise refusal
        raise self._why_none(scan, scales)

    def realign(self, scan: Scan) -> Face:
        """The face in a scan that is already about canonical, in millimetres. Nothing is refused."""
        surface = Surface(scan, 1.0)
        pose, fitted = align(self.shape, surroundings(surface, IDENTITY), IDENTITY)
        return self.face(surface, pose, fitted)

    def follow(self, surface: Surface, guess: Pose) -> Sighting | None:
        """Go from a rough guess to the canonical pose. None if the judge gives up on the way."""
        points = surroundings(surface, guess)
        reached = judge.approach(self.judge, points, IDENTITY)
        if reached is None:
            return None
        local, fitted = align(self.shape, points, reached[0])
        seen = judge.opinion(self.judge, points, local)
        return Sighting(guess.then(local), seen.size, seen.aligned, fitted, points, local)

    def face(self, surface: Surface, pose: Pose, fitted: Floats) -> Face:
        points = face_points(surface, pose)
        heights = RANGE_GRID.render(points)
        meshed = surface.scan.triangles is not None
        vertices = surface.vertices(pose, FACE_BOX) if meshed else points
        eye = None if surface.viewpoint_mm is None else pose.to_local(surface.viewpoint_mm)
        quality = measure(heights, fitted, self.shape.spread_mm, vertices, meshed, eye)
        return Face(points, heights, fitted, self.shape.layers[..., 0], pose, surface.mm_per_unit, quality)

    def _sightings(self, surface: Surface, thorough: bool) -> Iterator[Sighting]:
        """Each face that passes the gate, once."""
        found: list[Pose] = []

        def is_new(pose: Pose) -> bool:
            return all(np.linalg.norm(pose.origin - other.origin) > _SAME_FACE_MM for other in found)

        for guess in islice(guesses(self.voter, surface, thorough), _MOST_GUESSES):
            if guess.support < (_FAINT_SUPPORT if thorough and not found else _CLEAR_SUPPORT):
                return
            sighting = self.follow(surface, guess.pose) if is_new(guess.pose) else None
            if sighting is not None and sighting.aligned > GATE and is_new(sighting.pose):
                found.append(sighting.pose)
                yield sighting

    def _why_none(self, scan: Scan, tried: list[float]) -> NoFaceError:
        units = ", ".join(MM_PER_UNIT)
        sparse = scan if scan.viewpoint is not None else sparser(scan, _POINTS_AT_A_TRIAL_SCALE)
        for scale in trial_scales(scan, tried):
            for sighting in self._sightings(Surface(sparse, scale), thorough=False):
                guess = scale / sighting.size
                if any(_SIZES[0] < other / guess < _SIZES[1] for other in tried):
                    continue
                if scan.mm_per_unit is None:
                    advice = (
                        f"the face is not life-size in any of {units}, but would be at about "
                        f"{float(f'{guess:.2g}'):g} mm per unit; give the true scale with --scale"
                    )
                else:
                    advice = (
                        f"as read, the face is about {float(f'{scan.mm_per_unit / guess:.2g}'):g} times life "
                        "size; check --units, --scale or --depth-scale"
                    )
                return NoFaceError(Refusal.SCALE, advice)
        if not tried:
            return NoFaceError(
                Refusal.SCALE, f"the scan is not the size of a face or a room in any of {units}; give --scale"
            )
        if scan.triangles is None and len(scan.points) < _FEWEST_POINTS:
            return NoFaceError(Refusal.COARSE, f"{len(scan.points)} points are too few to show a face")
        return NoFaceError(
            Refusal.NO_FACE, "nothing in the scan has the shape of a face; look at the sensor from 0.3 to 1 m"
        )

    def members(self) -> dict[str, bytes]:
        """The finder's part of a model file."""
        return {
            "finder/voter.onnx": self.voter.graph,
            "finder/judge.onnx": self.judge.graph,
            "finder/shape.npy": array_bytes(self.shape.layers),
            "finder/spread.npy": array_bytes(self.shape.spread_mm),
        }

    @classmethod
    def from_members(cls, members: Mapping[str, bytes]) -> Self:
        layers, spread = bytes_array(members["finder/shape.npy"]), bytes_array(members["finder/spread.npy"])
        if layers.ndim != 3 or not layers.shape[:2] == spread.shape == (RANGE_GRID.size,) * 2:
            raise ValueError("the finder's shape has the wrong size")
        voter, judge = Network(members["finder/voter.onnx"]), Network(members["finder/judge.onnx"])
        return cls(voter, judge, DeformableSurface(RANGE_GRID, layers, spread))
