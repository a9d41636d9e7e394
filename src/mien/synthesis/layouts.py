"""Which scans a generated dataset holds, and what they are called, in each layout."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mien.synthesis.expressions import EXPRESSIONS, draw_expression
from mien.synthesis.people import Person
from mien.synthesis.sensors import DepthCamera, Scanner
from mien.synthesis.sittings import BUST_WINDOW_MM, FACE_WINDOW_MM, ROOM_WINDOW_MM, Sitting

# How many people the published databases have, and how many a folder gets by default.
PEOPLE = {"folders": 20, "visits": 4, "bu3dfe": 100, "bosphorus": 105, "frgc": 466}
SENSORS = ("scanner", "camera", "both")


class Shot(NamedTuple):
    """One scan to be generated. The ending of `path` sets the file's format."""

    path: str
    sitting: Sitting
    window_mm: float = FACE_WINDOW_MM


@dataclass(frozen=True)
class Plan:
    """`sensor` and `any_pose` apply to the folders layout. A database has all its scans unless `scans`
    limits each person to their first and a random few."""

    layout: str = "folders"
    scans: int | None = None
    sensor: str = "scanner"
    any_pose: bool = False
    photos: bool = True

    def shots(self, number: int, person: Person, rng: np.random.Generator) -> Iterator[Shot]:
        if self.layout == "folders":
            return self._folder(number, person, rng)
        # A database comes from one scanner, and gives a single view.
        scanner = replace(
            Scanner.draw(np.random.default_rng(1)),
            pitch_mm=2.0,
            views_deg=(0.0,),
            meshed=self.layout == "bu3dfe",
        )
        database = {"bu3dfe": _bu3dfe, "bosphorus": _bosphorus, "frgc": _frgc}[self.layout]
        shots = list(database(number, Sitting(scanner), rng))
        others = np.sort(1 + rng.permutation(len(shots) - 1)[: self.scans and self.scans - 1])
        return (_unsteady(shots[place], rng) for place in (0, *others))

    def _folder(self, number: int, person: Person, rng: np.random.Generator) -> Iterator[Shot]:
        """The first scan is neutral and frontal, as at an enrolment desk."""
        for take in range(self.scans or 4):
            camera = self.sensor == "camera" or (self.sensor == "both" and take % 2 == 1)
            sensor = DepthCamera.draw(rng) if camera else Scanner.draw(rng)
            sitting = Sitting.draw(sensor, person, rng) if take else Sitting(sensor)
            path = f"person{number + 1:04}/{take + 1:02}_{sitting.expression}.{'png' if camera else 'ply'}"
            yield Shot(path, sitting, ROOM_WINDOW_MM if camera else BUST_WINDOW_MM)


def _unsteady(shot: Shot, rng: np.random.Generator) -> Shot:
    """Nobody sits the same way twice. If they did, a method that does not align would know them by it."""
    yaw_deg, pitch_deg = rng.normal((shot.sitting.yaw_deg, shot.sitting.pitch_deg), (3, 4))
    return shot._replace(sitting=replace(shot.sitting, yaw_deg=yaw_deg, pitch_deg=pitch_deg))


def _share(total: int, people: int, number: int) -> int:
    """One person's part of a database's scans, such that the parts add up to `total`."""
    return total * (number % people + 1) // people - total * (number % people) // people


def _bu3dfe(number: int, frontal: Sitting, rng: np.random.Generator) -> Iterator[Shot]:
    name = f"{'FM'[number % 2]}{number // 2 + 1:04}"
    yield Shot(f"{name}/{name}_NE00WH_F3D.wrl", frontal)
    for code, expression in {
        "AN": "anger",
        "DI": "disgust",
        "FE": "fear",
        "HA": "laugh",
        "SA": "sad",
        "SU": "surprise",
    }.items():
        for level in range(1, 5):
            yield Shot(
                f"{name}/{name}_{code}0{level}WH_F3D.wrl",
                replace(frontal, expression=expression, intensity=0.2 + 0.22 * level),
            )


def _bosphorus(number: int, frontal: Sitting, rng: np.random.Generator) -> Iterator[Shot]:
    people, moving = PEOPLE["bosphorus"], list(EXPRESSIONS)[1:]
    shots = {f"N_N_{take}": frontal for take in range(_share(299, people, number))}
    emotions = {
        "ANGER": "anger",
        "DISGUST": "disgust",
        "FEAR": "fear",
        "HAPPY": "laugh",
        "SADNESS": "sad",
        "SURPRISE": "surprise",
    }
    shots |= {f"E_{code}_0": replace(frontal, expression=expression) for code, expression in emotions.items()}
    for unit in range(_share(2603, people, number) - len(emotions)):
        shots[f"{'LFAU' if unit < 14 else 'UFAU'}_{unit + 1}_0"] = replace(
            frontal, expression=moving[unit % len(moving)]
        )
    for code, yaw_deg in {
        "R10": 10,
        "R20": 20,
        "R30": 30,
        "R45": 45,
        "R90": 90,
        "L45": -45,
        "L90": -90,
    }.items():
        shots[f"YR_{code}_0"] = replace(frontal, yaw_deg=yaw_deg)
    for code, pitch_deg in {"U": -25, "SU": -12, "SD": 12, "D": 25}.items():
        shots[f"PR_{code}_0"] = replace(frontal, pitch_deg=pitch_deg)
    shots |= {
        f"CR_R{code}_0": replace(frontal, yaw_deg=45, pitch_deg=pitch)
        for code, pitch in (("D", 20), ("U", -20))
    }
    shots |= {f"O_{code}_0": replace(frontal, occluded=True) for code in ("EYE", "MOUTH", "HAIR")}
    shots["O_GLASSES_0"] = replace(frontal, glasses=True)
    shots |= {f"IGN_INV_{take}": frontal for take in range(_share(18, people, number))}
    return (Shot(f"bs{number:03}/bs{number:03}_{code}.bnt", sitting) for code, sitting in shots.items())


def _frgc(number: int, frontal: Sitting, rng: np.random.Generator) -> Iterator[Shot]:
    earlier, later = (_share(total, PEOPLE["frgc"], number) for total in (943, 4007))
    terms = ["Spring2003"] * earlier + ["Fall2003"] * (later // 2) + ["Spring2004"] * (later - later // 2)
    for take, term in enumerate(terms):
        sitting = replace(frontal, expression=draw_expression(rng) if take > earlier else "neutral")
        yield Shot(f"nd1/{term}range/{number + 2000:05}d{94 + 2 * take}.abs.gz", sitting, 320.0)
