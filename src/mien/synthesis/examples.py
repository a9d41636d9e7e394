"""The package's examples. Rebuild them with: python -m mien.synthesis.examples FACEKIT src/mien/data"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from mien.synthesis.morphable import load_morphable
from mien.synthesis.people import Population
from mien.synthesis.scenery import paper
from mien.synthesis.seeds import Purpose, stream
from mien.synthesis.sensors import DepthCamera, Flaws, Scanner
from mien.synthesis.sittings import BUST_WINDOW_MM, ROOM_WINDOW_MM, Sitting, tumble
from mien.synthesis.visits import Script, between, enrolment, film
from mien.synthesis.writing import write_capture, write_film

_FLAWS = Flaws(
    noise_mm=0.1, grain_px=2, blur_px=0.4, step_mm=0.01, steepest_deg=82, holes=0, spikes=0, warp_mm=0.1
)
_SCANNER = Scanner(pitch_mm=2.0, views_deg=(0.0,), meshed=False, flaws=_FLAWS)
_CAMERA = DepthCamera(500.0, replace(_FLAWS, noise_mm=0.7, blur_px=1, step_mm=1, steepest_deg=78))
_PROBES = {
    "person1_laughing.ply": Sitting(_SCANNER, "laugh", yaw_deg=15),
    "person2_camera.png": Sitting(_CAMERA, "smile", yaw_deg=-25, pitch_deg=8),
    "person3_surprised.ply": Sitting(_SCANNER, "surprise", eyes_closed=True, pitch_deg=-10),
    "person4_glasses.png": Sitting(_CAMERA, yaw_deg=15, glasses=True),
    "stranger.ply": Sitting(_SCANNER),
}


def write_examples(population: Population, out: Path) -> None:
    for number, (name, probe) in enumerate(_PROBES.items()):
        rng = stream(Purpose.EXAMPLES, 0, number)
        person = population.draw(rng)
        enrolment = {} if name.startswith("stranger") else {f"person{number + 1}.ply": Sitting(_SCANNER)}
        for file, sitting in {**enrolment, name: probe}.items():
            cloud = file.endswith(".ply")
            capture = sitting.capture(
                population.head, person, rng, BUST_WINDOW_MM * 0.8 if cloud else ROOM_WINDOW_MM
            )
            write_capture(out / file, tumble(capture, rng) if cloud else capture)
    write_capture(out / "print.png", _CAMERA.capture(paper(rng, bent=False), rng, ROOM_WINDOW_MM))


def write_visits(population: Population, out: Path) -> None:
    """The frames show only the head, which keeps them small."""
    rng = stream(Purpose.EXAMPLES, 1)
    person, visit = population.draw(rng), Script(1.7, 650, mouth=between(0.7, np.inf, 0.2))
    for name, script in (("enrolment", enrolment(600, each_s=0.55)), ("visit", visit)):
        write_film(
            out / name, film(population.head, person, replace(script, window_mm=230), rng, whole=False)
        )


if __name__ == "__main__":
    people = Population(load_morphable(Path(sys.argv[1])))
    write_examples(people, Path(sys.argv[2], "examples"))
    write_visits(people, Path(sys.argv[2], "visits"))
