"""The face finder: Hough voting, pose refinement, registration, a gate, and a check of the surface."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import TypeAdapter

from mien.arrays import Floats
from mien.face.face import Face
from mien.face.frame import FACE_BOX, align, face_points, surroundings
from mien.face.inspector import Distortion, Inspector
from mien.face.quality import measure
from mien.face.refiner import Estimate, PoseRefiner
from mien.face.surface import Surface
from mien.face.units import UNKNOWN, unit_name
from mien.face.votes import guesses
from mien.geometry.heights import Grid
from mien.geometry.pose import IDENTITY, Pose
from mien.geometry.registration import DeformableSurface, Registration
from mien.runtime.arrays import array_bytes, bytes_array
from mien.runtime.network import Network
from mien.scan import Scan

# The log odds of an aligned face that the gate demands.
GATE = 2.0
_MOST_GUESSES = 4
# The support that earns a guess a look: at first, and once there is a face or the scale is arbitrary.
_FAINT_SUPPORT, _CLEAR_SUPPORT = 0.2, 0.7
_SURE_SUPPORT = 5.0  # With more, the vote is seldom further off than the refiner would leave it.
_USUAL_SIZE = 0.09  # Starting from the mean size, registration falls short of one that is further from it.
_SAME_FACE_MM = 80.0
_SEEN_SIZES = (0.7, 1.4)  # The networks have seen no face outside these multiples of the mean's size.


class Sighting(NamedTuple):
    """Where a guess led. `size` is 1 for a mean face, and `aligned` is the gate's log odds. `points` are the
    guess's surroundings, and `local` is the registered pose in their frame."""

    registration: Registration
    size: float
    aligned: float
    points: Floats
    local: Pose

    @property
    def pose(self) -> Pose:
        return self.registration.pose


@dataclass(frozen=True)
class Finder:
    """Finds and aligns faces. Without an `inspector`, as while one is trained, all counts as bare skin."""

    voter: Network
    refiner: PoseRefiner
    shape: DeformableSurface
    inspector: Inspector | None = None

    def sightings(
        self, surface: Surface, thorough: bool = True, part: Surface | None = None
    ) -> Iterator[Sighting]:
        """Each face that passes the gate, once, in order of support. If a `part` is given, only it votes."""
        found: list[Pose] = []

        def is_new(pose: Pose) -> bool:
            return all(np.linalg.norm(pose.origin - other.origin) > _SAME_FACE_MM for other in found)

        least = _FAINT_SUPPORT if thorough else _CLEAR_SUPPORT / 2  # Half as many patches vote.
        for guess in islice(guesses(self.voter, part or surface, thorough, least), _MOST_GUESSES):
            if found and guess.support < _CLEAR_SUPPORT:
                return
            sighting = (
                self.follow(surface, guess.pose, guess.support > _SURE_SUPPORT)
                if is_new(guess.pose)
                else None
            )
            if sighting is not None and sighting.aligned > GATE and is_new(sighting.pose):
                found.append(sighting.pose)
                yield sighting

    def follow(self, surface: Surface, guess: Pose, close: bool = False) -> Sighting | None:
        """Go from a rough guess to the canonical pose. None if the refiner gives up on the way.

        A guess that is likely to be `close` is registered at once, and refined only if the gate finds fault.
        """
        points = surroundings(surface, guess)
        if close:
            sighting, gate = self._registered(points, guess, IDENTITY, 1.0)
            if gate.confirms and abs(sighting.size - 1) < _USUAL_SIZE:
                return sighting
        reached = self.refiner.approach(points, IDENTITY)
        if reached is None:
            return None
        size = min(max(reached[1].size, _SEEN_SIZES[0]), _SEEN_SIZES[1]) if self.shape.resizable else 1.0
        return self._registered(points, guess, reached[0], size)[0]

    def _registered(self, points: Floats, guess: Pose, start: Pose, size: float) -> tuple[Sighting, Estimate]:
        local, size, fitted = align(self.shape, points, start, size)
        gate = self.refiner.estimate(points, local, size)
        registration = Registration(guess.then(local), size, fitted)
        return Sighting(registration, size * gate.size, gate.aligned, points, local), gate

    def realign(self, scan: Scan) -> Face:
        """The face in a scan that is already about canonical, in millimetres. Nothing is refused."""
        surface = Surface(scan, 1.0)
        points = surroundings(surface, IDENTITY)
        size = self.refiner.estimate(points, IDENTITY).size if self.shape.resizable else 1.0
        return self.face(surface, align(self.shape, points, IDENTITY, size))

    def face(self, surface: Surface, registration: Registration, unit_known: bool = True) -> Face:
        """Cut out a registered face, and measure it."""
        (pose, size, fitted), grid = registration, self.shape.grid
        if not unit_known:
            surface, pose, size = surface.shrunk(size), pose.scaled(1 / size), 1.0
        points = face_points(surface, pose, size, grid.pitch_mm)
        heights = grid.render(points)
        covered, distortion = np.zeros(heights.shape, bool), Distortion()
        if self.inspector is not None:
            covered, distortion = self.inspector(heights)
        meshed = surface.scan.triangles is not None
        vertices = surface.shrunk(size).vertices(pose.scaled(1 / size), FACE_BOX) if meshed else points
        eye = None if surface.viewpoint_mm is None else pose.to_local(surface.viewpoint_mm)
        quality = measure(self.shape, heights, fitted, covered, distortion, vertices, meshed, eye)
        heights[covered] = np.nan
        scale = surface.mm_per_unit
        units = unit_name(scale) if unit_known else UNKNOWN
        images, origin = (heights, covered, fitted, self.shape.mean), surface.scan.origin
        return Face(points, grid, *images, pose, size, scale, units, quality, origin=origin)

    def stored(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        """The finder's entry in a model file's manifest, and its members."""
        entry = {
            "grid": asdict(self.shape.grid),
            "refiner_grid": asdict(self.refiner.grid),
            "resizable": self.shape.resizable,
        }
        members = {
            **self.voter.members("finder/voter"),
            **self.refiner.network.members("finder/refiner"),
            "finder/shape.npy": array_bytes(self.shape.layers),
            "finder/spread.npy": array_bytes(self.shape.spread_mm),
        }
        if self.inspector is not None:
            members |= self.inspector.network.members("finder/inspector")
        return entry, members

    @classmethod
    def load(cls, entry: Mapping[str, Any], members: Mapping[str, bytes]) -> Self:
        """The finder that `stored` describes."""
        grid, coarse = (TypeAdapter(Grid).validate_python(entry[name]) for name in ("grid", "refiner_grid"))
        layers, spread = bytes_array(members["finder/shape.npy"]), bytes_array(members["finder/spread.npy"])
        if layers.ndim != 3 or not layers.shape[:2] == spread.shape == (grid.size,) * 2:
            raise ValueError("the finder's shape has the wrong size")
        inspects = "finder/inspector.onnx" in members
        return cls(
            Network.load(members, "finder/voter"),
            PoseRefiner(Network.load(members, "finder/refiner"), coarse),
            DeformableSurface(grid, layers, spread, bool(entry["resizable"])),
            Inspector(Network.load(members, "finder/inspector"), grid) if inspects else None,
        )
