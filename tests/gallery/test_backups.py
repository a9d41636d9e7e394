import os
import shutil
import signal
import sqlite3
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

import psutil
import pytest

import mien
from mien.gallery import export, restore
from tests.gallery.test_durability import PROCESSES
from tests.gallery.test_expiry import names
from tests.gallery.test_privacy import on_disk
from tests.gallery.test_released import live, released
from tests.helpers import run


def imported(gallery, file, **options):
    with mien.Gallery(file, read_only=True) as backup:
        return gallery.import_from(backup, **options)


@pytest.fixture
def file(tmp_path, faces, clock):
    """A closed gallery in a folder of its own, in which bob expires tomorrow."""
    with mien.Gallery(tmp_path / "site/people.db") as gallery:
        gallery.enroll("ada", faces["person1"])
        gallery.enroll("bob", faces["person2"], expires=clock.in_days(1))
    return tmp_path / "site/people.db"


@pytest.mark.parametrize("kind", ["export", "read-only export", "read-only copy"])
def test_reading_a_backup_never_writes_to_it(kind, file, tmp_path, clock, faces):
    (backup := tmp_path / "shelf/backup.db").parent.mkdir()
    shutil.copy(file, backup) if "copy" in kind else run("gallery", "export", backup, "--gallery", file)
    if "read-only" in kind:
        backup.chmod(0o400), backup.parent.chmod(0o500)
    before = backup.read_bytes()
    for clock.ahead_days in (2, 20):
        assert len(run("gallery", "list", "--gallery", backup, "--json").lines) == 1
        for command in (["check"], ["log"], ["export", tmp_path / f"{clock.ahead_days}.db"]):
            assert run("gallery", *command, "--gallery", backup).exit_code == 0
        result = run("gallery", "import", backup, "--gallery", tmp_path / "new.db")
        assert (result.exit_code, "left out 'bob', whose consent ended" in result.stderr) == (0, True)
        with mien.Gallery(backup) as gallery:
            assert [bool(gallery.identify(faces[name])) for name in ("person1", "person2")] == [True, False]
    assert (backup.read_bytes(), list(backup.parent.iterdir())) == (before, [backup])
    clock.ahead_days = 0  # It was wrong, and the backup of the backup has lost nobody.
    assert (
        run("gallery", "import", tmp_path / "20.db", "--gallery", tmp_path / "new.db").stdout
        == "bob: imported\n"
    )


def test_importing_a_plain_copy_or_deciding_with_an_old_export_leaves_it_alone(tmp_path, faces):
    copy, old = live(released("format1.db", tmp_path)), released("format1-masked-export.db", tmp_path)
    before = copy.read_bytes(), old.read_bytes()
    assert run("gallery", "import", copy, "--gallery", tmp_path / "new.db").exit_code == 0
    with mien.Gallery(old) as gallery:
        assert gallery.identify(faces["person1_laughing"]).subject == "ada"
        assert (copy.read_bytes(), old.read_bytes()) == before
        gallery.enroll("cara", faces["person3"])  # This puts it to use.
        assert gallery.identify(faces["person3"]).subject == "cara"
        assert [event.action for event in gallery.log(2)] == ["enroll", "identify"]


def test_a_read_only_postgresql_is_listed_and_exported(postgres, faces, clock, tmp_path):
    with mien.Gallery(url := postgres.new_database()) as gallery:
        gallery.enroll("ada", faces["person1"])
        gallery.enroll("bob", faces["person2"], expires=clock.in_days(1))
    clock.ahead_days = 2
    with mien.Gallery(f"{url}?options=-c%20default_transaction_read_only%3Don") as standby:
        assert names(standby) == ["ada"]
        standby.export(tmp_path / "backup.db")
    with mien.Gallery(tmp_path / "backup.db") as backup:
        assert (names(backup), names(backup, expired=True)) == (["ada"], ["bob"])


def test_an_open_gallery_notices_a_restore(gallery, location, dumps, faces, tmp_path):
    dumps.save(tmp_path / "dump")
    gallery.enroll("eve", faces["stranger"])
    assert gallery.identify(faces["stranger"]).subject == "eve"
    dumps.restore(tmp_path / "dump")
    with mien.Gallery(location) as other:
        other.enroll("twin", faces["person1_laughing"], allow_duplicate=True)  # This takes eve's number.
    assert gallery.identify(faces["stranger"]).subject is None
    assert gallery.identify(faces["person1_laughing"]).candidates[0].subject == "twin"


def test_a_file_that_is_replaced_while_open_is_not_used_further(file, tmp_path, faces):
    with mien.Gallery(file) as gallery:
        gallery.export(tmp_path / "backup.db")
        (tmp_path / "backup.db").replace(file)
        with pytest.raises(mien.GalleryError, match="replaced while open"):
            gallery.enroll("cara", faces["person3"])


