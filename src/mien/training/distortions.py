"""Flaws that a whole site can share, put afresh on stored range images at every training step.

Each function spoils a group of (B, S, S) images alike. `strength` is about 1 where the surface check starts
to refuse. The list is broad so that a flaw that is not on it resembles some that are.
"""

from collections.abc import Callable

import numpy as np

from mien.arrays import Floats, Mask
from mien.face.inspector import CELL_PX, LIMITS, Distortion
from mien.geometry.heights import Grid
from mien.synthesis.noise import smooth_noise

Rng = np.random.Generator
_GROUP = 8  # This many people share each flaw, as strangers at one site would.


def distort(images: Floats, labels: Floats, grid: Grid, rng: Rng, share: float, most: float) -> None:
    """Spoil a `share` of the (B, S, S) `images` in place, at strengths up to `most`, and add what was
    done to their (B, 5) `labels`, which are in the order of `Distortion`."""
    x, y = grid.centres()
    central = np.hypot(x / 50, (y - 12) / 55) < 1
    for start in range(0, len(images), _GROUP):
        if rng.random() > share:
            continue
        group, strength = images[start : start + _GROUP], rng.uniform(0.15, most)
        kind, done = rng.random(), np.zeros((len(group), len(LIMITS)))
        if kind < 0.2:
            done[:] = Distortion(blur_mm=strength * LIMITS.blur_mm)
            changed = _blurred(group, grid, *(strength * LIMITS.blur_mm * rng.uniform(0.8, 1.2, 2)))
        elif kind < 0.32:
            done[:] = Distortion(step_mm=strength * LIMITS.step_mm)
            changed = _terraced(group, grid, rng, strength * LIMITS.step_mm)
        elif kind < 0.44:
            changed = np.where(_holes(grid, rng), np.nan, group)
        else:
            changed = _OTHERS[rng.integers(len(_OTHERS))](group, grid, rng, strength)
            change = np.nan_to_num(changed - group)[:, central].clip(-8, 8)
            done[:, -1] = change.std(axis=1)
        group[:] = changed
        own = labels[start : start + _GROUP]
        own[:] = np.where(done > 0, np.hypot(own, done), own)


def spoiled(images: Floats, covers: Mask | None, grid: Grid, rng: Rng) -> Floats:
    """Fresh faults on stored images, so that the network cannot learn them by heart."""
    batch = images.astype(np.float32)
    distort(batch, np.zeros((len(batch), len(LIMITS))), grid, rng, share=0.2, most=1.0)
    if covers is not None:  # The surface check blanks covers, but will miss some.
        blanked = covers & (rng.random((len(batch), 1, 1)) < 0.8)
        batch[blanked.repeat(CELL_PX, axis=1).repeat(CELL_PX, axis=2)] = np.nan
    size = batch.shape[1]
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j].astype(np.float32)
    for image in batch:
        tilt = rng.normal(0, 0.35, 3).tolist()
        image += tilt[0] * x + tilt[1] * y + tilt[2]
        kind = rng.random()
        if kind < 0.12:  # Cropped close, as in some databases.
            image[
                np.hypot(x / rng.uniform(0.75, 1.1), (y - rng.uniform(0, 0.2)) / rng.uniform(0.85, 1.3)) > 1
            ] = np.nan
        elif kind < 0.2:  # Holes at the eyes or the brows, where scanners often fail.
            image[
                np.hypot((abs(x) - 0.46) / rng.uniform(0.1, 0.3), (y + rng.choice([0.33, 0.62])) / 0.1) < 1
            ] = np.nan
        elif kind < 0.35:  # A local swelling or dent.
            cx, cy, width = rng.uniform(-0.8, 0.8), rng.uniform(-0.9, 0.9), rng.uniform(0.08, 0.3)
            image += rng.normal(0, 12 * width) * np.exp(-((x - cx) ** 2 + (y - cy) ** 2) / width**2)
    return batch


def stretch(images: Floats, covers: Floats, labels: Floats, grid: Grid, rng: Rng, share: float) -> None:
    """Stretch a `share` of the images in place, each by its own amount, with their covers by cell."""
    cells = Grid(
        covers.shape[1], grid.pitch_mm * grid.size / covers.shape[1], grid.centre_y_mm, grid.reach_mm
    )
    for row in np.flatnonzero(rng.random(len(images)) < share):
        depth, width = rng.normal(0, (LIMITS.depth, LIMITS.width)) * rng.permutation([0.8, 0.1])
        # The finder takes size out, and with it part of each stretch.
        across, up, deep = np.exp(np.array([width / 2, -width / 2, depth]) - depth * rng.uniform(0, 0.3))
        for planes, own, gain in ((images, grid, deep), (covers, cells, 1)):
            x, y = own.centres()
            planes[row] = gain * own.sample(planes[row], x / across, y / up)
        labels[row] += Distortion(depth=depth, width=width)


def _field(grid: Grid, rng: Rng, wavelength_mm: float) -> Floats:
    """A smooth (S, S) field of about unit variance, which is the same on both sides half of the time."""
    x, y = grid.centres()
    across = np.hypot(x, 4) if rng.random() < 0.5 else x
    return smooth_noise(rng, across.ravel(), y.ravel(), wavelength_mm).reshape(x.shape)


