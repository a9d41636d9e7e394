"""Templates of dataset files, kept between runs.

They are biometric data. So they are encrypted when MIEN_KEY_FILE is set, and an entry does not outlive its
file by more than one run.
"""

import hashlib
import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from mien.cipher import Cipher, read_key
from mien.errors import GalleryError, MienError, ScanError
from mien.formats.source import ReadOptions
from mien.model.batch import Outcome, embed_file
from mien.model.model import Model
from mien.model.template import Template
from mien.parallel import in_threads
from mien.progress import track

_FILE = "templates.db"
# SQLite leaves stale copies of the start of a row, so a page of padding goes ahead of what is personal.
_PAGE_BYTES = 1024
# Release 0.2.0 kept templates in `results`, unencrypted and for ever.
_SETUP = f"""
PRAGMA page_size = {_PAGE_BYTES}; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON; DROP TABLE IF EXISTS results;
CREATE TABLE IF NOT EXISTS entries (key UNIQUE, padding, sources, result)
"""


@dataclass(frozen=True)
class Embedded:
    """For each path a template, or why there is none. `seconds` lists each stage's times for the
    files that were not in the cache."""

    results: dict[Path, Template | str]
    seconds: dict[str, list[float]]


def default_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mien"


def embed_all(
    model: Model,
    paths: Sequence[Path],
    options: ReadOptions | Mapping[Path, ReadOptions],
    folder: Path | None,
) -> Embedded:
    """With no `folder`, nothing is kept. A model that needs no 3D face is not made to find one."""
    setting = f"{version('mien')} {model.fingerprint} {model.calibration.shortfalls}"
    reading = options if isinstance(options, Mapping) else dict.fromkeys(paths, options)
    # Two links to one file have different companions beside them, such as intrinsics.
    keys = {path: _stamp([path], f"{setting} {reading[path]} {path.absolute()}") for path in paths}
    seconds = defaultdict(list)
    with _opened(folder) as cache:
        results = {path: found for path, key in keys.items() if (found := cache.get(key)) is not None}
        missing = [path for path in keys if path not in results]
        outcomes = in_threads(lambda path: embed_file(model, path, reading[path], need_face=False), missing)
        for outcome in track(outcomes, "embedding", len(missing)):
            results[outcome.path] = outcome.template or str(outcome.error)
            for stage, time in outcome.seconds.items():
                seconds[stage].append(time)
            if not isinstance(outcome.error, ScanError):  # The file may be readable next time.
                cache.put(keys[outcome.path], outcome)
    return Embedded(results, dict(seconds))


def clear(folder: Path) -> int:
    """Delete the cache's own files from a folder, and return how many bytes they held."""
    files = [file for end in ("", "-wal", "-shm") if (file := folder / f"{_FILE}{end}").exists()]
    size = sum(file.stat().st_size for file in files)
    for file in files:
        file.unlink()
    return size


@dataclass(frozen=True)
class _Cache:
    connection: sqlite3.Connection
    cipher: Cipher

    def get(self, key: str) -> Template | str | None:
        for (sealed,) in self.connection.execute(
            "SELECT result FROM entries WHERE key = ?", (key,)
        ).fetchall():
            with suppress(MienError, ValueError):  # A run with another key has just written it.
                data = self.cipher.open(sealed, f"result {key}")
                return json.loads(data) if data.startswith(b'"') else Template.from_bytes(data)
        return None

    def put(self, key: str, outcome: Outcome) -> None:
        files = [file.absolute() for file in (outcome.path, *outcome.consulted)]
        sources = json.dumps({"files": list(map(str, files)), "stamp": _stamp(files)}).encode()
        result = outcome.template.to_bytes() if outcome.template else json.dumps(str(outcome.error)).encode()
        self.connection.execute(
            f"INSERT OR REPLACE INTO entries VALUES (?, zeroblob({_PAGE_BYTES}), ?, ?)",
            (key, self.cipher.seal(sources, f"sources {key}"), self.cipher.seal(result, f"result {key}")),
        )

    def drop_stale(self) -> None:
        """Drop each entry whose files have gone or changed, or that was kept under another key or none."""
        entries = self.connection.execute("SELECT key, sources FROM entries")
        stale = [(key,) for key, sources in entries if not self._is_current(key, sources)]
        self.connection.executemany("DELETE FROM entries WHERE key = ?", stale)
        self.connection.execute("PRAGMA busy_timeout = 0")  # Another run that is reading will do it later.
        self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self.connection.execute("PRAGMA busy_timeout = 60000")

    def _is_current(self, key: str, sealed: bytes) -> bool:
        try:
            sources = json.loads(self.cipher.open(sealed, f"sources {key}"))
        except (GalleryError, ValueError):
            return False
        return bool(sources["stamp"] == _stamp([Path(file) for file in sources["files"]]))


@contextmanager
def _opened(folder: Path | None) -> Iterator[_Cache]:
    location, key_file = ":memory:", None
    if folder is not None:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        (folder / _FILE).touch(0o600)
        location, key_file = str(folder / _FILE), os.environ.get("MIEN_KEY_FILE")
    cipher = Cipher(read_key(key_file) if key_file else None, b"template cache")
    try:
        with closing(sqlite3.connect(location, timeout=60, isolation_level=None)) as connection:
            connection.executescript(_SETUP)
            (cache := _Cache(connection, cipher)).drop_stale()
            yield cache
    except sqlite3.Error as error:
        raise MienError(
            f"the template cache {location} cannot be used ({error}); pass --no-cache, or run: "
            "mien cache clear"
        ) from error


def _stamp(files: Sequence[Path], setting: str = "") -> str:
    """Changes when any of the files does, or comes or goes."""
    states = []
    for file in files:
        with suppress(OSError, ValueError):
            status = file.stat()
            states.append((os.path.realpath(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return hashlib.sha256(ascii((states, setting)).encode()).hexdigest()