def test_a_restore_keeps_the_log_the_calibration_and_the_removals(location, model, faces, tmp_path):
    calibration = type(model.calibration)(**{**model.calibration.model_dump(), "tails": [(0.3, 0)]})
    with mien.Gallery(tmp_path / "old.db", replace(model, calibration=calibration)) as old:
        for name in ("person1", "person2", "person3"):
            old.enroll(name, faces[name])
            old.used_by("door").verify(name, faces[name])
        old.export(tmp_path / "older.db")
        old.remove("person1")
        old.log_days = 400
        entries = old.log()
        old.export(tmp_path / "backup.db")
    with mien.Gallery(location) as serving:
        assert not serving.identify(faces["person2"]).candidates
        for _ in range(2):
            assert run("gallery", "import", tmp_path / "backup.db", "--gallery", location).exit_code == 0
        assert (serving.model.calibration, serving.log_days) == (calibration, 400)
        assert serving.log()[: len(entries)] == entries
        assert [event.action for event in serving.log()[len(entries) :]] == ["identify", "import", "import"]
        assert (imported(serving, tmp_path / "older.db"), len(serving), serving.check()) == ([], 2, [])


def test_someone_in_both_gets_the_scans_of_both_and_the_newer_terms(gallery, faces, clock, tmp_path):
    gallery.export(tmp_path / "branch.db")
    with mien.Gallery(tmp_path / "branch.db") as branch:
        branch.enroll("person1", faces["person1_laughing"], consent="form 1", expires=clock.in_days(9))
        branch.edit("person2", name="bob")
        branch.remove("person3")
    gallery.enroll("person1", faces["person1"], consent="form 2")
    result = imported(gallery, tmp_path / "branch.db")
    assert (result, [about.subject for about in result.updated]) == ([], ["person1", "bob"])
    assert ["'person3' was removed from the backup's gallery" in note for note in result.notes] == [True]
    about = gallery.subject("person1")
    assert (about.scans, about.consent, about.expires.date()) == (3, "form 2", clock.in_days(9).date())
    assert (imported(gallery, tmp_path / "branch.db").updated, gallery.check()) == ([], [])


@pytest.mark.parametrize(("newcomer", "people"), [("person1_laughing", 2), ("person3", 4)])
def test_an_enrolment_during_an_import_s_checks_is_checked_too(
    newcomer, people, file, tmp_path, faces, monkeypatch
):
    def plan_and_be_overtaken(job, rows, *earlier):
        planned = plan(job, rows, *earlier)
        if not earlier:
            gallery.enroll("newcomer", faces[newcomer])
        return planned

    plan = restore._Import.plan
    monkeypatch.setattr(restore._Import, "plan", plan_and_be_overtaken)
    with mien.Gallery(tmp_path / "other.db") as gallery:
        gallery.enroll("dan", faces["person4"])
        with suppress(mien.DuplicateError):
            imported(gallery, file)
        assert (len(gallery), gallery.check()) == (people, [])


def test_an_older_backup_undoes_no_mending(gallery, faces, key, tmp_path):
    gallery.enroll("ada", faces["person1_laughing"], allow_duplicate=True, consent="form 1")
    gallery.enroll("person2", faces["stranger"], force=True)
    gallery.export(tmp_path / "backup.db")
    gallery.merge("ada", "person1")
    gallery.edit("person1", consent=None)
    gallery.remove_scan("person2", gallery.scans("person2")[1].id)
    gallery.remove(gallery.edit("person3", name="cara").subject)
    assert not [
        name
        for name in (b"person3", b"cara")
        if name in on_disk(tmp_path).replace((tmp_path / "backup.db").read_bytes(), b"")
    ]
    gallery.rekey(key)
    mended, result = gallery.subjects(), imported(gallery, tmp_path / "backup.db")
    assert (gallery.subjects(), result, result.updated) == (mended, [], [])
    assert ["left out 'person3', who was removed" in note for note in result.notes] == [True]
    with pytest.raises(mien.UnknownSubjectError):
        imported(gallery, tmp_path / "backup.db", readmit=["cara"])
    assert len(imported(gallery, tmp_path / "backup.db", readmit=["person3"])) == 1
    assert gallery.identify(faces["person3_surprised"]).subject == "person3"


def test_someone_whom_the_last_release_removed_stays_removed(tmp_path):
    backup = released("format1.db", tmp_path)
    with closing(sqlite3.connect(live(shutil.copy(backup, tmp_path / "people.db")))) as raw, raw:
        raw.execute("DELETE FROM mien_people WHERE id = 1")
        raw.execute("DELETE FROM mien_shapes WHERE person = 1")
        raw.execute("INSERT INTO mien_log VALUES (NULL, ?, 'remove', 'done', 1)", (4e9,))
    with mien.Gallery(tmp_path / "people.db") as gallery:
        assert (imported(gallery, backup), names(gallery)) == ([], ["Zoë"])


