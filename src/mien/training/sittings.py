"""Sensors and sittings for training, which range wider than everyday ones."""

from dataclasses import replace

import numpy as np

from mien.synthesis.people import Person
from mien.synthesis.sensors import DepthCamera, Scanner, Sensor
from mien.synthesis.sittings import Sitting


def any_camera(rng: np.random.Generator) -> DepthCamera:
    """From a phone held close to a noisy camera across a desk."""
    camera = DepthCamera.draw(rng)
    flaws = replace(camera.flaws, noise_mm=rng.uniform(0.2, 2.2))
    return replace(camera, distance_mm=rng.uniform(480, 950), flaws=flaws)


def any_scanner(rng: np.random.Generator) -> Scanner:
    """Many scans reach us decimated, so some are as coarse as the finder accepts."""
    scanner = Scanner.draw(rng)
    if rng.random() < 0.75:
        return scanner
    pitch_mm = rng.uniform(3, 5)
    flaws = replace(scanner.flaws, blur_px=rng.uniform(0, 2) / pitch_mm, steepest_deg=87, holes=0)
    return replace(scanner, pitch_mm=pitch_mm, meshed=rng.random() < 0.8, flaws=flaws)


def any_sitting(sensor: Sensor, person: Person, rng: np.random.Generator) -> Sitting:
    sitting = Sitting.draw(sensor, person, rng)
    yaw, pitch = rng.choice([1, 1, 1.3], 2) ** (1, 2)
    return replace(
        sitting, yaw_deg=yaw * sitting.yaw_deg, pitch_deg=pitch * sitting.pitch_deg, size=rng.normal(1, 0.008)
    )
