"""Flaws that all of a site's scans can share. Each function gives one generated person's flawed scan."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

import mien
from mien.synthesis.sensors import DepthCamera, Flaws
from mien.synthesis.sittings import Sitting

CLEAN = Flaws(noise_mm=0.5, grain_px=1, blur_px=0.5, step_mm=1, steepest_deg=82, holes=0, spikes=0, warp_mm=0)


def frame(head, person, rng, distance_mm=500, **sitting):
    """A good, nearly frontal depth frame in millimetres, and its camera."""
    turn = {"yaw_deg": rng.normal(0, 4), "pitch_deg": rng.normal(0, 3)}
    return Sitting(DepthCamera(distance_mm, CLEAN), **turn, **sitting).capture(head, person, rng, 280).frame


def scan(depth, camera):
    return mien.Scan.from_depth(np.rint(depth).clip(0).astype("u2"), camera)


def filtered(depth, smooth):
    """A linear filter that leaves holes out."""
    seen = depth > 0
    return seen * smooth(depth) / np.maximum(smooth(seen.astype(float)), 1e-6)


def covered_by(cover):
    return lambda *who: scan(*frame(*who, cover=cover))


def smoothed(sigma_px):
    def flaw(*who):
        depth, camera = frame(*who)
        return scan(filtered(depth, lambda image: ndimage.gaussian_filter(image, sigma_px)), camera)

    return flaw


def whole_pixel_stereo(*who):
    depth, camera = frame(*who, distance_mm=600)
    return scan((depth > 0) * 33_000 / np.rint(33_000 / np.maximum(depth, 100)), camera)


def wrong_focal_length(*who):
    depth, camera = frame(*who)
    return scan(depth, replace(camera, fx=700, fy=700))


def shrunk(*who):
    return mien.Scan(0.82 * scan(*frame(*who)).points)


def processed(change):
    """A filter in the camera's driver."""

    def flaw(*who):
        depth, camera = frame(*who)
        return scan((depth > 0) * change(depth), camera)

    return flaw


def resampled(source):
    """Each pixel shows the one that `source` names. Both count from the middle of the face."""

    def change(depth):
        middle = np.reshape(
            ndimage.center_of_mass((depth > 0) & (depth < depth[depth > 0].min() + 40)), (2, 1, 1)
        )
        return ndimage.map_coordinates(depth, middle + source(*(np.indices(depth.shape) - middle)), order=0)

    return processed(change)


# Training has seen flaws of these kinds.
KNOWN = {
    **{cover: covered_by(cover) for cover in ("mask", "blindfold", "visor", "hand")},
    "smoothed by 6.5 mm": smoothed(7.5),
    "smoothed by 4 mm": smoothed(4.6),
    "whole-pixel stereo": whole_pixel_stereo,
    "wrong focal length": wrong_focal_length,
    "0.82 of life size": shrunk,
}
# These were written once training was over.
UNSEEN = {
    "median filter": processed(lambda depth: ndimage.median_filter(depth, 11)),
    "interlaced rows": processed(lambda depth: depth + 3.0 * (np.arange(len(depth)) // 2 % 2)[:, None]),
    "hollows filled": processed(lambda depth: ndimage.grey_opening(depth, size=15)),
    "rolling shutter": resampled(lambda row, column: (row, column + 0.12 * row)),
    "barrel distortion": resampled(
        lambda row, column: np.array([row, column]) * (1 + 6e-6 * (row**2 + column**2))
    ),
}
