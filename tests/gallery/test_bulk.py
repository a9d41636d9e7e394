"""Enrolling a dataset: its terms of consent, and who is left out."""

import shutil

import pytest

import mien
from mien.data import EXAMPLES
from mien.datasets.consent import expiry_in
from mien.datasets.sample import Sample
from tests.helpers import run


@pytest.fixture
def enroll(tmp_path):
    """Enrols a folder that has 1.ply to 4.ply, by a manifest of the given text."""
    for number in range(1, 5):
        shutil.copy(EXAMPLES / f"person{number}.ply", tmp_path / f"{number}.ply")

    def command(text, *options):
        (tmp_path / "list.csv").write_text(text)
        result = run(
            "enroll",
            "--dataset",
            tmp_path / "list.csv",
            "--gallery",
            tmp_path / "people.db",
            "--json",
            *options,
        )
        result.people = {line["subject"]: line for line in result.lines}
        return result

    return command


def terms(tmp_path):
    with mien.Gallery(tmp_path / "people.db") as gallery:
        return {a.subject: (a.consent, a.expires and str(a.expires.date())) for a in gallery.subjects()}


def test_the_removed_the_expired_and_the_renamed_are_not_enrolled_again(enroll, tmp_path, clock):
    text = "path,subject\n1.ply,ada\n2.ply,bob\n3.ply,cara\n4.ply,dan\n"
    enroll(text)
    with mien.Gallery(tmp_path / "people.db") as gallery:
        gallery.remove("ada")
        gallery.remove(gallery.edit("bob", name="Robert").subject)
        gallery.edit("cara", expires=clock.in_days(1))
        gallery.edit("dan", name="Daniel")
    clock.ahead_days = 2
    again = enroll(text.replace("ada", "ada\u200b"), "--allow-duplicate")
    assert (again.exit_code, [line["removed"] for line in again.lines]) == (0, [True, True, True, False])
    assert ("Daniel" in again.people["dan"]["note"], list(terms(tmp_path))) == (True, ["Daniel"])
    assert enroll(text, "--readmit", "eve").exit_code == 2
    enroll(text, "--readmit", "ada")
    assert list(terms(tmp_path)) == ["Daniel", "ada"]


def test_a_manifest_s_terms_are_used(enroll, tmp_path):
    shutil.copy(EXAMPLES / "person1_laughing.ply", tmp_path / "5.ply")
    rows = "1.ply;ada;form 1;2999-01-01\n5.ply;ada;form 2;31.01.2998\n2.ply;bob;;\n"
    rows += "3.ply;cara;;2020-01-01\n4.ply;dan;No;"
    result = enroll(f"path;subject;Consent;Expires\n{rows}", "--consent", "poster")
    assert terms(tmp_path) == {"ada": ("form 1; form 2", "2998-01-31"), "bob": ("poster", None)}
    assert (result.exit_code, "already passed" in result.stderr, "says 'No'" in result.stderr) == (
        2,
        True,
        True,
    )
    result = enroll("path,subject,expires\n1.ply,ada,2999/1/2\n2.ply,bob,12/31/2999\n3.ply,cara,1/2/2999\n")
    assert terms(tmp_path) == {"ada": ("form 1; form 2", "2998-01-31"), "bob": ("poster", "2999-12-31")}
    assert ("differs" in result.people["ada"]["note"], "day or its month first" in result.stderr) == (
        True,
        True,
    )
    assert "call it 'expires'" in enroll("path,subject,Expiry date\n3.ply,cara,2999-01-01\n").stderr


@pytest.mark.parametrize(
    "text", ["2999-03-04 00:00:00", "2999/3/4", "04.03.2999", "4-Mar-2999", "March 4, 2999"]
)
def test_an_expiry_as_spreadsheets_save_it(text, tmp_path):
    assert str(expiry_in(Sample(tmp_path, "ada", expires=text))) == "2999-03-04 00:00:00"


def test_a_folder_with_nothing_readable_is_a_person_who_was_not_enrolled(tmp_path):
    for folder in ("ada", "bob"):
        (tmp_path / "scans" / folder).mkdir(parents=True)
    shutil.copy(EXAMPLES / "person2_camera.png", tmp_path / "scans/ada/kinect_rgbd_01.png")
    shutil.copy(EXAMPLES / "person2_camera.json", tmp_path / "scans/ada/intrinsics.json")
    (tmp_path / "scans/bob/face.e57").write_text("unread")
    result = run("enroll", "--dataset", tmp_path / "scans", "--gallery", tmp_path / "people.db", "--json")
    assert (result.exit_code, {line["subject"]: line["scans"] for line in result.lines}) == (
        2,
        {"ada": 1, "bob": 0},
    )


@pytest.mark.parametrize(
    ("header", "refusing", "agreeing"),
    [
        ("consent", "Withdrawn 2027-01-03", "No. 17"),
        ("consent", "NO.", "form 4 (no photos)"),
        ("consent", "not given", "Notary's deed"),
        ("consent", "no consent", "yes"),
        ("consent", "form 3 - she withdrew", "form 3"),
        ("Consent given?", "no", "yes"),
        ("Consent withdrawn", "2027-01-03", "no"),
        ("Revoked", "TRUE", ""),
    ],
)
def test_a_refusal_is_understood_as_people_write_it(header, refusing, agreeing, enroll, tmp_path):
    result = enroll(f"path,subject,{header}\n1.ply,ada,{refusing}\n2.ply,bob,{agreeing}\n")
    assert (result.exit_code, list(terms(tmp_path)), repr(refusing) in result.stderr) == (2, ["bob"], True)


def test_a_folder_is_enrolled_only_if_most_of_it_shows_one_person(enroll, tmp_path):
    shutil.copy(EXAMPLES / "person1_laughing.ply", tmp_path / "5.ply")
    result = enroll("path,subject\n2.ply,ada\n1.ply,ada\n5.ply,ada\n3.ply,dan\n4.ply,dan\n")
    assert {name: line["scans"] for name, line in result.people.items()} == {"ada": 2, "dan": 0}
    assert "do not show one person" in result.stderr
