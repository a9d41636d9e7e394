"""Expiry and the log's retention, under a clock that may be wrong."""

import pytest

import mien
from tests.gallery.test_privacy import on_disk
from tests.helpers import run


def names(gallery, **options):
    return [about.subject for about in gallery.subjects(**options)]


def test_a_clock_that_jumps_ahead_and_back_erases_nothing(gallery, faces, clock, capsys):
    gallery.edit("person1", expires=clock.in_days(30))
    gallery.log_days = 90
    entries = gallery.log()
    for wrong in (400, 4000):
        clock.ahead_days = wrong
        assert (names(gallery, expired=True), len(names(gallery)), len(gallery)) == (["person1"], 3, 3)
        assert "person1" not in [c.subject for c in gallery.identify(faces["person1"]).candidates]
        with pytest.raises(mien.UnknownSubjectError, match="consent has ended"):
            gallery.verify("person1", faces["person1"])
        assert "the consent of 1 has ended" in capsys.readouterr().err
        clock.ahead_days = 0
        assert "person1" in names(gallery)
        assert gallery.identify(faces["person1_laughing"]).subject == "person1"
    assert gallery.log()[: len(entries)] == entries


def test_erasure_comes_a_week_later_and_is_reported(gallery, location, clock, tmp_path):
    gallery.edit("person1", expires=clock.in_days(1))
    gallery.edit("person2", expires=clock.in_days(5))
    gallery.close()
    said = {}
    for clock.ahead_days in (2, 8, 10):
        said[clock.ahead_days] = run("gallery", "list", "--gallery", location).stderr
    assert ["erased 1 whose consent had ended" in text for text in said.values()] == [False, False, True]
    assert b"person1" not in on_disk(tmp_path)
    waiting = run("gallery", "list", "--expired", "--gallery", location, "--json").lines
    assert [line["subject"] for line in waiting] == ["person2"]
    assert run("gallery", "purge", "--gallery", location, "--json").lines == waiting
    assert run("gallery", "log", "--gallery", location).stdout.count("expire    done") == 2
    assert b"person2" not in on_disk(tmp_path)


def test_a_gallery_that_only_decides_erases_too(tmp_path, faces, clock):
    with mien.Gallery(tmp_path / "people.db") as gallery:
        gallery.enroll("Ada Lovelace", faces["person1"], expires=clock.in_days(1))
    for clock.ahead_days in (2, 10):
        assert b"Lovelace" in on_disk(tmp_path)
        with mien.Gallery(tmp_path / "people.db") as gallery:
            assert not gallery.identify(faces["person1"])
    assert b"Lovelace" not in on_disk(tmp_path)


def test_someone_who_has_expired_is_kept_whole_until_then(gallery, faces, clock, key):
    for name in ("person1", "person2"):
        gallery.edit(name, expires=clock.in_days(1))
    clock.ahead_days = 2
    gallery.rekey(key)
    gallery.edit("person1", expires=None)
    assert gallery.identify(faces["person1_laughing"]).subject == "person1"
    assert gallery.enroll("person2", faces["stranger"]).scans == 1  # The name is free for someone else.
    assert not gallery.verify("person2", faces["person2"])
    assert (names(gallery, expired=True), gallery.check()) == ([], [])


def test_the_expired_do_not_crowd_out_a_match(tmp_path, faces, clock):
    with mien.Gallery(tmp_path / "people.db") as gallery:
        gallery.enroll("ada", faces["person1"])
        for number in range(8):
            gallery.enroll(
                str(number), faces["person1_laughing"], allow_duplicate=True, expires=clock.in_days(1)
            )
        clock.ahead_days = 2
        assert gallery.identify(faces["person1_laughing"], candidates=1).subject == "ada"


def test_the_log_is_kept_as_long_as_is_asked_and_is_filtered_by_time(gallery, faces, clock):
    gallery.log_days = 30
    for clock.ahead_days in (20, 35):
        gallery.verify("person1", faces["person1"])
        gallery.subjects()
    assert len(gallery.log()) == 7
    assert len(gallery.log(since=clock.in_days(-16), until=clock.in_days(-1))) == 1
    clock.ahead_days = 43
    gallery.subjects()
    assert [(e.action, e.detail) for e in gallery.log()] == [
        ("verify", None),
        ("verify", None),
        ("prune log", "5 entries"),
    ]
    with pytest.raises(mien.MienError, match="1 to 36,500 days"):
        gallery.log_days = 0
