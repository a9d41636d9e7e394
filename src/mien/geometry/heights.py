"""Points to a range image: the nearest layer, without spikes, with small holes filled."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mien.arrays import Floats, Ints, Mask
from mien.jit import kernel, subroutine

# Spikes, and hidden layers that show through, are at most twice this wide.
_SPECK_MM = 3.5
_RUN = 16  # Pixels that are interpolated together, in SIMD lanes.


@dataclass(frozen=True)
class Grid:
    """A square image of the plane z = 0, seen from +z, centred on x = 0 and y = `centre_y_mm`.

    Row 0 is the top. `reach_mm` is how far from a pixel the points that fill it may lie.
    """

    size: int
    pitch_mm: float
    centre_y_mm: float
    reach_mm: float

    def __post_init__(self) -> None:
        if not (
            8 <= self.size <= 1024 and 0.1 <= self.pitch_mm <= 50 and 0 < self.reach_mm <= 20 * self.pitch_mm
        ):
            raise ValueError("a grid has 8 to 1,024 pixels of 0.1 to 50 mm, and reaches at most 20 of them")

    @property
    def left_mm(self) -> float:
        return -self.size * self.pitch_mm / 2

    @property
    def top_mm(self) -> float:
        return self.centre_y_mm - self.left_mm

    def centres(self) -> tuple[Floats, Floats]:
        """The x and the y of every pixel, each (size, size). They must not be changed."""
        return self._centres

    def points(self, heights: Floats) -> Floats:
        """The valid pixels of a range image as (N, 3) points."""
        return np.stack([*self.centres(), heights], axis=-1, dtype=np.float32)[np.isfinite(heights)]

    def sample(self, heights: Floats, x: Floats, y: Floats) -> Floats:
        """The (..., size, size) images at the places `x` and `y`, interpolated bilinearly. Beyond their
        edges they keep the edge's value."""
        x, y = (x, y) if x.shape == y.shape else np.broadcast_arrays(x, y)
        images = np.ascontiguousarray(heights, np.float32).reshape(-1, self.size, self.size)
        found = _bilinear(images, x.astype(np.float32).ravel(), y.astype(np.float32).ravel(), self._corner)
        return found.reshape(heights.shape[:-2] + x.shape)

    def gaussian(self, sigma_mm: float) -> Floats:
        """The (size, size) matrix G for which `G @ image @ G.T` is a Gaussian blur. It has no far tails,
        whose denormal numbers would make products slow."""
        steps = np.arange(self.size, dtype=np.float32) * self.pitch_mm
        weights = np.exp(-0.5 * ((steps - steps[:, None]) / sigma_mm) ** 2)
        return weights * (weights > 1e-8) / weights.sum(axis=1, keepdims=True)

    def occupied(self, points: Floats) -> Mask:
        """Mark, in a (size, size) image, the pixels that any of the (N, 3) points falls in."""
        occupied = np.zeros(self.size**2 + 1, bool)
        _mark(_place(points.reshape(-1), self.size, self._corner)[2], occupied)
        return occupied[:-1].reshape(self.size, self.size)

    def accumulate(self, points: Floats, weight: float, sums: Floats) -> None:
        """Add each of the (N, 3) float32 points, and a 1, times `weight` to its pixel's row of `sums`, which
        is (size², 4)."""
        _accumulate(points, _place(points.reshape(-1), self.size, self._corner)[2], weight, sums)

    def render(self, points: Floats) -> Floats:
        """The (size, size) heights of (N, 3) float32 points, NaN where there is no surface."""
        # A steep slope and sensor noise both spread one pixel's heights.
        layer_mm = 2.0 + 1.5 * self.pitch_mm
        window, reach = (max(1, round(mm / self.pitch_mm)) for mm in (_SPECK_MM, self.reach_mm))
        return _render(points, self.size, self._corner, layer_mm, window, reach)

    @cached_property
    def _centres(self) -> tuple[Floats, Floats]:
        steps = (np.arange(self.size, dtype=np.float32) + 0.5) * self.pitch_mm
        x, y = np.meshgrid(self.left_mm + steps, self.top_mm - steps)
        x.flags.writeable = y.flags.writeable = False
        return x, y

    @cached_property
    def _corner(self) -> Floats:
        return np.array([self.left_mm, self.top_mm, self.pitch_mm], "f4")


