"""What surrounds and hides a face: hair, beards, glasses, hands, collars and shoulders.

Everything is in the canonical frame, where the eyes are at about (±32, 31, -37).
"""

import numpy as np

from mien.arrays import Floats
from mien.geometry.pose import turned
from mien.synthesis.meshes import Mesh, blob, crumpled, join, sheet, tube
from mien.synthesis.morphable import MorphableHead
from mien.synthesis.noise import ramp, smooth_noise


def hair_relief(head: MorphableHead, rng: np.random.Generator) -> Floats:
    """(V,) millimetres that hair adds to the skin, sometimes with a fringe down to the brows."""
    side_mm = abs(head.around_mm)
    front_mm = rng.uniform(48, 80) if rng.random() < 0.25 else rng.uniform(85, 115)
    nape_mm = rng.uniform(-110, 20)
    hairline = front_mm + (nape_mm - front_mm) * ramp(side_mm, rng.uniform(35, 65), rng.uniform(105, 160))
    hairline += 7 * smooth_noise(rng, head.around_mm, head.y, 25)
    thickness_mm = rng.uniform(1.5, 5) ** 2
    locks = 1 + 0.3 * smooth_noise(rng, head.around_mm, 0.4 * head.y, rng.uniform(7, 30))
    return thickness_mm * locks * ramp(head.y - hairline, 0, rng.uniform(6, 35)) * head.skin


def beard_relief(head: MorphableHead, rng: np.random.Generator, thickness_mm: float) -> Floats:
    """(V,) millimetres that a beard and a moustache add."""
    across = abs(head.x)
    jaw = ramp(head.y - (-50 + 0.55 * np.maximum(across - 18, 0) + 16 * ramp(across, 20, 35)), 6, -18)
    jaw *= ramp(head.z, -115, -85) * ramp(head.y, -125, -95) * ramp(across, rng.uniform(40, 140), 20)
    moustache = head.near((11, -24, -17), (16, 5.5, 18)) * rng.uniform(0, 1) * min(1, 7 / thickness_mm)
    tufts = 1 + 0.2 * smooth_noise(rng, head.around_mm, head.y, rng.uniform(5, 14))
    return thickness_mm * (jaw + moustache) * tufts * head.skin


def fused_glasses_relief(head: MorphableHead, rng: np.random.Generator) -> Floats:
    """(V,) millimetres for glasses as photogrammetry gives them: melted into the face."""
    ring = np.hypot((abs(head.x) - 33) / rng.uniform(23, 28), (head.y - 29) / rng.uniform(14, 22))
    frame = np.exp(-(((ring - 1) / rng.uniform(0.12, 0.25)) ** 2)) + head.near((0, 36, -24), (12, 4, 20))
    lens = ramp(ring, 1.1, 0.8) * rng.uniform(-0.4, 1.3)
    lumps = 1 + 0.45 * smooth_noise(rng, head.around_mm, head.y, 12)
    return rng.uniform(1.5, 7) * (np.minimum(frame, 1) + lens) * lumps * (head.z > -75)


def glasses(rng: np.random.Generator, bridge: Floats) -> Mesh:
    """Frames resting on the (3,) point `bridge`, now and then with lenses that the sensor sees."""
    width, height, radius_mm = rng.uniform(23, 28), rng.uniform(14, 22), rng.uniform(0.9, 3)
    angles = np.linspace(0, 2 * np.pi, 20)
    parts = [tube([(-9, 5, 0), (0, 7, 1), (9, 5, 0)], radius_mm)]
    opaque = rng.random() < 0.15
    for side in (-1, 1):
        x = side * (width + 8) + width * np.sign(np.cos(angles)) * abs(np.cos(angles)) ** 0.7
        y = height * np.sign(np.sin(angles)) * abs(np.sin(angles)) ** 0.7 - 4
        parts.append(tube(np.stack([x, y, -x * x / 400], axis=1), radius_mm))
        parts.append(
            tube([(side * (2 * width + 8), 4, -9), (side * 72, 4, -30), (side * 80, 0, -110)], radius_mm)
        )
        if opaque:
            parts.append(sheet(x, np.stack([y, np.full_like(y, -4)]), -x * x / 400))
    return join(parts).placed(turned(0, rng.normal(0, 4), rng.normal(0, 1.5)), bridge + np.array([0, 0, 4]))


def hand(rng: np.random.Generator) -> Mesh:
    """A hand with its fingertips at 0 and its arm toward -y."""
    parts = [blob((0, -115, 0), (42, 52, 15), 8), blob((0, -250, 10), (30, 110, 26), 8)]
    for finger in (-1.5, -0.5, 0.5, 1.5):
        splay = turned(roll_deg=finger * rng.uniform(0, 9), pitch_deg=rng.uniform(-5, 15))
        parts.append(
            blob((0, 35, 0), (10, 48, 9), 6, 1.5).placed(splay, (20 * finger, -80 - 5 * abs(finger), 0))
        )
    return join(parts)


def occluder(rng: np.random.Generator) -> Mesh:
    """A hand, a lock of hair or a scarf over about a fifth to a third of the face."""
    kind = rng.random()
    if kind < 0.6:
        angle_deg = rng.uniform(-115, 115)
        towards = np.array([np.sin(np.radians(angle_deg)), -np.cos(np.radians(angle_deg)), 0])
        tips = towards * rng.uniform(12, 45) + (0, 8, rng.uniform(-12, 25))
        return hand(rng).placed(turned(roll_deg=angle_deg).T, tips)
    if kind < 0.8:
        centre = (rng.choice([-1, 1]) * rng.uniform(42, 65), rng.uniform(20, 60), -48)
        return crumpled(blob(centre, (rng.uniform(18, 32), 85, 30), 16), rng, 14, 2)
    return crumpled(blob((0, rng.uniform(-100, -78), -75), (88, 52, 78), 20, 1.3), rng, 22, 2.5)


def body(rng: np.random.Generator) -> Mesh:
    """Shoulders and a collar, and sometimes long hair, a hood or a hat."""
    radii = (rng.uniform(170, 250), 210, rng.uniform(90, 135))
    torso = blob((0, rng.uniform(-365, -330), -130), radii, 30, rng.uniform(1.1, 1.7))
    angles = np.linspace(0, 2 * np.pi, 20)
    ring = np.stack([66 * np.cos(angles), -122 - 20 * np.sin(angles), 68 * np.sin(angles) - 125], axis=1)
    parts = [
        crumpled(torso, rng, rng.uniform(25, 70), rng.uniform(1, 6)),
        crumpled(tube(ring, rng.uniform(6, 24)), rng, 30, 3),
    ]
    if rng.random() < 0.3:
        opening = rng.uniform(0.7, 1.4)
        around = np.linspace(opening, 2 * np.pi - opening, 36)
        y = np.linspace(140, rng.uniform(-230, -50), 24)[:, None]
        radius = rng.uniform(88, 115) * np.sqrt(1 - (np.maximum(y - 40, 0) / 104) ** 2)
        curtain = sheet(radius * np.sin(around), y, 1.15 * radius * np.cos(around) - 120)
        parts.append(crumpled(curtain, rng, rng.uniform(12, 35), rng.uniform(1, 5)))
    if rng.random() < 0.08:
        height = rng.uniform(72, 95)
        parts.append(blob((0, height + 25, -115), (92, 55, 108), 12, 1.3))
        parts.append(blob((0, height, -60), (85, 5, rng.uniform(50, 110))))
    return join(parts)
