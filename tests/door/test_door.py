import tracemalloc
from itertools import cycle, islice

import numpy as np
import pytest

import mien
from mien.data import VISITS
from mien.door.liveness import motion
from mien.geometry.heights import Grid
from mien.geometry.pose import turned
from mien.synthesis.dressing import hand
from mien.synthesis.meshes import blob, join
from mien.synthesis.morphable import load_morphable
from mien.synthesis.people import Population
from mien.synthesis.visits import Script, between, enrolment, film
from tests.door.recordings import enrol_visitor
from tests.helpers import PROBES, run
from tests.scenes import cloth, head, placed, shot

VISIT = list(mien.frames(VISITS / "visit"))


@pytest.fixture
def gallery(tmp_path, faces):
    enrol_visitor(tmp_path / "people.db")
    with mien.Gallery(tmp_path / "people.db") as opened:
        for name in PROBES:
            opened.enroll(name, faces[name])
        yield opened


def rigid(name, frames, z_mm=550, dress=lambda mesh, now_s: mesh, noise_mm=1.2):
    """A head that sways, and in which nothing moves."""
    for number in range(frames):
        mesh = dress(head(name), number / 30)
        yield shot(
            placed(mesh, z_mm, 8 * np.sin(number / 9), 12 * np.sin(number / 14)),
            noise_mm=noise_mm,
            seed=number,
        )