@kernel
def _render(points: Floats, size: int, corner: Floats, layer_mm: float, window: int, reach: int) -> Floats:
    """One call, because each return to Python may have to wait for another thread."""
    columns, rows, pixels = _place(points.reshape(-1), size, corner)
    top, sums = _bin(points, columns, rows, pixels, size, layer_mm)
    _drop_specks(top, window, 1.0, layer_mm)
    _drop_specks(top, window, -1.0, layer_mm)
    return _interpolate(top, sums, reach)


@kernel
def _place(flat: Floats, size: int, corner: Floats) -> tuple[Floats, Floats, Ints]:
    """Each point's column and row, counted from the image's corner, and its pixel (size² if outside).

    `corner` is the image's left, its top and its pitch, in millimetres.
    """
    left_mm, top_mm, pitch_mm = corner[0], corner[1], corner[2]
    count, edge = len(flat) // 3, np.float32(size)
    columns, rows, pixels = (
        np.empty(count, np.float32),
        np.empty(count, np.float32),
        np.empty(count, np.uint32),
    )
    for i in range(count):
        columns[i], rows[i] = u, v = (flat[3 * i] - left_mm) / pitch_mm, (top_mm - flat[3 * i + 1]) / pitch_mm
        inside = (u >= 0) & (u < edge) & (v >= 0) & (v < edge)
        pixels[i] = np.int32(np.floor(v) * edge + np.floor(u) if inside else edge * edge)
    return columns, rows, pixels


@kernel
def _mark(pixels: Ints, marks: Mask) -> None:
    for pixel in pixels:
        marks[pixel] = True


@kernel
def _bilinear(images: Floats, x: Floats, y: Floats, corner: Floats) -> Floats:
    """(N, size, size) images at (P,) places, as (N, P)."""
    found, last = np.empty((len(images), len(x)), np.float32), images.shape[1] - 1.001
    for n in range(len(images)):
        for i in range(len(x)):
            u, v = (x[i] - corner[0]) / corner[2] - 0.5, (corner[1] - y[i]) / corner[2] - 0.5
            u, v = min(u, last) if u > 0 else 0.0, min(v, last) if v > 0 else 0.0
            column, row = int(u), int(v)
            u, v = u - column, v - row
            upper = (1 - u) * images[n, row, column] + u * images[n, row, column + 1]
            lower = (1 - u) * images[n, row + 1, column] + u * images[n, row + 1, column + 1]
            found[n, i] = (1 - v) * upper + v * lower
    return found


@kernel
def _accumulate(points: Floats, pixels: Ints, weight: float, sums: Floats) -> None:
    for i in range(len(pixels)):
        if pixels[i] < len(sums):
            for k in range(3):
                sums[pixels[i], k] += weight * points[i, k]
            sums[pixels[i], 3] += weight


@subroutine
def _bin(
    points: Floats, columns: Floats, rows: Floats, pixels: Ints, size: int, layer_mm: float
) -> tuple[Floats, Floats]:
    """Each pixel's greatest z (-inf if empty), and the (size, size, 4) sums of column, row, z and 1
    over its points within `layer_mm` of that."""
    top, sums = np.full(size * size + 1, -np.inf, np.float32), np.zeros((size * size + 1, 4), np.float32)
    for i in range(len(pixels)):
        top[pixels[i]] = max(top[pixels[i]], points[i, 2])
    for i in range(len(pixels)):
        pixel, z = pixels[i], points[i, 2]
        if z > top[pixel] - layer_mm:
            sums[pixel, 0] += columns[i]
            sums[pixel, 1] += rows[i]
            sums[pixel, 2] += z
            sums[pixel, 3] += np.float32(1)
    return top[:-1].reshape(size, size), sums[:-1].reshape(size, size, 4)


