import pytest

import mien
from mien.synthesis.meshes import blob
from tests.scenes import cloth, head, placed, shot

BEHIND = {"far behind": (1200, -420), "just behind": (780, -230)}


@pytest.fixture(scope="module")
def gallery(tmp_path_factory, faces):
    with mien.Gallery(tmp_path_factory.mktemp("queue") / "people.db") as opened:
        opened.enroll("front", faces["person1"])
        opened.enroll("behind", faces["person2"])
        yield opened


@pytest.mark.parametrize("place", BEHIND)
def test_someone_behind_does_not_block_the_nearest_person(place, gallery):
    scan = shot(placed(head("person1"), 450, 60), placed(head("person2"), *BEHIND[place]))
    assert gallery.identify(scan).subject == "front"


@pytest.mark.parametrize("place", BEHIND)
@pytest.mark.parametrize("nearest", ["turned 80", "turned 180", "veiled", "in a helmet"])
def test_someone_behind_never_stands_in(nearest, place, gallery):
    front = {
        "turned 80": placed(head("stranger"), 450, 110, 80),
        "turned 180": placed(head("stranger"), 680, 110, 180),
        "veiled": placed(cloth(head("stranger"), -90, 90), 450, 60),
        "in a helmet": placed(blob((0, 0, -120), (115, 130, 125), 30), 450, 90),
    }[nearest]
    behind = placed(head("person2"), *BEHIND[place])
    assert gallery.identify(shot(behind)).subject == "behind"
    for decide in (gallery.identify, lambda scan: gallery.enroll("new", scan, allow_duplicate=True)):
        with pytest.raises(mien.NoFaceError):
            decide(shot(front, behind))


def test_two_people_side_by_side_are_refused(gallery):
    with pytest.raises(mien.NoFaceError) as caught:
        gallery.identify(shot(placed(head("person1"), 600, -130), placed(head("person2"), 660, 130)))
    assert caught.value.kind is mien.Refusal.SEVERAL


@pytest.mark.parametrize(
    "thing",
    [
        pytest.param(blob((0, -190, 200), (400, 12, 150), 20, 8), id="a desk"),
        pytest.param(blob((230, 0, 250), (45, 500, 45), 20, 1), id="a post"),
        pytest.param(blob((-250, 0, 200), (130, 120, 8), 20, 8), id="a screen"),
    ],
)
def test_furniture_nearer_than_the_face_blocks_nobody(thing, gallery):
    assert gallery.identify(shot(placed(thing, 700), placed(head("person1"), 700))).subject == "front"
