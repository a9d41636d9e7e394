"""Lens distortion: from where a ray lands on the image to where it points."""

import math
from dataclasses import dataclass

import numpy as np

from mien.arrays import Floats
from mien.errors import ScanError, ScanFault

MODELS = ("brown_conrady", "modified_brown_conrady", "inverse_brown_conrady")
_STEEPEST_RAY = 3.0  # As a tangent, 72° off axis. The widest depth cameras see 60°.
_RADII = 4096  # Enough that interpolating between them is exact to a ten-thousandth of a pixel.
_ROUNDS = 4  # Tangential terms are small, and each round shrinks their error about tenfold or more.


@dataclass(frozen=True)
class Distortion:
    """A lens's departure from a pinhole.

    Attributes:
        coefficients: In OpenCV's order: k1, k2, p1, p2, then optionally k3, and for the rational model k4,
            k5 and k6.
        model: "brown_conrady" takes a ray to its place on the image, as OpenCV and ROS do.
            "modified_brown_conrady" applies the tangential terms after the radial ones.
            "inverse_brown_conrady" takes a place on the image to its ray.
    """

    coefficients: tuple[float, ...]
    model: str = "brown_conrady"

    def __post_init__(self) -> None:
        if self.model not in MODELS:
            raise ScanError(
                f"mien does not know the lens model {self.model[:60]!r}; undistort the frames and give "
                f"pinhole intrinsics, or calibrate with one of {', '.join(MODELS)} or rational_polynomial",
                ScanFault.WRONG_INTRINSICS,
            )
        values = tuple(map(float, self.coefficients))
        if len(values) < 4 or len(values) in (6, 7) or any(values[8:]) or not math.isfinite(sum(values)):
            raise ScanError(
                "lens distortion needs 4, 5 or 8 finite coefficients: k1, k2, p1, p2, k3, k4, k5, k6",
                ScanFault.WRONG_INTRINSICS,
            )
        object.__setattr__(self, "coefficients", (*values, 0.0, 0.0, 0.0, 0.0)[:8])

    def rays(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The rays, as x/z and y/z, of places on the image in focal lengths from the principal point.

        They are NaN beyond where the polynomial turns back, since no ray lands there.
        """
        with np.errstate(all="ignore"):
            if self.model == "inverse_brown_conrady":
                squared = x * x + y * y
                gain, (across, down) = self._radial(squared), self._tangential(x, y, squared)
                return x * gain + across, y * gain + down
            radii = np.linspace(0, _STEEPEST_RAY, _RADII)
            gains = self._radial(radii**2)
            rising = np.append(True, np.logical_and.accumulate(np.diff(radii * gains) > 0))
            landings, shrinks = (radii * gains)[rising], 1 / gains[rising]
            bent_x, bent_y = x, y
            for _ in range(_ROUNDS):
                shrink = np.interp(np.hypot(bent_x, bent_y), landings, shrinks, right=np.nan)
                ray_x, ray_y = bent_x * shrink, bent_y * shrink
                at_x, at_y = (bent_x, bent_y) if self.model == "modified_brown_conrady" else (ray_x, ray_y)
                across, down = self._tangential(at_x, at_y, ray_x**2 + ray_y**2)
                bent_x, bent_y = x - across, y - down
            return ray_x, ray_y

    def _radial(self, squared: Floats) -> Floats:
        k1, k2, _, _, k3, k4, k5, k6 = self.coefficients
        return np.polyval([k3, k2, k1, 1], squared) / np.polyval([k6, k5, k4, 1], squared)

    def _tangential(self, x: Floats, y: Floats, squared: Floats) -> tuple[Floats, Floats]:
        p1, p2 = self.coefficients[2:4]
        return 2 * p1 * x * y + p2 * (squared + 2 * x * x), 2 * p2 * x * y + p1 * (squared + 2 * y * y)
