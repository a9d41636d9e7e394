"""Telling a person's folder from one that only gathers people, such as "2026", "inbox" or "scans"."""

from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path

from mien.audit.findings import Entry, Finding, Kind

# Slips of filing leave a name with a stray face or two. They do not make most of its scans other people's.
_FEWEST_STRAY_FACES, _STRAY_SHARE = 3, 2 / 3


def own_folder(scan: Path, root: Path, shared: Collection[Path]) -> Path | None:
    """The folder that names a scan's person: the highest below `root` that is not one of the `shared`."""
    folders = (root / folder for folder in reversed(scan.relative_to(root).parents[:-1]))
    return next((folder for folder in folders if folder not in shared), None)


def crowded_names(entries: Iterable[Entry], findings: Iterable[Finding]) -> set[str]:
    """The names under which so many faces are filed that they cannot be a person's."""
    misfiled = [finding for finding in findings if finding.kind is Kind.MISFILED]
    faces = Counter(finding.scans[0].subject for finding in misfiled)
    strays = Counter(entry.subject for entry in {entry for finding in misfiled for entry in finding.scans})
    return {
        name
        for name, scans in Counter(entry.subject for entry in entries).items()
        if name is not None and faces[name] >= _FEWEST_STRAY_FACES and strays[name] >= _STRAY_SHARE * scans
    }
