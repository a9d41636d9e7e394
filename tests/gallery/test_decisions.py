import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest

import mien
from tests.helpers import PROBES


def names(gallery):
    return [about.subject for about in gallery.subjects()]


def test_verify_and_identify(gallery, scans):
    for name, probe in PROBES.items():
        scan = scans[Path(probe).stem]
        found = gallery.identify(scan)
        assert found.subject == found.candidates[0].subject == name
        assert [c.score for c in found.candidates] == sorted(
            (c.score for c in found.candidates), reverse=True
        )
        assert found.candidates[0].score == pytest.approx(gallery.verify(name, scan).score, rel=1e-4)
        assert [other for other in PROBES if gallery.verify(other, scan)] == [name]
    stranger = gallery.identify(scans["stranger"])
    assert (stranger.subject, bool(stranger), len(stranger.candidates)) == (None, False, 4)
    with pytest.raises(mien.NoFaceError):
        gallery.verify("person1", scans["print"])
    with pytest.raises(mien.UnknownSubjectError):
        gallery.verify("nobody", scans["person1"])


def test_an_empty_gallery_knows_nobody(location, scans):
    with mien.Gallery(location) as gallery:
        assert gallery.identify(scans["person1"]).candidates == gallery.subjects() == gallery.check() == []


def test_the_threshold_rises_with_the_number_of_people(gallery, faces):
    for number in range(96):
        gallery.enroll(f"copy {number}", faces["stranger"], allow_duplicate=True)
    assert gallery.identify(faces["person1"]).threshold == pytest.approx(5)


def test_a_face_is_not_enrolled_under_two_names_by_mistake(gallery, scans):
    with pytest.raises(mien.DuplicateError, match="person1"):
        gallery.enroll("twin", scans["person1_laughing"])
    assert "twin" not in gallery
    assert gallery.enroll("twin", scans["person1_laughing"], allow_duplicate=True).scans == 1


def test_another_person_is_not_added_to_a_record_by_mistake(gallery, scans):
    with pytest.raises(mien.MismatchError):
        gallery.enroll("person1", scans["stranger"])
    assert gallery.enroll("person1", scans["person1_laughing"]).scans == 2
    assert gallery.enroll("person1", scans["stranger"], force=True).scans == 3


@pytest.mark.parametrize(("bad", "error"), [("print", mien.NoFaceError), ("person2", mien.MismatchError)])
def test_several_scans_go_in_together_or_not_at_all(bad, error, location, scans):
    with mien.Gallery(location) as gallery:
        with pytest.raises(error):
            gallery.enroll("ada", [scans["person1"], scans["person1_laughing"], scans[bad]])
        assert len(gallery) == 0


def test_names_stay_text_and_have_one_spelling(gallery, faces):
    for name in ("Zoe\u0308/李 ", "'; DROP TABLE mien_people; --"):
        gallery.enroll(name, faces["stranger"])
        gallery.remove(name.replace("e\u0308", "ë").strip())
    for name in ("", " ", "a\nb", "a\0", "x" * 201, "..", 7):
        with pytest.raises(mien.MienError, match="name"):
            gallery.enroll(name, faces["stranger"])
    assert names(gallery) == list(PROBES)


def test_another_process_s_changes_count_at_once(gallery, location, faces):
    assert gallery.identify(faces["stranger"]).subject is None
    with mien.Gallery(location) as other:
        other.enroll("new", faces["stranger"])
        other.remove("person1")
    assert gallery.identify(faces["stranger"]).subject == "new"
    assert "person1" not in [candidate.subject for candidate in gallery.identify(faces["person1"]).candidates]
    assert len(gallery) == 4


def test_racing_enrolments_of_one_face_let_one_through(location, faces):
    def enroll(name):
        with mien.Gallery(location) as gallery:
            try:
                return gallery.enroll(name, faces["person1"]).subject
            except mien.DuplicateError:
                return None

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(enroll, "abcdefgh")) - {None}) == 1


def test_an_expired_person_never_matches(gallery, faces):
    expiry = datetime.now(UTC) + timedelta(seconds=1.5)
    assert (
        gallery.enroll("visitor", faces["stranger"], consent="form 12", expires=expiry).consent == "form 12"
    )
    time.sleep((expiry - datetime.now(UTC)).total_seconds() + 0.01 if expiry > datetime.now(UTC) else 0)
    assert gallery.identify(faces["stranger"]).subject is None
    assert names(gallery) == list(PROBES)
    with pytest.raises(mien.MienError, match="already passed"):
        gallery.enroll("visitor", faces["stranger"], expires=date(2020, 1, 1))


def test_the_log_keeps_events_but_not_a_removed_name(gallery, scans):
    gallery.verify("person2", scans["person1"])
    gallery.identify(scans["person1"])
    with pytest.raises(mien.NoFaceError):
        gallery.identify(scans["print"])
    gallery.remove("person1")
    assert [(event.action, event.outcome, event.subject) for event in gallery.log(5)] == [
        ("enroll", "done", "person4"),
        ("verify", "no match", "person2"),
        ("identify", "match", None),
        ("identify", "refused: no face", None),
        ("remove", "done", None),
    ]


def test_a_restart_of_postgresql_gives_an_error_and_then_recovery(postgres, faces):
    with mien.Gallery(postgres.new_database().replace("mien@", "mien:hunter2@")) as gallery:
        gallery.enroll("ada", faces["person1"])
        postgres.stop()
        try:
            with pytest.raises(mien.GalleryError, match="connection") as caught:
                gallery.identify(faces["person1"])
        finally:
            postgres.start()
        assert "hunter2" not in str(caught.value)
        assert gallery.identify(faces["person1"]).subject == "ada"
