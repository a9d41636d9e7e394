"""Log entries that wait beside a SQLite gallery while a long change, such as an import, holds its lock."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from mien.errors import GalleryError
from mien.gallery.database import Entry


@dataclass(frozen=True)
class Spool:
    """Each entry is a file of its own, so no lock is needed. The folder exists only while some wait."""

    gallery: Path

    @property
    def folder(self) -> Path:
        return Path(f"{self.gallery}-log")

    def put(self, entry: Entry, trial: bool) -> None:
        draft = self.folder / secrets.token_hex(12)
        try:
            while not draft.exists():
                self._make_folder()
                with suppress(FileNotFoundError):  # The folder was emptied and removed just now.
                    draft.write_text(json.dumps(entry))
            if not trial:
                draft.rename(draft.with_suffix(".json"))
        except OSError as error:
            raise GalleryError(f"{self.folder} cannot hold a log entry: {error.strerror}") from error
        finally:
            with suppress(OSError):
                draft.unlink()

    def _make_folder(self) -> None:
        """It belongs to the gallery's owner even if the superuser makes it, as SQLite's own files do."""
        self.folder.mkdir(0o700, exist_ok=True)
        if hasattr(os, "chown"):
            with suppress(OSError):
                os.chown(self.folder, self.gallery.stat().st_uid, -1, follow_symlinks=False)

    @contextmanager
    def taking(self) -> Iterator[Iterator[Entry]]:
        """Give the entries, which are read on demand, and delete those that were read if all goes well."""
        taken = []

        def entries() -> Iterator[Entry]:
            for file in self.folder.glob("*.json"):
                taken.append(file)
                # Another process may have taken it, or a power cut may have left it empty.
                with suppress(FileNotFoundError, ValueError):
                    yield json.loads(file.read_text())

        with suppress(FileNotFoundError):
            yield entries()
        for file in taken:
            file.unlink(missing_ok=True)
        with suppress(OSError):
            self.folder.rmdir()
