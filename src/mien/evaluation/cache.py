"""Templates of dataset files, kept between runs."""

import hashlib
import os
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from mien.errors import MienError, ScanError
from mien.formats.plain_photo import PHOTO_SUFFIXES
from mien.formats.source import ReadOptions
from mien.model.batch import embed_files
from mien.model.model import Model
from mien.model.template import Template
from mien.progress import track


@dataclass(frozen=True)
class Embedded:
    """For each path a template, or why there is none. `seconds` lists each stage's times for the
    files that were not in the cache."""

    results: dict[Path, Template | str]
    seconds: dict[str, list[float]]


def default_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mien"


def embed_all(model: Model, paths: Sequence[Path], options: ReadOptions, folder: Path | None) -> Embedded:
    """With no `folder`, nothing is kept. A model that needs no 3D face is not made to find one."""
    location = ":memory:"
    if folder is not None:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        (folder / "templates.db").touch(0o600)
        location = str(folder / "templates.db")
    setting = f"{version('mien')} {model.fingerprint} {model.calibration.shortfalls} {options}"
    folders = {path.parent for path in paths} if model.encoder.reads_photos else ()
    photos = {
        own: _stamps(sorted(f for f in own.glob("*") if f.suffix.lower() in PHOTO_SUFFIXES))
        for own in folders
    }
    keys = {path: _key(path, f"{setting}{photos.get(path.parent, '')}") for path in paths}
    results, seconds = dict[Path, Template | str](), defaultdict(list)
    try:
        with closing(sqlite3.connect(location, timeout=60, isolation_level=None)) as cache:
            cache.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE IF NOT EXISTS "
                "results (key PRIMARY KEY, result)"
            )
            for path, key in keys.items():
                for (result,) in cache.execute("SELECT result FROM results WHERE key = ?", (key,)):
                    results[path] = result if isinstance(result, str) else Template.from_bytes(result)
            missing = [path for path in keys if path not in results]
            for outcome in track(
                embed_files(model, missing, options, need_face=False), "embedding", len(missing)
            ):
                results[outcome.path] = outcome.template or str(outcome.error)
                for stage, time in outcome.seconds.items():
                    seconds[stage].append(time)
                if not isinstance(outcome.error, ScanError):  # The file may be readable next time.
                    result = outcome.template.to_bytes() if outcome.template else str(outcome.error)
                    cache.execute(
                        "INSERT OR REPLACE INTO results VALUES (?, ?)", (keys[outcome.path], result)
                    )
    except sqlite3.Error as error:
        raise MienError(
            f"the template cache {location} cannot be used ({error}); delete it, or pass --no-cache"
        ) from error
    return Embedded(results, dict(seconds))


def _key(path: Path, setting: str) -> bytes:
    """Changes when the file or its intrinsics do."""
    files = (path, path.with_suffix(".json"), path.with_name("intrinsics.json"))
    return hashlib.sha256(ascii((os.path.realpath(path), _stamps(files), setting)).encode()).digest()


def _stamps(files: Sequence[Path]) -> str:
    stamps = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in (f.stat() for f in files if f.exists())]
    return hashlib.sha256(ascii(stamps).encode()).hexdigest()
