"""A depth camera's intrinsics: whether they can be right, and the points that they make of a frame."""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from mien.arrays import Floats
from mien.depth_frames import DepthFrame
from mien.errors import ScanError, ScanFault
from mien.lens import Distortion
from mien.memory import reserve

# Real cameras' pixels are square to within a percent or two. A face stretched by more than this is missed.
_MOST_STRETCH = 0.05
_SHORTEST_FOCAL = 0.15  # As a share of the image's width: a view 147° wide.
# No camera counts in steps of over 5 cm, so a smaller depth scale is the size of one count.
_FEWEST_COUNTS_PER_METRE = 20.0
_COARSEST_COUNT_M = 0.01  # A smaller size of a count is in metres, and a larger one in millimetres.
_MOST_KEPT_RAYS = 2_100_000  # The rays of a frame up to full HD are worked out once, and not for each frame.
_DEEPEST_MM = 1e12  # Anything deeper stands for no reading, as infinity does.


@dataclass(frozen=True)
class Intrinsics:
    """A depth camera.

    Attributes:
        width, height: The size of the image that the other values are for.
        fx, fy: The focal length in pixels.
        cx, cy: The principal point in pixels, where the middle of the first pixel is 0.
        depth_scale: Counts per metre.
        distortion: The lens's distortion, if the frames still have it.
        cropped: Whether the frames were cut out of larger ones, so that the principal point may lie outside.
        modes: The same camera's intrinsics for frames of other shapes.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    depth_scale: float = 1000.0
    distortion: Distortion | None = None
    cropped: bool = False
    modes: tuple["Intrinsics", ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        sizes = (self.width, self.height, self.fx, self.fy, self.depth_scale)
        if not all(0 < size < math.inf for size in sizes) or not math.isfinite(self.cx + self.cy):
            raise _wrong("intrinsics need a positive size, focal length and depth scale")

    def rescaled(self, width: int, height: int) -> "Intrinsics":
        """The same camera at another resolution."""
        for mode in (self, *self.modes):
            across, down = width / mode.width, height / mode.height
            # A frame that only lacks a few rows or columns is cut, and not resized.
            if abs(across / down - 1) <= 0.01 and (across == 1) == (down == 1):
                cx, cy = (mode.cx + 0.5) * across - 0.5, (mode.cy + 0.5) * down - 0.5
                lens = (mode.fx * across, mode.fy * down, cx, cy)
                return Intrinsics(width, height, *lens, self.depth_scale, mode.distortion, mode.cropped)
        raise _wrong(
            f"the intrinsics are for {self.width}x{self.height}, which is not the shape of this "
            f"{width}x{height} image; give the intrinsics of the depth stream"
        )

    def check_lens(self) -> None:
        """Raise a `ScanError` that names the cause if no real camera has these values."""
        longer, size = max(self.width, self.height), f"{self.width}x{self.height}"
        if max(self.fx, self.fy) < _SHORTEST_FOCAL * longer:
            raise _wrong(
                f"a focal length of {self.fx:g} is too short for a {size} image; give fx, fy, cx and cy in "
                "pixels, not in millimetres or as shares of the image"
            )
        if abs(math.log(self.fx) - math.log(self.fy)) > _MOST_STRETCH + 2 / longer:
            raise _wrong(
                f"the focal lengths fx {self.fx:g} and fy {self.fy:g} differ, and a camera's are nearly "
                "equal; correct the one that is wrong"
            )
        inside = 0 < self.cx + 0.5 < self.width and 0 < self.cy + 0.5 < self.height
        if not self.cropped and (not inside or (self.cx == self.cy == 0 and longer > 2)):
            raise _wrong(
                f"the principal point ({self.cx:g}, {self.cy:g}) is not inside the {size} image, so these "
                "may be another stream's values; give the depth stream's, or the width and height that these "
                'are for, or "cropped": true if the frames were cut out of larger ones'
            )

    def mm_per_count(self) -> float:
        """The step of the depth. Raises a `ScanError` if the depth scale was given upside down."""
        if self.depth_scale < _FEWEST_COUNTS_PER_METRE:
            unit, per_metre = ("m", 1) if self.depth_scale < _COARSEST_COUNT_M else ("mm", 1000)
            raise ScanError(
                f"the depth scale is counts per metre; for {self.depth_scale:g} {unit} a count, give "
                f"{per_metre / self.depth_scale:g}",
                ScanFault.WRONG_SCALE,
            )
        return 1000 / self.depth_scale

    def rays(self) -> tuple[Floats, Floats]:
        """Each pixel's ray as x/z and y/z. Both broadcast to (height, width), and must not be changed."""
        reserve(30 * (self.width + self.height))
        if self.distortion is None:
            return _straight_rays(self)
        reserve(8 * self.width * self.height)
        return (_kept_rays if self.width * self.height <= _MOST_KEPT_RAYS else _bent_rays)(self)

    def unproject(self, depth: Floats, mm_per_count: float = 1.0) -> Floats:
        """The (rows, columns) depths above 0, row by row, as (N, 3) points: x right, y down, z away."""
        return self.frame(depth, mm_per_count).every(1)

    def frame(self, depth: Floats, mm_per_count: float) -> DepthFrame:
        """A copy of the (rows, columns) depths, ready to be unprojected."""
        reserve(7 * depth.size)
        same = depth.shape == (self.height, self.width)
        across, down = (self if same else replace(self, width=depth.shape[1], height=depth.shape[0])).rays()
        with np.errstate(over="ignore", invalid="ignore"):
            counts: Floats = np.array(depth, np.uint16 if depth.dtype == np.uint16 else np.float32, order="C")
            if counts.dtype == np.float32:
                counts[~((counts > 0) & (counts < _DEEPEST_MM / mm_per_count))] = 0
        if self.distortion is not None:  # A pixel outside the lens's circle has no ray.
            counts[~(np.isfinite(across) & np.isfinite(down))] = 0
        readings = int(np.count_nonzero(counts))
        reserve(12 * readings)
        return DepthFrame(counts, across, down, mm_per_count, readings)


def _wrong(message: str) -> ScanError:
    return ScanError(message, ScanFault.WRONG_INTRINSICS)


def _places(camera: Intrinsics) -> tuple[Floats, Floats]:
    """The pixels' (1, width) and (height, 1) distances from the principal point, in focal lengths."""
    rows, columns = np.arange(camera.height)[:, None], np.arange(camera.width)[None]
    with np.errstate(over="ignore"):
        x, y = (columns - camera.cx) / camera.fx, (rows - camera.cy) / camera.fy
    return x.clip(-1e6, 1e6), y.clip(-1e6, 1e6)


@lru_cache(maxsize=4)
def _straight_rays(camera: Intrinsics) -> tuple[Floats, Floats]:
    x, y = _places(camera)
    return x.astype(np.float32), y.astype(np.float32)


def _bent_rays(camera: Intrinsics) -> tuple[Floats, Floats]:
    assert camera.distortion is not None
    x, y = _places(camera)
    rays, band = np.empty((2, camera.height, camera.width), np.float32), 1 + 16_000 // camera.width
    reserve(120 * band * camera.width)
    with np.errstate(over="ignore"):
        for top in range(0, camera.height, band):
            rays[:, top : top + band] = camera.distortion.rays(x, y[top : top + band])
    return rays[0], rays[1]


_kept_rays = lru_cache(maxsize=4)(_bent_rays)