def test_names_of_the_last_release_that_differ_only_in_spaces_stay_two_people(tmp_path, faces):
    file = live(released("format1.db", tmp_path))
    with closing(sqlite3.connect(file)) as raw, raw:
        for old, new in ((r"Zo\u00eb", "A  B"), ("bob", r"A\u00a0B")):
            renamed = "CAST(replace(CAST(record AS TEXT), ?, ?) AS BLOB)"
            raw.execute(f"UPDATE mien_people SET record = {renamed}", (old, new))
    with mien.Gallery(file) as gallery:
        assert [bool(gallery.verify(name, faces["person2"])) for name in ("A  B", "A\u00a0B")] == [
            False,
            True,
        ]
        with pytest.raises(mien.GalleryError, match="give one of them exactly"):
            gallery.verify("A B", faces["person2"])
        assert ["only in its spaces" in problem for problem in gallery.check()] == [True, True]
        gallery.edit("A\u00a0B", name="bob")
        assert (gallery.subject("A B").scans, gallery.check()) == (2, [])


def export_and_stop(file, backup):
    """Exports, and stops its own process in the middle of the first snapshot."""
    copy, stops = export._copy, [signal.SIGSTOP]

    def stopping(*arguments):
        copy(*arguments)
        if stops:
            os.kill(os.getpid(), stops.pop())

    export._copy = stopping
    with mien.Gallery(file) as gallery:
        gallery.export(backup)


@contextmanager
def paused_export(file, backup):
    (process := PROCESSES.Process(target=export_and_stop, args=(file, backup))).start()
    try:
        while psutil.Process(process.pid).status() != psutil.STATUS_STOPPED:
            time.sleep(0.02)
        yield process
    finally:
        process.kill()
        process.join()


def test_a_removal_during_a_paused_export_succeeds_and_reaches_both_files(file, tmp_path, capsys, faces):
    with mien.Gallery(file) as gallery:
        gallery.edit("ada", name="Ada Lovelace")
        with paused_export(file, tmp_path / "backup.db") as process:
            assert gallery.remove("Ada Lovelace").scans == 1
            assert "overwritten later" in capsys.readouterr().err
            assert gallery.verify("bob", faces["person2"])
            os.kill(process.pid, signal.SIGCONT)
            process.join()
        assert (process.exitcode, b"Lovelace" in on_disk(file.parent) + on_disk(tmp_path)) == (0, False)
    with mien.Gallery(tmp_path / "backup.db") as backup:
        assert (names(backup), backup.check()) == (["bob"], [])


def test_the_next_export_clears_what_a_killed_one_left_but_not_a_running_one_s(file, tmp_path):
    shelf = tmp_path / "shelf"
    with mien.Gallery(file) as gallery:
        with paused_export(file, shelf / "killed.db"):
            gallery.export(shelf / "first.db")
            assert len(list(shelf.glob(".mien-*/killed.db"))) == 1
        gallery.export(shelf / "second.db")
    assert sorted(entry.name for entry in shelf.iterdir()) == ["first.db", "second.db"]


def test_two_names_that_were_swapped_in_the_backup_are_swapped_here(file, tmp_path, faces):
    with mien.Gallery(file) as gallery:
        gallery.export(tmp_path / "branch.db")
        with mien.Gallery(tmp_path / "branch.db") as branch:
            for old, new in (("ada", "spare"), ("bob", "ada"), ("spare", "bob")):
                branch.edit(old, name=new)
        imported(gallery, tmp_path / "branch.db")
        assert (gallery.identify(faces["person1_laughing"]).subject, gallery.check()) == ("bob", [])


def test_a_refused_import_names_every_face_that_allowing_duplicates_would_let_in(gallery, file):
    with pytest.raises(mien.DuplicateError, match=r"(?s)'ada'.*'person1'.*'bob'.*'person2'"):
        imported(gallery, file)
    assert len(gallery) == 4


def test_an_older_backup_does_not_bring_back_someone_whose_consent_a_newer_one_ended(file, tmp_path, clock):
    with mien.Gallery(file) as gallery, mien.Gallery(tmp_path / "new.db") as new:
        gallery.export(tmp_path / "monday.db")
        gallery.edit("ada", expires=clock.in_days(1))
        gallery.export(tmp_path / "friday.db")
        clock.ahead_days = 2
        for day in ("friday", "monday"):
            assert "left out 'ada'" in imported(new, tmp_path / f"{day}.db").notes[0]
        assert len(imported(new, tmp_path / "monday.db", readmit=["ada"])) == 1
