import random
import sqlite3
from contextlib import closing

import psycopg
import pytest

import mien
from mien.gallery.index import entry
from mien.gallery.shapes import pack_shape


def on_disk(folder):
    return b"".join(file.read_bytes() for file in folder.glob("*.db*"))


def traces(model, face):
    """Short runs from all over a person's template, index entry and shape."""
    template = model.embed(face)
    parts = (template.vector.tobytes(), entry(template)[8:], pack_shape(face)[100:])
    return [part[at : at + 16] for part in parts for at in range(0, len(part) - 16, len(part) // 8)]


def test_removal_leaves_no_bytes_even_while_another_process_has_the_file_open(tmp_path, model, faces):
    with mien.Gallery(tmp_path / "people.db") as gallery, mien.Gallery(tmp_path / "people.db") as other:
        gallery.enroll("Ada Lovelace", faces["person1"], consent="signed form 1815")
        gallery.enroll("bob", faces["person2"])
        gallery.enroll("Ada Lovelace", faces["person1_laughing"])
        assert other.identify(faces["person1"])
        wanted = [b"Ada Lovelace", b"form 1815", *traces(model, faces["person1"])]
        assert sum(trace in on_disk(tmp_path) for trace in wanted) > 20
        gallery.remove("Ada Lovelace")
        assert not [trace for trace in wanted if trace in on_disk(tmp_path)]
        assert other.identify(faces["person2"]).subject == "bob"


def test_no_name_lingers_after_the_tree_has_been_rebalanced(tmp_path, faces):
    names = [f"resident-{number:04}" for number in range(150)]
    with mien.Gallery(tmp_path / "people.db") as gallery:
        for name in names:
            gallery.enroll(name, faces["person1"], allow_duplicate=True)
        random.Random(0).shuffle(names)
        for name in names[:130]:
            gallery.remove(name)
        left = on_disk(tmp_path)
        assert {name for name in names if name.encode() in left} == set(names[130:])


def test_only_the_owner_reads_the_files(tmp_path, faces):
    with mien.Gallery(tmp_path / "people.db") as gallery:
        gallery.enroll("ada", faces["person1"])
        gallery.export(tmp_path / "backup.db")
        assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {0o600}
    assert sorted(file.name for file in tmp_path.iterdir()) == ["backup.db", "people.db"]


def test_with_a_key_nothing_personal_is_on_disk(tmp_path, key, model, faces, monkeypatch):
    monkeypatch.setenv("MIEN_KEY_FILE", str(key))
    with mien.Gallery(tmp_path / "people.db") as gallery:
        gallery.enroll("Ada Lovelace", faces["person1"], consent="signed form 1815")
        gallery.export(tmp_path / "backup.db")
        assert gallery.identify(faces["person1_laughing"]).subject == "Ada Lovelace"
        assert not [
            t for t in (b"Lovelace", b"form 1815", *traces(model, faces["person1"])) if t in on_disk(tmp_path)
        ]


def test_encrypting_and_rotating(gallery, location, key, tmp_path, faces):
    new_key = tmp_path / "new.key"
    new_key.write_bytes(bytes(range(100, 140)))
    with pytest.raises(mien.GalleryError, match="not encrypted"):
        mien.Gallery(location, key_file=key)
    gallery.rekey(key)
    assert b"person1" not in on_disk(tmp_path)
    with mien.Gallery(location, key_file=key) as second:
        second.rekey(new_key)
    for attempt, cause in (
        (lambda: mien.Gallery(location), "is encrypted"),
        (lambda: len(gallery), "key is not the one"),
    ):
        with pytest.raises(mien.GalleryError, match=cause):
            attempt()
    with mien.Gallery(location, key_file=new_key) as rotated:
        assert rotated.verify("person1", faces["person1_laughing"])
        assert rotated.check() == []


def test_a_short_key_is_refused(tmp_path):
    (tmp_path / "short.key").write_text("password")
    with pytest.raises(mien.GalleryError, match="32"):
        mien.Gallery(tmp_path / "people.db", key_file=tmp_path / "short.key")


def test_swapping_encrypted_templates_lets_nobody_in(tmp_path, key, faces):
    with mien.Gallery(tmp_path / "people.db", key_file=key) as gallery:
        gallery.enroll("ada", faces["person1"])
        gallery.enroll("bob", faces["person2"])
        with closing(sqlite3.connect(tmp_path / "people.db")) as raw, raw:
            raw.execute(
                "UPDATE mien_people SET templates = (SELECT templates FROM mien_people WHERE id = 1) "
                "WHERE id = 0"
            )
        with pytest.raises(mien.GalleryError, match="altered"):
            gallery.verify("ada", faces["person2"])


def analysed(url):
    """Have PostgreSQL gather its statistics, and give the columns of people that they hold samples of."""
    with psycopg.connect(url, autocommit=True) as raw:
        raw.execute("ANALYZE")
        return {
            name for (name,) in raw.execute("SELECT attname FROM pg_stats WHERE tablename = 'mien_people'")
        }


def test_postgresql_s_statistics_keep_no_sample_of_anyone(postgres, faces):
    """They are live rows of a catalogue, which no removal or VACUUM would reach."""
    with mien.Gallery(url := postgres.new_database()) as gallery:
        for name in ("person1", "person2"):
            gallery.enroll(name, faces[name])
    assert analysed(url) & {"id", "record", "templates", "staged"} == {"id"}


def test_importing_an_encrypted_backup_into_a_plain_gallery_is_pointed_out(tmp_path, key, faces):
    with mien.Gallery(tmp_path / "a.db", key_file=key) as backup, mien.Gallery(tmp_path / "b.db") as plain:
        backup.enroll("ada", faces["person1"])
        assert "this gallery is not" in plain.import_from(backup).notes[0]
