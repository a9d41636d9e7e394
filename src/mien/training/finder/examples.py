"""Generated scenes for the face finder, and the examples that the voter and the refiner learn from."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from mien.arrays import Arrays, Floats
from mien.errors import ScanError
from mien.face.finder import Finder
from mien.face.frame import align, surroundings
from mien.face.refiner import OUTPUT_UNITS, PoseRefiner, view
from mien.face.surface import Surface
from mien.face.votes import FACE_CENTRE, VOTE_UNIT_MM, guesses, patches_of
from mien.geometry.heights import Grid
from mien.geometry.pose import IDENTITY, Pose, rotation, turned
from mien.geometry.registration import DeformableSurface
from mien.runtime.network import Network
from mien.scan import Scan
from mien.synthesis.covers import draw_cover
from mien.synthesis.people import Population, size_of
from mien.synthesis.scenery import non_face
from mien.synthesis.seeds import Purpose, stream
from mien.synthesis.sensors import DepthCamera, Modeller, Scanner, Sensor
from mien.synthesis.sittings import BUST_WINDOW_MM, Sitting

SCENES_PER_CHUNK = 100
# Further off than this, a pose counts as having missed the face.
_MISSED_DEG, _MISSED_MM = 50.0, 40.0


class Scene(NamedTuple):
    """`truth` is the canonical pose, or None if there is no face to find. `size` is 1 for a mean face."""

    surface: Surface
    truth: Pose | None
    size: float = 1.0

    def missed_by(self, pose: Pose) -> bool:
        if self.truth is None:
            return True
        error = pose.inverse().then(self.truth)
        return error.turn_deg() > _MISSED_DEG or bool(np.linalg.norm(error.origin) > _MISSED_MM)


def scenes(population: Population, rng: np.random.Generator, faceless_share: float) -> Iterator[Scene]:
    """One chunk of scenes. People vary more than real ones do, so that the gate refuses no kind of face."""
    for _ in range(SCENES_PER_CHUNK):
        try:
            varied = replace(population, variety=rng.uniform(0.8, 1.6))
            yield (_faceless if rng.random() < faceless_share else _with_face)(varied, rng)
        except ScanError:  # The sensor saw nothing at all.
            continue


def _sensor(rng: np.random.Generator) -> Sensor:
    """The finder works on points 4 mm apart, so coarse sensors teach it as much as slow fine ones."""
    kind = rng.random()
    if kind < 0.12:
        return Modeller.draw(rng)
    if kind < 0.24:
        return DepthCamera.stereo(rng.uniform(550, 1200), rng)
    if kind < 0.32:
        return replace(DepthCamera.time_of_flight(rng), distance_mm=rng.uniform(700, 1300))
    if kind < 0.6:
        camera = DepthCamera.draw(rng)
        flaws = replace(camera.flaws, noise_mm=camera.flaws.noise_mm * rng.uniform(0.4, 1.5))
        return replace(camera, distance_mm=rng.uniform(700, 1600), flaws=flaws)
    scanner = Scanner.draw(rng)
    pitch_mm = 2.2 + 7 * rng.random() ** 3
    flaws = replace(scanner.flaws, blur_px=rng.uniform(0, 2.5) / pitch_mm)
    return replace(scanner, pitch_mm=pitch_mm, meshed=pitch_mm > 6 or rng.random() < 0.2, flaws=flaws)


def _with_face(population: Population, rng: np.random.Generator) -> Scene:
    head, person = population.head, population.draw(rng)
    sitting = replace(
        Sitting.draw(_sensor(rng), person, rng),
        occluded=rng.random() < 0.12,
        cover=draw_cover(rng) if rng.random() < 0.12 else None,
        stretch=(1.0, 1.0, math.exp(rng.normal(0, rng.choice([0.03, 0.03, 0.16])))),
        size=math.exp(rng.uniform(-0.3, 0.3) if rng.random() < 0.25 else rng.normal(0, 0.03)),
    )
    if isinstance(sitting.sensor, DepthCamera):
        sitting = replace(sitting, yaw_deg=rng.uniform(-80, 80), pitch_deg=rng.normal(0, 15))
    scan, truth, *_ = sitting.capture(head, person, rng, BUST_WINDOW_MM)
    local = truth.to_local(scan.points) / sitting.size
    kind = rng.random()
    if kind < 0.2:  # Cropped to the face, as databases are.
        scan = _part(
            scan, np.linalg.norm((local - (0, 8, -15)) * (1, 0.85, 1), axis=1) < rng.uniform(65, 105)
        )
    elif kind < 0.3:  # Partly out of view.
        angle = rng.uniform(0, 2 * np.pi)
        scan = _part(scan, (local[:, :2] - (0, 10)) @ (np.cos(angle), np.sin(angle)) < rng.uniform(5, 50))
    return Scene(Surface(scan, 1.0), truth, size_of(person, head) * sitting.size)


def _faceless(population: Population, rng: np.random.Generator) -> Scene:
    kind, sensor = rng.random(), _sensor(rng)
    if kind < 0.55:
        thing = non_face(rng).placed(
            turned(rng.normal(0, 20), rng.normal(0, 20), rng.uniform(0, 360)), (0, 0, 0)
        )
        return Scene(Surface(sensor.capture(thing, rng, BUST_WINDOW_MM).scan, 1.0), None)
    person = population.draw(rng)
    sitting = Sitting.draw(sensor, person, rng)
    if kind < 0.65:  # A face in the wrong unit.
        scan = sitting.capture(population.head, person, rng, BUST_WINDOW_MM).scan
        return Scene(Surface(scan, rng.choice([rng.uniform(0.35, 0.52), rng.uniform(1.9, 2.7)])), None)
    side = rng.choice([-1, 1])
    sitting = replace(sitting, yaw_deg=-side * rng.uniform(50, 180))
    scan, truth, *_ = sitting.capture(population.head, person, rng, BUST_WINDOW_MM)
    local = truth.to_local(scan.points)
    keep = local[:, 2] < rng.uniform(-75, -45)  # Cheeks, ears and the back of the head, but no nose or eye.
    if kind < 0.85:
        keep &= np.linalg.norm(local - rng.normal((side * 70, 0, -95), 15), axis=1) < rng.uniform(65, 120)
    return Scene(Surface(_part(scan, keep), 1.0), None)


def _part(scan: Scan, keep: np.ndarray) -> Scan:
    return Scan(np.where(keep[:, None], scan.points, np.nan), scan.triangles, viewpoint=scan.viewpoint)


@dataclass(frozen=True)
class VoterExamples:
    """Makes `patches`, and `targets` (P, 9): the face's centre, up and forward, or NaN off the face."""

    population: Population
    seed: int

    def __call__(self, chunk: int) -> Arrays:
        rng = stream(Purpose.VOTER, self.seed, chunk)
        images, targets = [], []
        for scene in scenes(self.population, rng, faceless_share=0.12):
            # The voxels fall differently on each pass, which gives other patches for little work.
            for _ in range(1 if scene.truth is None else 3):
                axes = rotation(rng.normal(0, 2, 3))
                scan = Scan(scene.surface.scan.points @ axes, scene.surface.scan.triangles)
                for patches in chain(*patches_of(replace(scene.surface, scan=scan))):
                    target = np.full((len(patches.images), 3, 3), np.nan)
                    if scene.truth is not None:
                        truth = Pose(axes, np.zeros(3)).then(scene.truth)
                        x, y, z = truth.to_local(patches.origins).T / scene.size
                        on_face = (abs(x) < 75) & (y > -85) & (y < 100) & (z > -85)
                        target[:, 0] = (truth.to_world(FACE_CENTRE) - patches.origins) / VOTE_UNIT_MM
                        target[:, 1:] = truth.axes[1:]
                        target = np.where(
                            on_face[:, None, None], target @ patches.axes.swapaxes(1, 2), np.nan
                        )
                    keep = np.isfinite(target[:, 0, 0]) | (
                        rng.random(len(target)) < (0.6 if scene.truth is None else 0.12)
                    )
                    images.append(patches.images[keep])
                    targets.append(target[keep].reshape(-1, 9))
        return {"patches": np.concatenate(images, dtype="f2"), "targets": np.concatenate(targets, dtype="f2")}


