import csv
import io
import json
import zipfile
from datetime import UTC, date, datetime

import numpy as np
import pytest
from PIL import Image

import mien
from mien.gallery.errors import LastScanError, NameTakenError, UnknownScanError
from tests.gallery.test_privacy import on_disk, traces
from tests.helpers import run

LATER, SOONER = datetime(2999, 1, 1, tzinfo=UTC), datetime(2500, 1, 1, tzinfo=UTC)


def test_an_edit_changes_what_is_given_and_nothing_else(gallery, faces, tmp_path):
    gallery.edit("person1", consent="form 1815", expires=date(2999, 1, 1))
    about = gallery.edit("person1", name="Ada")
    assert (about.subject, about.consent, about.expires) == ("Ada", "form 1815", LATER)
    assert gallery.identify(faces["person1_laughing"]).subject == "Ada"
    assert "person1" not in gallery
    assert gallery.edit("Ada", consent=None).expires == LATER
    assert (
        gallery.edit("Ada", expires=None) == gallery.subject("Ada") == mien.Subject("Ada", 1, about.enrolled)
    )
    with pytest.raises(NameTakenError, match="merge"):
        gallery.edit("Ada", name="person2\u200b", consent="lost")
    edits = [event.detail for event in gallery.log(subject="Ada") if event.action == "edit"]
    assert edits == ["consent, expires", "name", "consent", "expires"]
    assert gallery.check() == []
    assert not [old for old in (b"person1", b"form 1815") if old in on_disk(tmp_path)]


def test_a_misfiled_scan_is_taken_out(gallery, faces, model, tmp_path):
    gallery.enroll("person1", faces["stranger"], force=True)
    own, misfiled = gallery.scans("person1")
    before = gallery.verify("person1", faces["stranger"]).score
    assert gallery.remove_scan("person1", misfiled.id).scans == 1
    assert gallery.verify("person1", faces["stranger"]).score < before / 2
    assert (gallery.scans("person1"), gallery.check()) == ([own], [])
    assert not [trace for trace in traces(model, faces["stranger"]) if trace in on_disk(tmp_path)]
    for scan, error in ((misfiled, UnknownScanError), (own, LastScanError)):
        with pytest.raises(error):
            gallery.remove_scan("person1", scan.id)


def test_a_merger_keeps_both_notes_the_earlier_expiry_and_both_logs(gallery, faces):
    gallery.edit("person1", consent="form 1", expires=LATER)
    gallery.enroll("ada", faces["person1_laughing"], allow_duplicate=True, consent="form 2", expires=SOONER)
    gallery.verify("ada", faces["stranger"])
    with pytest.raises(mien.MismatchError):
        gallery.merge("person2", "person1")
    with pytest.raises(mien.GalleryError, match="already one person"):
        gallery.merge("ada", "ada ")
    about = gallery.merge("ada", "person1")
    assert (about.subject, about.scans, about.consent, about.expires) == (
        "person1",
        2,
        "form 1; form 2",
        SOONER,
    )
    assert (len(gallery), gallery.check()) == (4, [])
    actions = [event.action for event in gallery.log(subject="person1")]
    assert actions == ["enroll", "edit", "enroll", "verify", "merge"]


def test_a_scan_that_is_sent_again_can_be_skipped(gallery, faces):
    again = [faces["person1"], faces["person1_laughing"]]
    assert [gallery.enroll("person1", again, skip_repeats=True).scans for _ in range(2)] == [2, 2]


def test_odd_spaces_do_not_make_another_person(location, faces):
    with mien.Gallery(location) as gallery:
        for name in ("Ada\u00a0 King\u200b", "Ada King", "\ufeffAda  Ki\u200dng", "Ada\u202fKing\u2060"):
            about = gallery.enroll(name, faces["person1"], allow_duplicate=True)
        assert (about.subject, about.scans, len(gallery)) == ("Ada King", 4, 1)
        persian = "\u0639\u0644\u06cc\u200c\u0631\u0636\u0627"  # Its non-joiner is part of its spelling.
        assert gallery.edit("Ada King", name=persian).subject == persian
        with pytest.raises(mien.MienError, match="name"):
            gallery.enroll("\u200b\u200d", faces["person2"])


