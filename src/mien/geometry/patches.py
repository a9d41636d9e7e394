"""Small height maps of the curved parts of a surface, each in a frame that the surface itself sets."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mien.arrays import Floats, Ints
from mien.geometry.cells import colour_of, neighbours, thin
from mien.jit import kernel, subroutine

VOXEL_MM = 8.0  # Still shows a nose, and gives a face about twenty patches.
PATCH_SIZE = 12
_RADIUS_MM = 60.0  # From a cheek, this reaches the nose and an eye.
_PITCH_MM = 2 * _RADIUS_MM / PATCH_SIZE
_FEWEST_IN_CELL = 6  # A cell that the surface only grazes would repeat its neighbour's patch.
_FEWEST_IN_PATCH = 50
_FLAT_MM = 2.2  # Over 10 cm, walls and tables stray less than this from a plane, and faces more.
_SOLID_MM = 20.0  # Only points that fill the space, and so are no surface, stray this far.
_CELLS_AT_ONCE = 4096  # Bounds the memory that a cluttered room takes.


class Patches(NamedTuple):
    """`images` (P, 2, size, size) holds height and coverage, seen from the convex side.
    `axes` (P, 3, 3) and `origins` (P, 3) are the patches' frames."""

    images: Floats
    axes: Floats
    origins: Floats


def curved_patches(points: Floats, stride: int = 1) -> list[Iterator[Patches]]:
    """Patches all over the (N, 3) float32 points, which turn with the surface, or every `stride`th of them.

    They come as two interleaved halves, each in batches, and are only made when they are taken.
    """
    cells = thin(points, VOXEL_MM)

    def half(colour: int) -> Iterator[Patches]:
        seeds = _seeds(cells.starts, cells.keys, colour, stride)
        for first in range(0, len(seeds), _CELLS_AT_ONCE):
            yield Patches(*_patches(*cells, seeds[first : first + _CELLS_AT_ONCE]))

    return [half(0), half(1)]