@dataclass(frozen=True)
class RefinerExamples:
    """Makes `views`, and `targets` (V, 9) in the refiner's output layout, NaN where they are unknown.

    Given a `trained` network, it mines the non-faces that this network is led to.
    """

    population: Population
    seed: int
    shape: DeformableSurface
    voter: Network
    grid: Grid
    trained: Network | None = None

    def __call__(self, chunk: int) -> Arrays:
        rng = stream(Purpose.GATE if self.trained else Purpose.REFINER, self.seed, chunk)
        examples = []
        for scene in scenes(self.population, rng, faceless_share=0.45 if self.trained else 0.3):
            for guess in islice(guesses(self.voter, scene.surface), 3):
                examples += self._along(scene, guess.pose)
            if scene.truth is not None:
                examples += self._around(scene, scene.truth, rng)
        views, targets = zip(*examples, strict=True)
        return {"views": np.array(views, "f2"), "targets": np.array(targets, "f2")}

    def _along(self, scene: Scene, guess: Pose) -> list[tuple[Floats, Floats]]:
        """The views that the finder takes of a guess: the first, and the last before the gate."""
        finder = self.trained and Finder(self.voter, PoseRefiner(self.trained, self.grid), self.shape)
        if sighting := finder and finder.follow(scene.surface, guess):
            points, last, size = sighting.points, sighting.local, sighting.registration.size
        else:
            points = surroundings(scene.surface, guess)
            last, size, _ = align(self.shape, points, IDENTITY)
        return [
            (view(self.grid, points, pose, divisor), _target(scene, guess.then(pose), divisor))
            for pose, divisor in ((IDENTITY, 1.0), (last, size))
        ]

    def _around(self, scene: Scene, truth: Pose, rng: np.random.Generator) -> list[tuple[Floats, Floats]]:
        points = surroundings(scene.surface, truth)
        poses = [
            Pose(rotation(rng.normal(0, s * 0.03, 3)), rng.normal(0, s * 1.4, 3))
            for s in (1, 1, 2, 3, 4, 6, 8, 10)
        ]
        poses.append(
            Pose(turned(rng.normal(0, 10), rng.normal(0, 10), rng.uniform(70, 290)), rng.normal(0, 12, 3))
        )
        return [(view(self.grid, points, pose), _target(scene, truth.then(pose))) for pose in poses]


def _target(scene: Scene, pose: Pose, divisor: float = 1.0) -> Floats:
    if scene.truth is None or scene.missed_by(pose):
        return np.array([*[np.nan] * 7, 0, 0])
    step = pose.inverse().then(scene.truth)
    angle_deg, shift_mm = step.turn_deg(), np.linalg.norm(step.origin)
    skew = (step.axes - step.axes.T)[[2, 0, 1], [1, 2, 0]] / 2
    motion = (
        np.array([*skew / np.sinc(angle_deg / 180), *step.origin / divisor, math.log(scene.size / divisor)])
        / OUTPUT_UNITS
    )
    aligned = 1 if angle_deg < 10 and shift_mm < 8 else 0 if angle_deg > 20 or shift_mm > 16 else np.nan
    return np.array([*motion, 1, aligned])
