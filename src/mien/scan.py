"""A scan: points, with triangles and a viewpoint where the source has them."""

import copy
import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from mien.arrays import Floats, Ints, Mask
from mien.coordinates import even_sample, extent_of, tidied
from mien.depth_frames import DepthFrame
from mien.errors import EmptyScanError, ScanError, ScanFault
from mien.intrinsics import Intrinsics as Intrinsics
from mien.memory import reserve

MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}
# Several times what a whole-body scanner gives, and about 1 GB of working memory.
MAX_POINTS = 20_000_000
FRAME_S = 1 / 30  # Between frames that have no time of their own.
# A frame in metres has readings below this. A frame in counts has none but for a few stray pixels.
_FARTHEST_M, _STRAY_SHARE = 10.0, 0.005
_WATCHED_STRIDE = 61  # A change that misses all of so many points in a row is too small to matter.


class Photo(NamedTuple):
    """`image` is (rows, columns, 3), and `colours` (N, 3) has a row per point of the scan. Both are
    8-bit RGB, and a file may give only one of them. `places` (N, 2) is where each point lies on the
    image, from 0 to 1, rightward and downward."""

    image: Ints | None
    colours: Ints | None = None
    places: Floats | None = None

    def mirrored(self) -> "Photo":
        image = None if self.image is None else np.ascontiguousarray(self.image[:, ::-1])
        return Photo(image, self.colours, None if self.places is None else self.places * (-1, 1) + (1, 0))


