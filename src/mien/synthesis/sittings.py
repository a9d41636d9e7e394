"""A sitting: one person before one sensor, giving one labelled scan."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mien.geometry.pose import Pose, random_axes, turned
from mien.scan import Scan
from mien.synthesis import dressing
from mien.synthesis.covers import cover
from mien.synthesis.expressions import draw_expression, pose_face
from mien.synthesis.meshes import Mesh, join
from mien.synthesis.morphable import MorphableHead
from mien.synthesis.people import Person
from mien.synthesis.scenery import room
from mien.synthesis.sensors import Capture, DepthCamera, Modeller, Sensor, Staged

# How much of the scene is captured: the face alone, the head and shoulders, or all that the sensor sees.
FACE_WINDOW_MM, BUST_WINDOW_MM, ROOM_WINDOW_MM = 200.0, 400.0, 5000.0
_NECK = np.array([0.0, -10.0, -60.0])  # The point that the head turns about, and that the sensor aims at.


@dataclass(frozen=True)
class Sitting:
    sensor: Sensor
    expression: str = "neutral"
    eyes_closed: bool = False
    yaw_deg: float = 0.0
    pitch_deg: float = 0.0
    roll_deg: float = 0.0
    glasses: bool = False
    occluded: bool = False
    intensity: float | None = None  # Of the expression. None draws it.
    size: float = 1.0  # The sensor's error of scale, or a deliberate change of size.
    cover: str | None = None  # One of `COVERS`.
    stretch: tuple[float, float, float] = (
        1.0,
        1.0,
        1.0,
    )  # Across, up and in depth, as wrong intrinsics cause.

    @classmethod
    def draw(cls, sensor: Sensor, person: Person, rng: np.random.Generator) -> Self:
        """An everyday sitting. People are less careful before a depth camera than before a scanner."""
        casual = isinstance(sensor, DepthCamera)
        return cls(
            sensor,
            expression=draw_expression(rng),
            eyes_closed=rng.random() < 0.3,
            yaw_deg=rng.uniform(-1, 1) * (45 if casual else 30),
            pitch_deg=rng.normal(0, 10 if casual else 7),
            roll_deg=rng.normal(0, 8),
            glasses=person.wears_glasses and rng.random() < 0.6,
            occluded=casual and rng.random() < 0.2,
            size=rng.normal(1, 0.006),
        )

    def capture(
        self, head: MorphableHead, person: Person, rng: np.random.Generator, window_mm: float
    ) -> Capture:
        """The scan, and the true canonical pose of the face in it."""
        dressed, covers = self._dressed(head, person, rng)
        parts = [dressed.mesh]
        if window_mm > FACE_WINDOW_MM and rng.random() < 0.85:
            parts.append(dressing.body(rng))
        axes = turned(self.yaw_deg, self.pitch_deg, self.roll_deg).T
        placing = axes * self.size * self.stretch
        pose = Pose(axes, -_NECK @ placing)
        scene = join(parts).placed(placing, pose.origin)
        if window_mm > BUST_WINDOW_MM and isinstance(self.sensor, DepthCamera):
            scene = join([scene, room(rng)])
        elif not isinstance(self.sensor, DepthCamera):
            window_mm = min(window_mm, BUST_WINDOW_MM)
        capture = self.sensor.capture(scene, rng, window_mm)
        moved = capture.pose.then(Pose(placing, pose.origin))
        return capture._replace(
            pose=capture.pose.then(pose),
            staged=Staged(scene, dressed.hair_mm),
            cover=join(covers).placed(moved.axes, moved.origin) if covers else None,
        )

    def _dressed(
        self, head: MorphableHead, person: Person, rng: np.random.Generator
    ) -> tuple[Staged, list[Mesh]]:
        """The head with all that it wears, and the parts of that which cover the skin."""
        points = pose_face(head, person, self.expression, self.eyes_closed, rng, self.intensity)
        relief = np.zeros(len(points), np.float32)
        extras = []
        if rng.random() < 0.85:
            relief += dressing.hair_relief(head, rng)
        if person.beard_mm and rng.random() < 0.85:
            relief += dressing.beard_relief(head, rng, person.beard_mm * rng.uniform(0.6, 1.3))
        hair_mm = relief.copy()
        if self.glasses and (isinstance(self.sensor, Modeller) or rng.random() < 0.4):
            relief += dressing.fused_glasses_relief(head, rng)
        elif self.glasses:
            extras.append(dressing.glasses(rng, points[head.near((0, 33, -22), (5, 5, 9)).argmax()]))
        points = points + head.outward * relief[:, None]
        covers = [dressing.occluder(rng)] if self.occluded else []
        if self.cover:
            covers.append(cover(self.cover, points[head.skin], rng))
        return Staged(join([Mesh(points, head.triangles), *extras, *covers]), hair_mm), covers


def tumble(capture: Capture, rng: np.random.Generator) -> Capture:
    """The same scan in a random pose, with nothing left to say where the sensor stood."""
    move = Pose(random_axes(rng), rng.normal(0, 300, 3))
    return Capture(Scan(move.to_world(capture.scan.points), capture.scan.triangles), move.then(capture.pose))
