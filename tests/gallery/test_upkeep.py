import sqlite3
from contextlib import closing
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import pytest

import mien
from mien.gallery import store, upgrade
from mien.gallery.shapes import pack_shape
from tests.helpers import PROBES, other_model


def test_an_upgraded_gallery_decides_as_a_fresh_one(gallery, location, faces, tmp_path, model):
    other = other_model()
    gallery.upgrade(other)
    with mien.Gallery(location) as reopened, mien.Gallery(tmp_path / "fresh.db", other) as fresh:
        for name in PROBES:
            fresh.enroll(name, faces[name])
        assert reopened.model.fingerprint == other.fingerprint != model.fingerprint
        for name in (*(Path(probe).stem for probe in PROBES.values()), "stranger"):
            upgraded, wanted = reopened.identify(faces[name]), fresh.identify(faces[name])
            assert upgraded.subject == wanted.subject
            assert upgraded.candidates[0].score == pytest.approx(
                wanted.candidates[0].score, rel=0.15, abs=0.3
            )
        assert reopened.check() == []


def test_a_gallery_keeps_its_own_calibration(location, model, faces, tmp_path):
    strict = replace(
        model, calibration=type(model.calibration)(**{**model.calibration.model_dump(), "tails": [(0.3, 0)]})
    )
    strict.save(tmp_path / "strict.mien")
    with mien.Gallery(location, tmp_path / "strict.mien") as gallery:
        gallery.enroll("ada", faces["person1"])
    (tmp_path / "strict.mien").unlink()
    with mien.Gallery(location) as gallery:
        assert not gallery.verify("ada", faces["person1_laughing"])
    with pytest.raises(mien.GalleryError, match="another model or calibration"):
        mien.Gallery(location, model)


def test_a_newer_packaged_model_is_followed_resumably_and_forward_only(
    gallery, location, faces, model, monkeypatch
):
    newer, embedded, embed = other_model(release=model.release + 1), [], upgrade.renewed

    def interrupted(*arguments):
        embedded.append(None)
        if len(embedded) == 3:
            raise KeyboardInterrupt
        return embed(*arguments)

    with monkeypatch.context() as installed:
        installed.setattr(store, "load_model", lambda: newer)
        installed.setattr(upgrade, "renewed", interrupted)
        installed.setattr(upgrade, "_PEOPLE_AT_ONCE", 1)
        with pytest.raises(KeyboardInterrupt):
            gallery.identify(faces["person1"])
        assert gallery.identify(faces["person1_laughing"]).subject == "person1"
        assert len(embedded) == 5  # The two that were finished were not done again.
    with pytest.raises(mien.GalleryError, match="newer model"):
        gallery.identify(faces["person1"])


def test_export_and_import(gallery, faces, tmp_path):
    gallery.enroll("person1", faces["person1_laughing"], consent="form 1")
    gallery.export(tmp_path / "backup.db")
    before = gallery.subjects()
    with pytest.raises(mien.GalleryError, match="exists"):
        gallery.export(tmp_path / "backup.db")
    gallery.remove("person1")
    with (
        mien.Gallery(tmp_path / "backup.db") as backup,
        mien.Gallery(tmp_path / "other.db", other_model()) as other,
    ):
        assert [about.subject for about in gallery.import_from(backup, readmit=["person1"])] == ["person1"]
        other.import_from(backup)
        for restored in (gallery, other):
            assert restored.subjects() == before
            assert restored.identify(faces["person1"]).subject == "person1"
            assert restored.check() == []


@pytest.mark.parametrize(
    ("name", "face", "cause"),
    [("person3", "stranger", "in both galleries"), ("other name", "person3", "already enrolled")],
)
def test_an_import_that_clashes_adds_nobody(name, face, cause, gallery, faces, tmp_path):
    with mien.Gallery(tmp_path / "other.db") as other:
        other.enroll(name, faces[face])
        with pytest.raises(mien.GalleryError, match=cause):
            other.import_from(gallery)
        assert len(other) == 1


def test_a_shape_is_at_most_40_kb_however_noisy(faces):
    face = faces["person1"]
    rng = np.random.default_rng(0)
    noisy = face.points.repeat(8, axis=0) + rng.normal(0, (1, 1, 3), (8 * len(face.points), 3)).astype("f4")
    assert len(pack_shape(replace(face, points=noisy))) <= 40_000


@pytest.fixture
def file(tmp_path, faces):
    with mien.Gallery(tmp_path / "people.db") as gallery:
        gallery.enroll("ada", faces["person1"])
    return tmp_path / "people.db"


def tamper(file, statement):
    with closing(sqlite3.connect(file)) as raw, raw:
        raw.execute(statement)


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM mien_shapes",
        "DELETE FROM mien_people",
        "DELETE FROM mien_blocks",
        "UPDATE mien_shapes SET shape = x'00'",
        "UPDATE mien_people SET templates = x'00'",
        "UPDATE mien_people SET bucket = bucket + 1",
    ],
)
def test_check_finds_damage(statement, file):
    tamper(file, statement)
    with mien.Gallery(file) as gallery:
        assert gallery.check()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file: tamper(file, "UPDATE mien_state SET format = 3"), "format 3"),
        (lambda file: tamper(file, "DROP TABLE mien_state"), "not a mien gallery"),
        (lambda file: file.write_text("somebody's notes\n" * 100), "not a database"),
    ],
)
def test_a_newer_or_foreign_file_is_refused_untouched(spoil, cause, file):
    spoil(file)
    before = file.read_bytes()
    with pytest.raises(mien.GalleryError, match=cause):
        mien.Gallery(file)
    assert file.read_bytes() == before


def test_a_model_that_could_not_be_opened_again_makes_no_gallery(model, tmp_path):
    class Custom(type(model.encoder)):
        pass

    for encoder in (Custom(*astuple(model.encoder)), replace(model.encoder, method="private")):
        with pytest.raises(mien.ModelError, match="does not load"):
            mien.Gallery(tmp_path / "people.db", replace(model, encoder=encoder))
        assert not list(tmp_path.iterdir())
