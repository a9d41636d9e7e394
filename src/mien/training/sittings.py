"""Sensors and sittings for training, which range wider than everyday ones."""

import math
from dataclasses import replace

import numpy as np

from mien.face.inspector import LIMITS, Distortion
from mien.synthesis.covers import draw_cover
from mien.synthesis.people import Person, Population
from mien.synthesis.sensors import DepthCamera, Modeller, Scanner, Sensor
from mien.synthesis.sittings import Sitting


def any_person(population: Population, rng: np.random.Generator) -> Person:
    """From nearly average to odder than real people are, and from flat and wide to deep and narrow."""
    variety = rng.uniform(0.7, 1.3) if rng.random() < 0.85 else rng.uniform(1.3, 1.7)
    person = replace(population, variety=variety).draw(rng)
    return replace(person, neutral=person.neutral * np.exp(rng.normal(0, (0.02, 0.015, 0.05))).astype("f4"))


def any_camera(rng: np.random.Generator) -> DepthCamera:
    """Stereo at 0.4 to 1.2 m, alone or fused; time of flight; or any camera from a phone to a noisy one."""
    kind = rng.random()
    if kind < 0.14:
        return DepthCamera.stereo(rng.triangular(400, 500, 1200), rng)
    if kind < 0.28:
        return DepthCamera.stereo(rng.uniform(550, 1200), rng, frames=int(rng.integers(4, 46)))
    if kind < 0.58:
        return DepthCamera.time_of_flight(rng)
    camera = DepthCamera.draw(rng)
    flaws = replace(camera.flaws, noise_mm=rng.uniform(0.2, 2.2))
    return replace(camera, distance_mm=rng.uniform(450, 950), flaws=flaws)


def any_scanner(rng: np.random.Generator) -> Scanner:
    """Many scans reach us decimated, so some are as coarse as the finder accepts."""
    scanner = Scanner.draw(rng)
    if rng.random() < 0.75:
        return scanner
    pitch_mm = rng.uniform(3, 5)
    flaws = replace(scanner.flaws, blur_px=rng.uniform(0, 2) / pitch_mm, steepest_deg=87, holes=0)
    return replace(scanner, pitch_mm=pitch_mm, meshed=rng.random() < 0.8, flaws=flaws)


def any_sitting(sensor: Sensor, person: Person, rng: np.random.Generator) -> Sitting:
    """Now and then the face is covered, or the sensor stretches, smooths or terraces it."""
    sitting, flaw = Sitting.draw(sensor, person, rng), rng.random()
    if not isinstance(sensor, Modeller) and flaw < 0.06:
        change = (
            {"blur_px": rng.uniform(0.5, 1.8) * LIMITS.blur_mm / _pixel_mm(sensor)}
            if flaw < 0.03
            else {"step_mm": rng.uniform(0.4, 2.2) * LIMITS.step_mm, "noise_mm": rng.uniform(0, 1.5)}
        )
        sensor = replace(sensor, flaws=replace(sensor.flaws, **change))
    yaw, pitch = rng.choice([1, 1, 1.3], 2) ** (1, 2)
    depth = rng.normal(0, rng.choice([0.01, 0.09, 0.25], p=[0.62, 0.32, 0.06]))
    width = rng.normal(0, rng.choice([0.003, 0.04, 0.16], p=[0.8, 0.17, 0.03]))
    cover = draw_cover(rng) if rng.random() < 0.1 else None
    return replace(
        sitting,
        sensor=sensor,
        expression="open" if rng.random() < 0.05 else sitting.expression,
        yaw_deg=yaw * sitting.yaw_deg,
        pitch_deg=pitch * sitting.pitch_deg,
        occluded=sitting.occluded and not cover,
        cover=cover,
        stretch=(math.exp(width / 2), math.exp(-width / 2), math.exp(depth)),
    )


def distortion_of(sitting: Sitting) -> Distortion:
    """What the surface check should find in a sitting's scan."""
    sensor, (across, up, deep) = sitting.sensor, np.log(sitting.stretch).tolist()
    stretch = Distortion(depth=deep - (across + up) / 2, width=across - up)
    if isinstance(sensor, Modeller):
        return stretch
    # A pixel averages over its own width, which is a blur of about 0.3 pixels.
    blur_mm = _pixel_mm(sensor) * math.hypot(sensor.flaws.blur_px, 0.3)
    return stretch._replace(step_mm=sensor.flaws.step_mm, blur_mm=blur_mm)


def _pixel_mm(sensor: Scanner | DepthCamera) -> float:
    return sensor.pitch_mm if isinstance(sensor, Scanner) else sensor.distance_mm / sensor.intrinsics.fx
