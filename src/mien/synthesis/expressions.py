"""How a face differs from one sitting to the next: expression, eyes, weight and soft tissue."""

import numpy as np

from mien.arrays import Floats
from mien.synthesis.morphable import MorphableHead
from mien.synthesis.noise import ramp, smooth_noise
from mien.synthesis.people import Person

# Blend shape weights at full intensity. A name without _L or _R stands for both sides.
EXPRESSIONS: dict[str, dict[str, float]] = {
    "neutral": {},
    "smile": {
        "mouthSmile": 0.9,
        "cheekRaiser": 0.4,
        "cheekSquint": 0.4,
        "eyeSquint": 0.3,
        "mouthDimple": 0.2,
    },
    "laugh": {
        "mouthSmile": 1.0,
        "cheekRaiser": 0.6,
        "cheekSquint": 0.5,
        "eyeSquint": 0.5,
        "jawOpen": 0.25,
        "mouthUpperUp": 0.5,
        "mouthLowerDown": 0.4,
        "noseSneer": 0.15,
    },
    "open": {"jawOpen": 1.0, "mouthStretch": 0.2, "mouthUpperUp": 0.25, "browInnerUp": 0.3},
    "surprise": {"jawOpen": 0.5, "browInnerUp": 0.9, "browOuterUp": 0.9, "eyeWide": 0.8, "mouthFunnel": 0.2},
    "anger": {"browDown": 1.0, "eyeSquint": 0.5, "noseSneer": 0.4, "mouthPress": 0.6, "jawForward": 0.2},
    "disgust": {
        "noseSneer": 0.9,
        "mouthUpperUp": 0.7,
        "browDown": 0.6,
        "cheekSquint": 0.5,
        "mouthFrown": 0.3,
    },
    "sad": {"mouthFrown": 0.9, "browInnerUp": 0.7, "mouthShrugLower": 0.6, "browDown": 0.3},
    "fear": {"mouthStretch": 0.8, "browInnerUp": 0.8, "eyeWide": 0.7, "jawOpen": 0.2, "mouthLowerDown": 0.3},
    "pucker": {"mouthPucker": 0.9, "mouthFunnel": 0.3},
    "puff": {"cheekPuff": 0.8, "mouthPress": 0.3},
}
# How often each is drawn, in the order above.
_SHARES = np.array([7, 3, 3, 2, 1, 1, 1, 0.7, 0.7, 0.6, 0.4])


def draw_expression(rng: np.random.Generator) -> str:
    return str(rng.choice(list(EXPRESSIONS), p=_SHARES / _SHARES.sum()))


def pose_face(
    head: MorphableHead,
    person: Person,
    expression: str,
    eyes_closed: bool,
    rng: np.random.Generator,
    intensity: float | None = None,
) -> Floats:
    """The person's (V, 3) vertices at one sitting."""
    motion = np.zeros_like(person.neutral)
    for name, weight in _weights(head, person, expression, intensity or rng.uniform(0.4, 1.1), rng).items():
        motion += np.float32(weight) * head.expressions[name]
    # Blend shapes move every face alike. Real cheeks bulge and fold in their own way as they move.
    motion *= (1 + 0.18 * smooth_noise(rng, head.around_mm, head.y, 45))[:, None]
    moved_mm = np.minimum(np.sqrt(np.einsum("ij,ij->i", motion, motion)), 8)
    mirrored = np.hypot(head.around_mm, 4)
    soft = 0.45 + ramp(head.y, 15, -30) * ramp(np.hypot(head.x, head.y), 14, 30)
    relief = (0.3 * soft + 0.16 * moved_mm) * smooth_noise(rng, mirrored, head.y, 22)
    relief += (0.14 * soft + 0.07 * moved_mm) * smooth_noise(rng, head.around_mm, head.y, 9)
    relief += rng.normal(0, 0.9) * head.near((52, -30, -55), (30, 42, 60))  # Weight gained or lost.
    # Scanners see eyes badly: they come out sunken, bulging or smoothed over.
    relief += rng.normal(0, 1.1) * head.near((32, 31, -37), (13, 7, 20))
    closed = rng.uniform(0.85, 1) if eyes_closed else rng.uniform(-0.1, 0.3)
    for name in sorted(head.expressions.keys() & {"eyeBlink_L", "eyeBlink_R"}):
        motion += np.float32(closed) * head.expressions[name]
    return (person.neutral + motion + head.outward * relief[:, None]).astype(np.float32, copy=False)


def _weights(
    head: MorphableHead, person: Person, expression: str, intensity: float, rng: np.random.Generator
) -> dict[str, float]:
    habits = np.random.default_rng([person.habits, list(EXPRESSIONS).index(expression)])
    full = {name: weight * habits.uniform(0.6, 1.3) for name, weight in EXPRESSIONS[expression].items()}
    names = list(head.expressions)
    weights = {
        name: min(intensity * full[name.split("_")[0]] * rng.uniform(0.85, 1.15), 1.15)
        for name in names
        if name.split("_")[0] in full
    }
    # No face is ever quite at rest, or makes a textbook expression.
    for index in rng.permutation(len(names))[:4]:
        stray = rng.uniform(0, 0.12 if expression == "neutral" else 0.35)
        weights[names[index]] = weights.get(names[index], 0.0) + stray
    return weights
