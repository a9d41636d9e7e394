"""The template cache is biometric data."""

import shutil

import pytest

from mien.data import EXAMPLES
from mien.evaluation.cache import embed_all
from mien.formats.source import ReadOptions
from tests.helpers import run


@pytest.fixture
def embed(tmp_path, model):
    """Embeds some of ada.ply and bob.ply. It gives how many were not cached, and whose bytes are on disk."""
    files = {"ada": tmp_path / "ada.ply", "bob": tmp_path / "bob.ply"}
    for number, file in enumerate(files.values(), 1):
        shutil.copy(EXAMPLES / f"person{number}.ply", file)
    traces = {}

    def embedding(*names):
        embedded = embed_all(model, [files[name] for name in names], ReadOptions(), tmp_path / "cache")
        traces.update({path.stem: result.vector.tobytes() for path, result in embedded.results.items()})
        kept = b"".join(file.read_bytes() for file in (tmp_path / "cache").iterdir())
        readable = [
            n for n, t in traces.items() if t[:16] in kept or t[-16:] in kept or f"{n}.ply".encode() in kept
        ]
        return len(embedded.seconds.get("read", ())), readable

    return embedding


def test_an_entry_goes_when_its_file_has_gone(embed, tmp_path):
    assert embed("ada", "bob") == (2, ["ada", "bob"])
    (tmp_path / "ada.ply").unlink()
    assert embed("bob") == (0, ["bob"])


def test_with_a_key_it_is_encrypted_and_what_was_kept_before_is_dropped(embed, tmp_path, monkeypatch):
    embed("ada", "bob")
    for key in ("first.key", "second.key"):
        run("gallery", "keygen", tmp_path / key)
        monkeypatch.setenv("MIEN_KEY_FILE", str(tmp_path / key))
        assert [embed("ada"), embed("ada")] == [(1, []), (0, [])]


def test_a_command_clears_it_and_nothing_else(embed, tmp_path):
    embed("ada")
    (tmp_path / "cache/notes.txt").touch()
    assert run("cache", "clear", "--cache", tmp_path / "cache", "--json").lines[0]["bytes"] > 0
    assert [file.name for file in (tmp_path / "cache").iterdir()] == ["notes.txt"]


def test_a_link_to_a_cached_frame_is_read_with_the_intrinsics_beside_the_link(tmp_path, model):
    (link := tmp_path / "frame.png").symlink_to(frame := EXAMPLES / "person2_camera.png")
    embed_all(model, [frame], ReadOptions(), tmp_path / "cache")
    assert "intrinsics" in embed_all(model, [link], ReadOptions(), tmp_path / "cache").results[link]
