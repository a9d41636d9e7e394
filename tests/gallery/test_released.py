"""Galleries and backups that releases wrote. The files in released/ are never written again."""

import gzip
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sql

import mien
from mien.gallery import migrations
from tests.gallery.test_privacy import analysed
from tests.helpers import run
from tests.methods.test_released import RELEASED

PEOPLE = [("Zoë", 2, "form 1"), ("bob", 1, None)]


def released(name, folder):
    (folder / name).write_bytes(
        gzip.decompress((Path(__file__).parent / "released" / f"{name}.gz").read_bytes())
    )
    return folder / name


def value(file, query):
    with closing(sqlite3.connect(file)) as raw, raw:
        return raw.execute(query).fetchone()[0]


def live(file):
    assert value(file, "PRAGMA journal_mode = WAL") == "wal"
    return file


@pytest.mark.parametrize("encrypted", [False, True])
def test_format_1_opens_whole_and_moves_to_the_packaged_model(encrypted, tmp_path, key, faces, model):
    file = live(released(f"format1{'-encrypted' * encrypted}.db", tmp_path))
    with mien.Gallery(file, key_file=key if encrypted else None) as gallery:
        assert [(s.subject, s.scans, s.consent) for s in gallery.subjects()] == PEOPLE
        assert (gallery.check(), gallery.model) == ([], model)
        assert value(file, "SELECT release FROM mien_state") == 1  # Reading has embedded nobody again.
        assert gallery.identify(faces["person2_camera"]).subject == "bob"
        assert (value(file, "SELECT release FROM mien_state"), gallery.check()) == (model.release, [])


def test_format_1_on_postgresql(postgres, tmp_path, faces):
    url, source = postgres.new_database(), sql.create_engine(f"sqlite:///{released('format1.db', tmp_path)}")
    with (
        sql.create_engine(url.replace("postgresql", "postgresql+psycopg", 1)).begin() as target,
        source.connect() as old,
    ):
        (tables := sql.MetaData()).reflect(old)
        for table in tables.tables.values():
            for column in table.columns:
                column.type = column.type.as_generic()
                if isinstance(column.type, sql.Float):
                    column.type = sql.Double()
        tables.create_all(target)
        for table in tables.tables.values():
            for row in old.execute(table.select()).mappings():
                numbered = table.name in ("mien_log", "mien_shapes")
                target.execute(table.insert(), {k: v for k, v in row.items() if k != "id" or not numbered})
    assert "record" in analysed(url)
    with mien.Gallery(url) as gallery:
        assert gallery.identify(faces["person2_camera"]).subject == "bob"
        assert (len(gallery), gallery.check()) == (2, [])
    assert not analysed(url) & {"record", "templates"}


def test_a_copy_of_the_model_of_that_time_keeps_the_gallery_on_it(tmp_path, scans):
    old = mien.load_model(RELEASED / "range-net.mien")
    with mien.Gallery(file := live(released("format1.db", tmp_path)), old) as gallery:
        assert gallery.identify(scans["person2"]).subject == "bob"
    with mien.Gallery(file) as gallery:
        assert gallery.model.fingerprint == old.fingerprint


def test_a_failed_migration_or_a_wrong_key_changes_nothing(tmp_path, key, monkeypatch):
    def failing(connection, cipher):
        connection.execute(sql.text("DELETE FROM mien_people"))
        raise ValueError("half way")

    file = live(released("format1-encrypted.db", tmp_path))
    before = file.read_bytes()
    with pytest.raises(mien.GalleryError, match="is encrypted"):
        mien.Gallery(file)
    monkeypatch.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, failing])
    with pytest.raises(mien.GalleryError, match="half way"):
        mien.Gallery(file, key_file=key)
    assert file.read_bytes() == before


def test_a_backup_is_read_and_imported_without_a_write(tmp_path, faces):
    backup = released("format1-masked-export.db", tmp_path)
    with closing(sqlite3.connect(backup)) as raw, raw:
        raw.execute("UPDATE mien_people SET expires = ? WHERE id = 1", (time.time() - 1,))
    before = backup.read_bytes()
    with mien.Gallery(backup) as source, mien.Gallery(tmp_path / "new.db") as gallery:
        assert (len(source), len(source.check())) == (3, 2)
        imported = gallery.import_from(source)
        assert [about.subject for about in imported] == ["ada", "masked", "smoothed"]
        assert [note.split("'")[1] for note in imported.notes if "again" in note] == ["masked", "smoothed"]
        assert gallery.identify(faces["person1_laughing"]).subject == "ada"
    assert backup.read_bytes() == before
    with mien.Gallery(backup) as source:
        source.remove("ada")
        assert len(source.purge()) == 1
    assert value(backup, "SELECT count(*) FROM mien_people") == 2


def test_a_stored_scan_that_is_refused_today_matches_nobody_until_it_is_taken_again(tmp_path, faces, capsys):
    file = live(released("format1-masked-export.db", tmp_path))
    with mien.Gallery(file) as gallery:
        assert gallery.verify("masked", faces["stranger"]).score == pytest.approx(0, abs=1e-6)
        assert len(gallery) == 4
        assert "2 of its people have only covered" in capsys.readouterr().err
        result = run("gallery", "check", "--gallery", file, "--json")
        assert result.exit_code == 2
        assert [problem.split("'")[1] for problem in result.lines[0]["problems"]] == ["masked", "smoothed"]
        gallery.enroll("masked", faces["person3"])
        assert gallery.identify(faces["person3_surprised"]).subject == "masked"
        assert len(gallery.check()) == 1


def test_nobody_is_merged_unchecked_with_someone_whose_scans_match_nobody(tmp_path):
    with mien.Gallery(live(released("format1-masked-export.db", tmp_path))) as gallery:
        for names in (("ada", "masked"), ("masked", "ada")):
            with pytest.raises(mien.MismatchError, match="cannot be compared"):
                gallery.merge(*names)
        assert gallery.merge("masked", "ada", force=True).subject == "ada"