def _along(grid: Grid, rng: Rng) -> Floats:
    """(S, S) distances in mm along a random direction, which is often a sensor's rows or columns."""
    x, y = grid.centres()
    angle = rng.uniform(0, 7) if rng.random() < 0.4 else rng.integers(4) * np.pi / 2 + rng.normal(0, 0.1)
    return (np.cos(angle) * x + np.sin(angle) * y).astype(np.float32)


def _blurred(images: Floats, grid: Grid, across_mm: float, down_mm: float) -> Floats:
    seen, across, down = np.isfinite(images), grid.gaussian(float(across_mm)).T, grid.gaussian(float(down_mm))
    total, weight = (down @ plane @ across for plane in (np.where(seen, images, 0), seen.astype(np.float32)))
    return np.where(seen, total / (weight + 1e-9), np.nan)


def _terraced(images: Floats, grid: Grid, rng: Rng, step_mm: float) -> Floats:
    """Depth rounded to steps, by a sensor that stood a little to one side of each face."""
    x, y = grid.centres()
    lean_x, lean_y, phase = (rng.normal(0, sd, (len(images), 1, 1)) for sd in (0.2, 0.12, 9))
    depth = (images + lean_x * x + lean_y * y + phase) / step_mm
    stepped = (images + step_mm * (np.rint(depth) - depth)).astype(np.float32)
    return _blurred(stepped, grid, *[rng.uniform(0.5, 1.3)] * 2)


def _holes(grid: Grid, rng: Rng) -> np.ndarray:
    """Patches, stripes or one side of the image."""
    kind = rng.random()
    if kind < 0.5:
        return _field(grid, rng, rng.uniform(5, 35)) > rng.uniform(0.4, 1.4)
    if kind < 0.7:
        return _along(grid, rng) / rng.uniform(12, 60) % 1 < rng.uniform(0.1, 0.35)
    return _along(grid, rng) > rng.uniform(10, 50)


def _dented(images: Floats, grid: Grid, rng: Rng, strength: float) -> Floats:
    wavelength_mm = float(np.exp(rng.uniform(np.log(9), np.log(70))))
    return images + strength * (1.2 + wavelength_mm / 40) * _field(grid, rng, wavelength_mm)


def _bumped(images: Floats, grid: Grid, rng: Rng, strength: float) -> Floats:
    """A few local swellings or pits."""
    bumps = np.maximum(_field(grid, rng, rng.uniform(10, 30)) - 0.8, 0)
    return images + rng.choice([-9, 9]) * strength * bumps


def _rippled(images: Floats, grid: Grid, rng: Rng, strength: float) -> Floats:
    """Waves across the image, as from motion under a projector, or with depth, as from time of flight."""
    place = _along(grid, rng) if rng.random() < 0.7 else images / 2
    waves = np.sin(place * (2 * np.pi / rng.uniform(8, 60)) + rng.uniform(0, 7))
    return images + 2.2 * strength * waves


def _warped(images: Floats, grid: Grid, rng: Rng, strength: float) -> Floats:
    """Features moved sideways, as by a bad lens model or a head that moved during the scan."""
    wavelength_mm = rng.uniform(25, 90)
    moved = (
        axis + strength * wavelength_mm / 20 * _field(grid, rng, wavelength_mm) for axis in grid.centres()
    )
    return grid.sample(images, *moved)


def _sharpened(images: Floats, grid: Grid, rng: Rng, strength: float) -> Floats:
    """Relief of some width made deeper, or shallower."""
    sigma_mm = rng.uniform(3, 16)
    detail = (images - _blurred(images, grid, sigma_mm, sigma_mm)).clip(-15, 15)
    return images + detail * (5 * strength / sigma_mm) * (-0.8 if sigma_mm > 8 and rng.random() < 0.5 else 1)


def _blocky(images: Floats, grid: Grid, rng: Rng, strength: float) -> Floats:
    """A coarse image enlarged without interpolation."""
    width_mm, shift_mm = 2 + 6 * strength, rng.uniform(0, 9)
    return grid.sample(
        images, *(np.rint((a + shift_mm) / width_mm) * width_mm - shift_mm for a in grid.centres())
    )


def _bent_in_depth(images: Floats, grid: Grid, rng: Rng, strength: float) -> Floats:
    """A depth response that is not linear, which at its worst cuts the nose off."""
    beyond = np.maximum(images - rng.uniform(-30, -5), 0)
    return images - beyond * float(np.clip(0.6 * strength * rng.choice([1, 1, -0.6]), -1, 1))


def _seamed(images: Floats, grid: Grid, rng: Rng, strength: float) -> Floats:
    """Two views that were merged out of register."""
    (x, y), (right, up, out) = grid.centres(), rng.normal(0, 2.5 * strength, 3).tolist()
    return np.where(
        _along(grid, rng) > rng.normal(0, 20), grid.sample(images, x + right, y + up) + out, images
    )


_OTHERS: list[Callable[[Floats, Grid, Rng, float], Floats]] = [
    _dented,
    _dented,
    _bumped,
    _rippled,
    _warped,
    _sharpened,
    _blocky,
    _bent_in_depth,
    _seamed,
]