@kernel
def _seeds(starts: Ints, keys: Ints, colour: int, stride: int) -> Ints:
    """Every `stride`th of the well-filled cells that have this colour on a checkerboard."""
    seeds, count = np.empty(len(keys), np.int64), 0
    for cell in range(len(keys)):
        if starts[cell + 1] - starts[cell] >= _FEWEST_IN_CELL and colour_of(keys[cell]) == colour:
            seeds[count // stride] = cell
            count += 1
    return seeds[: count // stride]


@kernel
def _patches(
    points: Floats, starts: Ints, keys: Ints, table: Ints, centres: Floats, seeds: Ints
) -> tuple[Floats, Floats, Floats]:
    images = np.empty((len(seeds), 2, PATCH_SIZE, PATCH_SIZE), np.float32)
    axes, origins = np.empty((len(seeds), 3, 3), np.float32), np.empty((len(seeds), 3), np.float32)
    near, offsets = np.empty(126, np.int32), np.empty((4, 125 * 64 + 1), np.float32)
    made = 0
    for cell in seeds:
        cx, cy, cz = centres[cell, 0], centres[cell, 1], centres[cell, 2]
        count = neighbours(table, keys, cell, np.int64(1), near)
        for n in range(count):
            for k in range(3):
                offsets[k, n] = centres[near[n], k] - centres[cell, k]
            offsets[3, n] = starts[near[n] + 1] - starts[near[n]]
        if not _FLAT_MM < _fit_plane(offsets, count, axes[made]) < _SOLID_MM:
            continue
        count = 0
        for n in range(neighbours(table, keys, cell, np.int64(2), near)):
            other = near[n]
            apart = (
                (centres[other, 0] - cx) ** 2 + (centres[other, 1] - cy) ** 2 + (centres[other, 2] - cz) ** 2
            )
            if apart > (_RADIUS_MM + 2 * VOXEL_MM) ** 2:
                continue
            for i in range(np.uint64(starts[other]), np.uint64(starts[other + 1])):
                x, y, z = points[i, 0] - cx, points[i, 1] - cy, points[i, 2] - cz
                weight, at = (
                    np.float32(1) - (x * x + y * y + z * z) * np.float32(_RADIUS_MM**-2),
                    np.uint64(count),
                )
                offsets[0, at], offsets[1, at], offsets[2, at], offsets[3, at] = x, y, z, weight
                count += weight > 0
        if count < _FEWEST_IN_PATCH:
            continue
        _fit_plane(offsets, count, axes[made])
        _orient(offsets, count, axes[made])
        _draw(offsets, count, images[made])
        origins[made, 0], origins[made, 1], origins[made, 2] = cx, cy, cz
        made += 1
    return images[:made], axes[:made], origins[:made]


@subroutine
def _fit_plane(offsets: Floats, count: int, axes: Floats) -> float:
    """Set `axes[2]` to the normal of the plane through `offsets` (rows x, y, z and weight), and
    return their root mean square distance from it."""
    n = x = y = z = xx = xy = xz = yy = yz = zz = np.float32(0)
    for i in range(count):
        a, b, c, w = offsets[0, i], offsets[1, i], offsets[2, i], offsets[3, i]
        n, x, y, z = n + w, x + w * a, y + w * b, z + w * c
        xx, xy, xz = xx + w * a * a, xy + w * a * b, xz + w * a * c
        yy, yz, zz = yy + w * b * b, yz + w * b * c, zz + w * c * c
    x, y, z = x / n, y / n, z / n
    sxx, syy, szz = xx / n - x * x + 0.01, yy / n - y * y + 0.01, zz / n - z * z + 0.01
    sxy, sxz, syz = xy / n - x * y + 0.0, xz / n - x * z + 0.0, yz / n - y * z + 0.0
    # Powers of the covariance's adjugate converge on its least eigenvector.
    p, q, r = syy * szz - syz * syz, sxx * szz - sxz * sxz, sxx * syy - sxy * sxy
    pq, pr, qr = sxz * syz - sxy * szz, sxy * syz - sxz * syy, sxy * sxz - sxx * syz
    for _ in range(4):
        p, q, r, pq, pr, qr = (
            p * p + pq * pq + pr * pr,
            pq * pq + q * q + qr * qr,
            pr * pr + qr * qr + r * r,
            p * pq + pq * q + pr * qr,
            p * pr + pq * qr + pr * r,
            pq * pr + q * qr + qr * r,
        )
    trace = p + q + r
    nx, ny, nz = (p, pq, pr) if p >= max(q, r) else (pq, q, qr) if q >= r else (pr, qr, r)
    nx, ny, nz = nx / trace, ny / trace, nz / trace
    length = np.sqrt(nx * nx + ny * ny + nz * nz)
    nx, ny, nz = nx / length, ny / length, nz / length
    axes[2, 0], axes[2, 1], axes[2, 2] = nx, ny, nz
    spread = (
        nx * nx * sxx + ny * ny * syy + nz * nz * szz + 2 * (nx * ny * sxy + nx * nz * sxz + ny * nz * syz)
    )
    return float(np.sqrt(max(spread, 0.0)))


@subroutine
def _orient(offsets: Floats, count: int, axes: Floats) -> None:
    """Complete `axes` from its normal, and turn `offsets` into that frame: z out of the convex side,
    x the way that the surface bends most, pointing to its steeper end."""
    nx, ny, nz = axes[2, 0], axes[2, 1], axes[2, 2]
    zero = np.float32(0)
    ax, ay, az = (-ny, nx, zero) if abs(nz) < 0.7 else (zero, -nz, ny)
    length = np.sqrt(ax * ax + ay * ay + az * az)
    ax, ay, az = ax / length, ay / length, az / length
    bx, by, bz = ny * az - nz * ay, nz * ax - nx * az, nx * ay - ny * ax
    n = mean = zero
    for i in range(count):
        x, y, z, w = offsets[0, i], offsets[1, i], offsets[2, i], offsets[3, i]
        h = nx * x + ny * y + nz * z
        offsets[0, i], offsets[1, i], offsets[2, i] = ax * x + ay * y + az * z, bx * x + by * y + bz * z, h
        n, mean = n + w, mean + w * h
    bowl = even = odd = skew_a = skew_b = zero
    for i in range(count):
        a, b, h = offsets[0, i], offsets[1, i], (offsets[2, i] - mean / n) * np.sqrt(offsets[3, i])
        ring = h * (a * a + b * b)
        bowl, even, odd = bowl + ring, even + h * (a * a - b * b), odd + h * (a * b + a * b)
        skew_a, skew_b = skew_a + ring * a, skew_b + ring * b
    out = np.float32(-1 if bowl > 0 else 1)
    angle = np.arctan2(-out * odd, -out * even) / np.float32(2)
    cos, sin = np.cos(angle), np.sin(angle)
    if out * (cos * skew_a + sin * skew_b) > 0:
        cos, sin = -cos, -sin
    for i in range(count):
        a, b = offsets[0, i], offsets[1, i]
        offsets[0, i], offsets[1, i] = cos * a + sin * b, out * (cos * b - sin * a)
        offsets[2, i] *= out
    for k, (a, b) in enumerate(((ax, bx), (ay, by), (az, bz))):
        axes[0, k], axes[1, k], axes[2, k] = cos * a + sin * b, out * (cos * b - sin * a), out * axes[2, k]


@subroutine
def _draw(offsets: Floats, count: int, image: Floats) -> None:
    """Spread each point over four pixels of `image` (2, size, size): mean height, and coverage."""
    flat, area = image.reshape(-1), np.uint32(PATCH_SIZE**2)
    flat[:] = 0
    zero, one, middle, last = (
        np.float32(0),
        np.float32(1),
        np.float32((PATCH_SIZE - 1) / 2),
        np.float32(PATCH_SIZE - 1.001),
    )
    for i in range(count):
        u = min(max(offsets[0, i] * np.float32(1 / _PITCH_MM) + middle, zero), last)
        v = min(max(offsets[1, i] * np.float32(1 / _PITCH_MM) + middle, zero), last)
        corner, height = int(v) * PATCH_SIZE + int(u), offsets[2, i]
        u, v = u - np.floor(u), v - np.floor(v)
        for down in range(2):
            for across in range(2):
                at = np.uint32(corner + down * PATCH_SIZE + across)
                weight = (v if down else one - v) * (u if across else one - u)
                flat[at] += weight * height
                flat[at + area] += weight
    for row in range(PATCH_SIZE):
        for column in range(PATCH_SIZE):
            image[0, row, column] /= (image[1, row, column] + 0.05) * _PITCH_MM
            image[1, row, column] = min(2 * image[1, row, column], 1.0)