class Scan:
    """A surface in any pose.

    `points` is (N, 3). Rows that are not finite are dropped, with the triangles that use them, and so is a
    placeholder for missing pixels, such as (0, 0, 0).
    `triangles` is (T, 3) indices into `points`, of either winding.
    `units` ("mm", "cm", "m" or "in") or `scale` (millimetres per unit) override the inferred unit.
    `viewpoint` is where a single-view sensor stood, in the coordinates of `points`.
    `photo` loads the scan's photo, and is called only if something asks for it.
    A depth frame also has its `intrinsics`, and may have its `time` in seconds.

    The scan keeps `points` and `viewpoint` in 32 bits, less its `origin`. That is (0, 0, 0) unless the points
    were so far from it that 32 bits would lose the surface.
    """

    intrinsics: Intrinsics | None = None
    time: float | None = None
    _frame: DepthFrame | None = None
    _extent: tuple[bytes, tuple[Floats, float]] = b"", (np.zeros(3), 0.0)  # With the sample that it is of.
    _as_made: Floats = np.empty(0, np.float32)

    def __init__(
        self,
        points: ArrayLike,
        triangles: ArrayLike | None = None,
        *,
        units: str | None = None,
        scale: float | None = None,
        viewpoint: ArrayLike | None = None,
        photo: Callable[[], Photo | None] | None = None,
    ) -> None:
        exact, self.origin = tidied(_checked_points(points))
        self.points = _in_32_bits(exact)
        self.triangles: Ints | None = _checked_triangles(triangles, len(self.points))
        self.mm_per_unit = stated_scale(units, scale)
        self.viewpoint: Floats | None = (
            None
            if viewpoint is None
            else _in_32_bits(_checked_points(np.array([viewpoint])) - self.origin)[0]
        )
        self._load_photo = photo
        self._kept: Mask | None = None
        reserve(self.points.size)
        if not np.isfinite(self.points).all():
            self._drop_missing_points()
        if not len(self.points):
            raise EmptyScanError("the scan has no valid points")

    @classmethod
    def from_depth(
        cls,
        depth: ArrayLike,
        intrinsics: Intrinsics,
        *,
        mirrored: bool = False,
        time: float | None = None,
        photo: Callable[[], Photo | None] | None = None,
    ) -> Self:
        """A depth frame (rows, columns) as a scan in millimetres: x right, y down, z away.

        Values are counts of `intrinsics.depth_scale` per metre, except that floats small enough to be
        metres are. Zero and NaN mean no reading. `mirrored` undoes a left-to-right flip. `time` is when
        it was taken, in seconds on any clock.
        """
        frame = np.asarray(depth)
        check_depth_frame(frame)
        if not isinstance(intrinsics, Intrinsics):
            raise ScanError("give the intrinsics as mien.Intrinsics(width, height, fx, fy, cx, cy)")
        intrinsics.check_lens()
        camera = intrinsics.rescaled(frame.shape[1], frame.shape[0])
        mm_per_count = 1000.0 if _in_metres(frame) else camera.mm_per_count()
        scan = cls._at_a_camera(photo)
        scan._frame = camera.frame(frame, mm_per_count)
        if not scan.count:
            raise EmptyScanError("the scan has no valid points")
        scan.intrinsics, scan.time = camera, time
        return scan.mirrored() if mirrored else scan

    @classmethod
    def _at_a_camera(cls, photo: Callable[[], Photo | None] | None) -> Self:
        """A frame that has yet to be given its points."""
        scan = cls.__new__(cls)
        scan.origin, scan.viewpoint, scan.mm_per_unit = np.zeros(3), np.zeros(3, np.float32), 1.0
        scan.triangles, scan._load_photo, scan._kept = None, photo, None
        return scan

    @cached_property
    def points(self) -> Floats:
        """A camera's frame is turned into points only when all of them are wanted, which is seldom."""
        assert self._frame is not None
        points = self._frame.every(1)
        self._as_made = points[::_WATCHED_STRIDE].copy()
        return points

    @property
    def _unchanged_frame(self) -> DepthFrame | None:
        """The camera's frame, unless the caller has since changed the points that it gave."""
        if self._frame is None or "points" not in vars(self):
            return self._frame
        return self._frame if np.array_equal(self.points[::_WATCHED_STRIDE], self._as_made) else None

    @property
    def count(self) -> int:
        """The number of points."""
        return len(self.points) if (frame := self._unchanged_frame) is None else frame.readings

    def every(self, stride: int) -> Floats:
        """The same as `points[::stride]`."""
        return self.points[::stride] if (frame := self._unchanged_frame) is None else frame.every(stride)

    def around(self, corners: Callable[[], Floats], spacing: float = 0.0) -> Floats:
        """At least those of the points, in their order, that lie in the convex hull of (N, 3) `corners`. A
        frame may leave some out, if the rest are still within `spacing` of each other."""
        return self.points if (frame := self._unchanged_frame) is None else frame.around(corners(), spacing)

    def near(self, distance: float, count: int) -> Floats:
        """Of an even sample of about `count` points, at least those within `distance` of the viewpoint."""
        frame = self._unchanged_frame
        return even_sample(self.points, count) if frame is None else frame.before(distance, count)

    def digest(self) -> bytes:
        """A few thousand of its readings, which are enough to tell two frames of a camera apart."""
        values = self.points if self._frame is None else self._frame.depth.reshape(-1)
        return values[:: len(values) // 4999 + 1].tobytes() + str(self.count).encode()

    def with_points(self, points: Floats) -> Self:
        """Some of a cloud's own points as a scan, with no photo."""
        part = copy.copy(self)
        part.points, part._frame = np.ascontiguousarray(points), None
        part.forget_photo()
        return part

    def thinned(self, count: int) -> Self:
        """At most `count` of a cloud's points, as a scan with no photo. A mesh stays whole."""
        if self.triangles is not None or self.count <= count:
            return self
        return self.with_points(even_sample(self.points, count))

    def sample(self) -> Floats:
        """A few hundred of the points, which are enough to size the scan in a way that strays do not
        upset."""
        return self.every(self.count // 400 + 1).astype(np.float64)

    @property
    def extent(self) -> tuple[Floats, float]:
        """The middle, and the distance from it within which nine points in ten lie."""
        sample = self.sample()
        if (key := sample.tobytes()) != self._extent[0]:
            self._extent = key, extent_of(sample)
        return self._extent[1]

    @classmethod
    def empty_frame(cls, time: float | None = None) -> Self:
        """A frame in which the camera got no reading, as when nothing is within its range."""
        scan = cls._at_a_camera(None)
        scan.points, scan.time = np.empty((0, 3), np.float32), time
        return scan

    def mirrored(self) -> Self:
        """The scan and its photo, with left and right exchanged."""
        twin, flip = copy.copy(self), np.array([-1, 1, 1], np.float32)
        reserve(self.points.nbytes)
        twin.points, twin.origin, twin._frame = self.points * flip, self.origin * flip, None
        vars(twin).pop("photo", None)
        twin._load_photo, twin._kept = lambda: self.photo and self.photo.mirrored(), None
        twin.viewpoint = None if self.viewpoint is None else self.viewpoint * flip
        return twin

    @cached_property
    def photo(self) -> Photo | None:
        """The photo that belongs to the scan, read on first use. None if it has none."""
        try:
            photo = self._load_photo() if self._load_photo else None
            if photo is not None and photo.colours is not None and self._kept is not None:
                places = None if photo.places is None else photo.places[self._kept]
                photo = Photo(photo.image, photo.colours[self._kept], places)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ScanError(f"the scan's colours or texture are damaged ({error!r})") from error
        if photo is not None and photo.colours is not None and photo.colours.shape != self.points.shape:
            raise ScanError(
                f"the scan has {len(self.points):,} points, and colours of shape {photo.colours.shape}"
            )
        return photo

    @property
    def nbytes(self) -> int:
        """The memory that the points and triangles take."""
        kept = self.triangles if self._frame is None else self._frame.depth
        return 12 * self.count + (0 if kept is None else kept.nbytes)

    def forget_photo(self) -> None:
        """Give up the photo, and with it the reader's hold on the file and on what it decoded."""
        self._load_photo = self._kept = None
        vars(self).pop("photo", None)

    def __getstate__(self) -> dict[str, object]:
        """A scan goes to another process without the reader's hold on its file."""
        return {**vars(self), "_load_photo": None}

    def _drop_missing_points(self) -> None:
        reserve(2 * self.nbytes + 8 * len(self.points))
        finite = np.isfinite(self.points)
        self._kept = valid = finite[:, 0] & finite[:, 1] & finite[:, 2]
        self.points = self.points.compress(valid, axis=0)
        if self.triangles is not None:
            whole = self.triangles[valid[self.triangles].all(axis=1)]
            self.triangles = (np.cumsum(valid, dtype=np.int32) - 1)[whole] if len(whole) else None

    def __repr__(self) -> str:
        triangles = 0 if self.triangles is None else len(self.triangles)
        return f"Scan({self.count} points, {triangles} triangles)"


def stated_scale(units: str | None, scale: float | None) -> float | None:
    """Millimetres per unit as the user stated it, or None if it is to be inferred."""
    if units is not None and scale is not None:
        raise ScanError("give the units or the scale, not both", ScanFault.WRONG_SCALE)
    if units is not None:
        if units.lower() not in MM_PER_UNIT:
            raise ScanError(
                f"unknown units {units!r}; use one of {', '.join(MM_PER_UNIT)}", ScanFault.WRONG_SCALE
            )
        return MM_PER_UNIT[units.lower()]
    if scale is not None and not 0 < scale < math.inf:
        raise ScanError(
            f"the scale is millimetres per unit and must be positive, not {scale}", ScanFault.WRONG_SCALE
        )
    return scale


def check_point_count(count: int) -> None:
    if count > MAX_POINTS:
        raise ScanError(
            f"{count:,} points is over the limit of {MAX_POINTS:,}; crop or thin the scan",
            ScanFault.TOO_LARGE,
        )


def reserve_points(count: int, bytes_each: int) -> None:
    """Check the points or pixels that a header claims against the limit, and announce their memory."""
    check_point_count(count)
    reserve(count * bytes_each)


def check_depth_frame(frame: np.ndarray) -> None:
    if frame.dtype.itemsize == 1:
        raise ScanError(
            "it has 8 bits per pixel, so it is a picture, not depth; save the raw 16-bit depth frame",
            ScanFault.NOT_DEPTH,
        )
    if frame.ndim != 2 or frame.dtype.kind not in "uif" or not frame.size:
        raise ScanError(f"a depth frame is one number per pixel, not {frame.dtype} of shape {frame.shape}")
    check_point_count(frame.size)


def _in_metres(frame: np.ndarray) -> bool:
    if frame.dtype.kind != "f":
        return False
    reserve(3 * frame.size)
    with np.errstate(invalid="ignore"):
        read = frame > 0
        return bool(np.count_nonzero(read & (frame < _FARTHEST_M)) >= _STRAY_SHARE * np.count_nonzero(read))


def _checked_points(points: ArrayLike) -> np.ndarray:
    try:
        array = np.asarray(points)
        array = array if array.dtype.kind in "fiu" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ScanError(f"points must be numbers: {error}") from error
    if array.ndim != 2 or array.shape[1] != 3:
        raise ScanError(f"points must have shape (N, 3), not {array.shape}")
    check_point_count(len(array))
    return array


def _in_32_bits(points: np.ndarray) -> Floats:
    reserve(0 if points.dtype == np.float32 and points.flags.carray else 12 * len(points))
    with np.errstate(over="ignore", invalid="ignore"):
        if points.flags.c_contiguous:
            return np.require(points, np.float32, ["C", "W", "A", "E"])
        packed = np.empty(points.shape, np.float32)  # Column by column is faster than point by point.
        packed[:, 0], packed[:, 1], packed[:, 2] = points.T
        return packed


def _checked_triangles(triangles: ArrayLike | None, point_count: int) -> Ints | None:
    if triangles is None:
        return None
    try:
        array = np.asarray(triangles)
    except ValueError as error:
        raise ScanError("triangles must have three corners each") from error
    if not array.size:
        return None
    if array.ndim != 2 or array.shape[1] != 3 or array.dtype.kind not in "iu":
        raise ScanError(f"triangles must be integers of shape (T, 3), not {array.dtype} {array.shape}")
    # As unsigned numbers, negative indices are too large, so one pass finds both faults.
    narrow = array.itemsize < 4
    if array.view(array.dtype.str.replace("i", "u")).max() >= point_count or (narrow and array.min() < 0):
        raise ScanError(f"a triangle has a vertex index outside the {point_count:,} points")
    if array.dtype == np.uint32:
        array = array.view(np.int32)
    reserve(0 if array.dtype == np.int32 and array.flags.carray else 4 * array.size)
    return np.require(array, np.int32, ["C", "W", "A", "E"])