def test_a_search_ignores_case_and_accents(gallery):
    for old, new in (("person1", "Zoë Strauß"), ("person2", "ZOE Łęcka"), ("person3", "Søren")):
        gallery.edit(old, name=new)
    wanted = {
        "zoe": ["Zoë Strauß", "ZOE Łęcka"],
        "Ë  STRAUSS": ["Zoë Strauß"],
        "lecka": ["ZOE Łęcka"],
        "soren": ["Søren"],
    }
    assert {text: [about.subject for about in gallery.page(containing=text)[0]] for text in wanted} == wanted


def test_a_person_is_given_all_that_is_held_on_them_and_nothing_of_others(
    gallery, location, faces, model, tmp_path
):
    gallery.enroll("person1", faces["person1_laughing"], consent="=form 1")
    gallery.verify("person1", faces["person2"])
    gallery.identify(faces["person2"])
    assert run("gallery", "disclose", "person1", tmp_path / "ada.zip", "--gallery", location).exit_code == 0
    assert (tmp_path / "ada.zip").stat().st_mode & 0o777 == 0o600
    with zipfile.ZipFile(tmp_path / "ada.zip") as files:
        held = {name: files.read(name) for name in files.namelist()}
    record = json.loads(held["record.json"])
    assert (record["subject"], record["consent"], len(record["scans"])) == ("person1", "=form 1", 2)
    assert record["scans"][0]["template"] == pytest.approx(model.embed(faces["person1"]).vector)
    for scan in record["scans"]:
        assert np.asarray(Image.open(io.BytesIO(held[f"scans/{scan['id']}.png"]))).std() > 20
    (tmp_path / "face.ply").write_bytes(held[f"scans/{scan['id']}.ply"])
    assert model.compare(mien.read_scan(tmp_path / "face.ply"), faces["person1"])
    rows = csv.DictReader(held["log.csv"].decode("utf-8-sig").splitlines())
    assert [row["action"] for row in rows] == ["enroll", "enroll", "verify", "disclose"]
    assert b"person2" not in b"".join(held.values())


def test_mending_on_the_command_line(tmp_path, faces):
    def command(*arguments):
        return run("gallery", *arguments, "--gallery", tmp_path / "people.db", "--json")

    with mien.Gallery(tmp_path / "people.db") as gallery:
        gallery.enroll("ada", faces["person1"], consent="form 1")
        gallery.enroll("Ada K", faces["person1_laughing"], allow_duplicate=True)
    (line,) = command("edit", "ada", "--name", "Ada", "--expires", "2999-01-01").lines
    assert (line["subject"], line["consent"], line["expires"]) == ("Ada", "form 1", LATER.isoformat())
    (line,) = command("edit", "Ada", "--consent", "", "--expires", "never").lines
    assert (line["consent"], line["expires"]) == (None, None)
    for bad in ((), ("--expires", "soon"), ("--expires", "2020-01-01"), ("--name", "Ada K"), ("--name", "")):
        assert command("edit", "Ada", *bad).exit_code == 2
    assert command("merge", "Ada K", "Ada").lines[0]["scans"] == 2
    assert command("remove-scan", "Ada", command("scans", "Ada").lines[0]["id"]).lines[0]["scans"] == 1
    assert [line["action"] for line in command("log", "--subject", "Ada", "--last", 2).lines] == [
        "merge",
        "remove scan",
    ]
    assert command("log", "--until", "2020-01-01").lines == []
    assert [command("retention", *days).lines[0]["log_days"] for days in ([30], [], ["forever"])] == [
        30,
        30,
        None,
    ]