@subroutine
def _drop_specks(top: Floats, window: int, sign: float, tolerance_mm: float) -> None:
    """Empty the pixels of `top` that lie in narrow pits (`sign` 1) or on narrow peaks (`sign` -1).

    A morphological closing keeps slopes and steps, and fills only what is narrower than its window.
    """
    size, span = len(top), 2 * window
    stride = size + 2 * span
    image = np.full(stride * stride, -np.inf, np.float32)
    for row in range(size):
        for column in range(size):
            if top[row, column] > -np.inf:
                image[(row + span) * stride + column + span] = sign * top[row, column]
    # Four running maxima, in place, with a change of sign half way. Together they undo the padding.
    for stage in range(4):
        shifted = image[(stride if stage % 2 else 1) :]
        for _ in range(span):
            for i in range(len(shifted)):
                image[i] = shifted[i] if shifted[i] > image[i] else image[i]
        if stage == 1:
            for i in range(len(image)):
                image[i] = -image[i]
    for row in range(size):
        for column in range(size):
            if -image[row * stride + column] - sign * top[row, column] > tolerance_mm:
                top[row, column] = -np.inf


@subroutine
def _interpolate(top: Floats, sums: Floats, reach: int) -> Floats:
    """Each pixel's height on a plane fitted to the pixels around it, out to `reach` pixels if need be.

    An empty pixel is filled only if its neighbours surround it: holes close, but edges do not grow.
    """
    size, stride = len(top), len(top) + 2 * reach + _RUN
    # Each pixel's mean column, row and z, and whether it has any, on a margin of empty pixels.
    means = np.zeros((4, (size + 2 * reach) * stride), np.float32)
    for row in range(size):
        for column in range(size):
            if top[row, column] > -np.inf:
                for k in range(4):
                    means[k, (row + reach) * stride + column + reach] = (
                        sums[row, column, k] / sums[row, column, 3]
                    )
    heights, moments = np.empty((size, size), np.float32), np.empty((9, _RUN), np.float32)
    run = np.empty(_RUN, np.float32)
    for row in range(size):
        for first in range(0, size, _RUN):
            for i in range(_RUN):
                run[i] = np.nan if first + i < size else 0
            for radius in range(1, reach + 1):
                _moments(means, stride, reach, row, first, radius, moments)
                if not _fill(moments, means[3, (row + reach) * stride + first + reach :], run):
                    break
            for i in range(min(_RUN, size - first)):
                heights[row, first + i] = run[i]
    return heights


@subroutine
def _fill(moments: Floats, measured: Floats, run: Floats) -> int:
    """Give the NaN pixels of a run the heights of their planes, and count those that stay NaN."""
    # The small ridge flattens the plane where the neighbours lie on a line.
    ridge, one, waiting = np.float32(0.004), np.float32(1), 0
    for i in range(len(run)):
        share = one / moments[0, i]
        u, v, z = moments[1, i] * share, moments[2, i] * share, moments[3, i] * share
        uu, vv = moments[4, i] * share - u * u + ridge, moments[6, i] * share - v * v + ridge
        uv, uz, vz = (
            moments[5, i] * share - u * v,
            moments[7, i] * share - u * z,
            moments[8, i] * share - v * z,
        )
        inverse = one / (uu * vv - uv * uv)
        pull_u, pull_v = (vv * u - uv * v) * inverse, (uu * v - uv * u) * inverse
        filled = np.isnan(run[i]) & ((measured[i] > 0) | (pull_u * u + pull_v * v < one))
        run[i] = z - pull_u * uz - pull_v * vz if filled else run[i]
        waiting += np.isnan(run[i])
    return waiting


@subroutine
def _moments(means: Floats, stride: int, margin: int, row: int, first: int, radius: int, out: Floats) -> None:
    """For a run of pixels at once, the weighted sums of 1, u, v, z, uu, uv, vv, uz and vz over the
    neighbours within `radius`, where u and v are their offsets in pixels."""
    falloff, one = np.float32(2.5 / (radius * radius)), np.float32(1)
    centre_u, centre_v, flat = np.float32(first + 0.5), np.float32(row + 0.5), out.reshape(-1)
    flat[:] = 0
    for r in range(row - radius, row + radius + 1):
        for c in range(first - radius, first + radius + 1):
            start = np.uint64((r + margin) * stride + c + margin)
            for i in range(out.shape[1]):
                at = start + np.uint64(i)
                u, v, z = (
                    means[0, at] - centre_u - np.float32(np.int32(i)),
                    means[1, at] - centre_v,
                    means[2, at],
                )
                w = one + falloff * (u * u + v * v)
                w = means[3, at] / (w * w)
                for k, term in enumerate((one, u, v, z, u * u, u * v, v * v, u * z, v * z)):
                    flat[k * _RUN + i] += w * term