def nobody(frames):
    return [shot(seed=number % 2) for number in range(2)] * (frames // 2)


def verdicts(door, *parts):
    statuses = [door.see(frame) for part in parts for frame in part]
    assert all(
        (status.subject is not None) == bool(status) == (status.state == "match") for status in statuses
    )
    return [(s.state, s.subject) for s in [*statuses, door.finish()] if s is not None and s.decided]


def test_a_visit_has_one_decision_and_one_log_entry_and_an_empty_room_has_none(gallery):
    door, logged = mien.Door(gallery), len(gallery.log())
    statuses = [door.see(frame) for frame in (*nobody(30), *VISIT, *nobody(30))]
    states = [status.state for status in statuses]
    assert list(dict.fromkeys(states)) == ["empty", "looking", "match"] and states[-1] == "empty"
    assert sum(status.decided for status in statuses) == 1
    assert "smile or open your mouth wide" in {status.hint for status in statuses}
    assert [(e.action, e.outcome, e.subject) for e in gallery.log()[logged:]] == [
        ("identify", "match", "visitor")
    ]


@pytest.mark.parametrize(
    ("claim", "verdict"), [("visitor", ("match", "visitor")), ("person1", ("no match", None))]
)
def test_a_claim_is_verified(claim, verdict, gallery):
    assert verdicts(mien.Door(gallery, claim), VISIT) == [verdict]
    assert (gallery.log()[-1].action, gallery.log()[-1].subject) == ("verify", claim)


def test_a_stranger_who_stays_gets_one_no_and_takes_no_more_memory(gallery):
    door, frames = mien.Door(gallery, liveness=False), cycle(list(rigid("stranger", 88)))
    assert [s.state for s in map(door.see, islice(frames, 150)) if s.decided] == ["no match"]
    tracemalloc.start()
    assert not any(door.see(frame).decided for frame in islice(frames, 100))
    before = tracemalloc.get_traced_memory()[0]
    assert {door.see(frame).state for frame in islice(frames, 400)} == {"no match"}
    after = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert after < before + 1_000_000


def test_whoever_steps_in_starts_afresh(gallery):
    parts = rigid("person1", 20), rigid("stranger", 30), rigid("person3", 20)
    assert verdicts(mien.Door(gallery, liveness=False), *parts) == [
        ("match", "person1"),
        ("no match", None),
        ("match", "person3"),
    ]


def test_a_welcome_is_not_left_up_for_someone_who_steps_in(gallery):
    door = mien.Door(gallery, liveness=False)
    assert [door.see(frame) for frame in rigid("person1", 14)][-1].subject == "person1"
    assert not any(door.see(frame) for frame in rigid("stranger", 20))


def waving(mesh, now_s):
    return join([mesh, hand(np.random.default_rng(0)).placed(turned(), (0, -60 + 35 * np.sin(5 * now_s), 8))])


@pytest.mark.parametrize("kind", ["swaying", "frozen", "behind a moving hand"])
def test_a_rigid_copy_is_not_live(kind, gallery):
    frames = {"swaying": rigid("person1", 160), "frozen": [next(rigid("person1", 1))] * 160}.get(
        kind, rigid("person1", 160, dress=waving)
    )
    assert verdicts(mien.Door(gallery), frames) == [("not live", None)]


def test_a_tilt_of_the_whole_face_is_no_movement_of_the_mouth():
    """A hand beside a copy biases its pose. About the brow, that moves the mouth and hardly the nose."""
    x, y = Grid(size=64, pitch_mm=2.4, centre_y_mm=-6.0, reach_mm=5.0).centres()
    assert not motion(0 * x, (y - 48) / 18).alive
    assert motion(0 * x, -5.0 * (np.hypot(x / 30, (y + 50) / 22) < 1)).alive


def test_a_copy_that_is_swapped_for_a_living_stranger_is_not_live(gallery):
    gallery.remove("visitor")
    assert verdicts(mien.Door(gallery), rigid("person1", 30, 650), VISIT) == [
        ("not live", None),
        ("no match", None),
    ]


def test_someone_who_is_removed_during_their_visit_stays_out(gallery):
    door = mien.Door(gallery)
    assert not any(door.see(frame) for frame in VISIT[:18])
    gallery.remove("visitor")
    assert "match" not in dict(verdicts(door, VISIT[18:]))


@pytest.mark.parametrize(
    ("scene", "hint"),
    [
        (lambda: [placed(head("stranger"), 1450)], "come closer"),
        (lambda: [placed(head("stranger"), 260)], "step further back"),
        (lambda: [placed(head("stranger"), 600, 290)], "move right"),
        (lambda: [placed(head("stranger"), 600, -290)], "move left"),
        (lambda: [placed(head("stranger"), yaw_deg=55)], "look here"),
        (lambda: [placed(head("stranger"), 800, yaw_deg=180)], "look here"),
        (lambda: [placed(cloth(head("stranger"), -85, 18))], "uncover your face"),
        (
            lambda: [placed(head("person1"), 600, -130), placed(head("person2"), 600, 130)],
            "come one at a time",
        ),
    ],
)
def test_hints(scene, hint, gallery):
    door = mien.Door(gallery)
    last = [
        door.see(frame) for frame in (*nobody(4), *(shot(*scene(), seed=number) for number in range(12)))
    ][-1]
    assert (last.state, last.hint) == ("looking", hint)


def test_furniture_is_nobody(gallery):
    door, ball = mien.Door(gallery), placed(blob((0, 0, 0), (110, 110, 110), 30), 1100, 300)
    assert {door.see(shot(ball, seed=number)).state for number in range(20)} == {"empty"}
    assert door.see(mien.Scan.empty_frame()).state == "empty"
    with pytest.raises(mien.ScanError, match="depth frames"):
        door.see(mien.Scan(head("person1").points))


def test_guided_enrolment_on_the_command_line(tmp_path):
    gallery = ("--gallery", tmp_path / "people.db")
    only_frontal = run("enroll", "ada", "--camera", VISITS / "visit", *gallery)
    assert only_frontal.exit_code == 3 and "there was no clear" in only_frontal.stderr
    result = run("enroll", "ada", "--camera", VISITS / "enrolment", "--consent", "form 3", *gallery, "--json")
    assert (result.lines[0]["scans"], result.lines[0]["consent"]) == (3, "form 3")
    said = [result.stderr.index(words) for words in ("look here", "to your left", "to your right", "enough")]
    assert said == sorted(said)


def test_a_guide_starts_again_when_someone_else_steps_in(model):
    guide = mien.Guide(model)
    assert [guide.see(frame) for frame in islice(mien.frames(VISITS / "enrolment"), 18)][-1].views == (
        "centre",
    )
    for number in range(40):
        progress = guide.see(shot(placed(head("person1"), yaw_deg=22), seed=number))
    assert progress.views == ("left",)


@pytest.fixture(scope="module")
def people(facekit):
    population = Population(load_morphable(facekit))

    def frames(number, script):
        person = population.draw(np.random.default_rng(number))
        filmed = film(
            population.head, person, script, np.random.default_rng([number, round(script.distance_mm)])
        )
        return [mien.Scan.from_depth(depth.astype("u2"), camera) for depth, camera in filmed]

    return frames


def test_frames_that_are_too_noisy_alone_are_fused(people, gallery):
    for number in range(3):
        guide = mien.Guide(gallery.model)
        for frame in people(number, enrolment()):
            guide.see(frame)
        gallery.enroll(str(number), guide.faces())
        far = people(number, Script(2.5, 950, mouth=between(1.2, 9)))
        found = gallery.identify(far[:30])
        assert found.subject == str(number) and 25 <= found.frames <= 30
        assert verdicts(mien.Door(gallery), far) == [("match", str(number))]


def test_synth_writes_visits_that_a_door_can_play(facekit, tmp_path):
    assert run("synth", facekit, "--out", tmp_path / "v", "--layout", "visits", "--people", 1).exit_code == 0
    gallery, person = ("--gallery", tmp_path / "people.db"), tmp_path / "v" / "person0001"
    assert run("enroll", "ada", "--camera", person / "enrolment", *gallery).exit_code == 0
    assert run("door", person / "visit1", "--no-liveness", *gallery).stdout == "match: ada\n"
