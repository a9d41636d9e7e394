"""The CPU time of a default import, which checks each newcomer for a duplicate, as the galleries grow.

python benchmarks/imports.py
"""

import tempfile
import time

import upkeep

import mien


def import_ms(folder, target):
    """The time for each person."""
    with (
        mien.Gallery(f"{folder}/{target}") as gallery,
        mien.Gallery(f"{folder}/b.db", read_only=True) as backup,
    ):
        gallery.identify(upkeep.SCAN)  # Loading the model and the kernels is no part of an import.
        started = time.process_time()
        added = gallery.import_from(backup)
        return 1000 * (time.process_time() - started) / len(added)


if __name__ == "__main__":
    for upkeep.PEOPLE in (1000, 4000, 16_000):
        with tempfile.TemporaryDirectory() as scratch:
            upkeep.fill(f"{scratch}/a.db", 0), upkeep.fill(f"{scratch}/b.db", 1)
            empty_ms, full_ms = (import_ms(scratch, target) for target in ("new.db", "a.db"))
        print(
            f"{upkeep.PEOPLE:,} people: {empty_ms:.1f} ms each into none, {full_ms:.1f} into as many",
            flush=True,
        )
