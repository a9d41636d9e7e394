"""Templates of dataset files, kept between runs."""

import hashlib
import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from mien.errors import MienError, ScanError
from mien.formats.source import ReadOptions
from mien.model.batch import embed_file
from mien.model.model import Model
from mien.model.template import Template
from mien.parallel import in_threads
from mien.progress import track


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
    location = ":memory:"
    if folder is not None:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        (folder / "templates.db").touch(0o600)
        location = str(folder / "templates.db")
    setting = f"{version('mien')} {model.fingerprint} {model.calibration.shortfalls}"
    reading = options if isinstance(options, Mapping) else dict.fromkeys(paths, options)
    keys = {path: _stamp([path], f"{setting} {reading[path]}") for path in paths}
    results, seconds = dict[Path, Template | str](), defaultdict(list)
    try:
        with closing(sqlite3.connect(location, timeout=60, isolation_level=None)) as cache:
            cache.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE IF NOT EXISTS "
                "outcomes (key PRIMARY KEY, result, companions, stamp); DROP TABLE IF EXISTS results"
            )
            for path, key in keys.items():
                query = "SELECT result, companions, stamp FROM outcomes WHERE key = ?"
                for result, companions, stamp in cache.execute(query, (key,)):
                    if stamp == _stamp([path.parent / name for name in json.loads(companions)]):
                        results[path] = result if isinstance(result, str) else Template.from_bytes(result)
            missing = [path for path in keys if path not in results]
            for outcome in track(
                in_threads(lambda path: embed_file(model, path, reading[path], need_face=False), missing),
                "embedding",
                len(missing),
            ):
                results[outcome.path] = outcome.template or str(outcome.error)
                for stage, time in outcome.seconds.items():
                    seconds[stage].append(time)
                if not isinstance(outcome.error, ScanError):  # The file may be readable next time.
                    result = outcome.template.to_bytes() if outcome.template else str(outcome.error)
                    companions = [str(file.relative_to(outcome.path.parent)) for file in outcome.consulted]
                    row = keys[outcome.path], result, json.dumps(companions), _stamp(outcome.consulted)
                    cache.execute("INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?, ?)", row)
    except sqlite3.Error as error:
        raise MienError(
            f"the template cache {location} cannot be used ({error}); delete it, or pass --no-cache"
        ) from error
    return Embedded(results, dict(seconds))


def _stamp(files: Sequence[Path], setting: str = "") -> bytes:
    """Changes when any of the files does, or comes or goes."""
    states = []
    for file in files:
        with suppress(OSError, ValueError):
            status = file.stat()
            states.append((os.path.realpath(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return hashlib.sha256(ascii((states, setting)).encode()).digest()
