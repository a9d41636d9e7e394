"""The chores that a gallery does beside its callers, so that no decision waits for one."""

import threading
import time

from mien.errors import GalleryError
from mien.gallery.erasure import erase_confirmed
from mien.gallery.errors import BusyError
from mien.gallery.store import Store
from mien.progress import say

EVERY_S = 5.0
_WAIT_S = 0.2  # A chore that finds the gallery locked for longer is left for the next round.


class Housekeeper:
    """Brings in waiting log entries, erases what is due, and empties the journal. Backups are left alone."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._thread: threading.Thread | None = None
        self._due_s, self._said = 0.0, ""
        self._scrubbed: int | None = None

    def nudge(self) -> None:
        """Start a round in the background, unless there has just been one."""
        if time.monotonic() < self._due_s or self._store.is_backup:
            return
        with self._lock:
            if self._thread is None or not self._thread.is_alive():
                self._due_s = time.monotonic() + EVERY_S
                self._thread = threading.Thread(target=self.run, name="mien housekeeping")
                self._thread.start()

    def run(self, erasing: bool = True) -> None:
        """Do a round now. A failure is said once, and does not fail the caller's own work."""
        store = self._store
        if store.is_backup:
            return
        try:
            store.database.settle(_WAIT_S)
            if erasing:
                erase_confirmed(store, _WAIT_S)
            with store.reading() as rows:
                erasure = rows.state.erasure
            if (erasure != self._scrubbed or store.database.has_long_journal()) and store.database.scrub(0):
                self._scrubbed = erasure
            self._said = ""
        except BusyError:
            pass
        except (GalleryError, OSError) as error:
            if str(error) != self._said:
                self._said = str(error)
                say(f"mien: the gallery's upkeep has to wait: {error}")

    def finish(self) -> None:
        """Wait for the round that is under way, and bring in what has been logged since."""
        with self._lock:
            thread, self._thread, self._due_s = self._thread, None, float("inf")
        if thread is not None:
            thread.join()
            self.run(erasing=False)
