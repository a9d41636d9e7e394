"""An audit from its folder to its findings."""

import io
import re
from contextlib import redirect_stderr
from dataclasses import dataclass, replace
from pathlib import Path

from mien.audit.copies import Signature, copies
from mien.audit.findings import Entry, Finding, Kind
from mien.audit.people import identity_findings
from mien.datasets import open_dataset, scans_below
from mien.datasets.manifest import NAME as MANIFEST
from mien.datasets.sample import natural_order
from mien.errors import MienError, NoFaceError
from mien.formats.source import ReadOptions
from mien.model.batch import embed_file
from mien.model.model import Model
from mien.model.template import Template
from mien.parallel import in_threads
from mien.progress import track


@dataclass(frozen=True)
class Audit:
    """The `findings` on the `entries` below `root`, gravest first."""

    root: Path
    entries: list[Entry]
    findings: list[Finding]


def audit(dataset: Path, model: Model, options: ReadOptions, name_pattern: str | None = None) -> Audit:
    """Check a dataset or a flat folder. No template is kept afterwards.

    `name_pattern` is a regular expression that finds the person's name in a file's name: its first group, or
    else the whole match.
    """
    entries, findings = (
        _by_pattern(dataset, options, name_pattern) if name_pattern else _filed(dataset, options)
    )
    templates, signatures = dict[Entry, Template](), dict[Entry, Signature]()

    def examine(entry: Entry) -> tuple[Entry, Template | Finding, Signature | None]:
        outcome = embed_file(model, entry.path, entry.options, need_face=False)
        kind = Kind.UNUSABLE if isinstance(outcome.error, NoFaceError) else Kind.UNREADABLE
        result = outcome.template or Finding(
            kind, [entry], str(outcome.error).removeprefix(f"{entry.path}: ")
        )
        return entry, result, None if outcome.scan is None else Signature.of(outcome.scan)

    for entry, result, signature in track(in_threads(examine, entries), "reading", len(entries)):
        if isinstance(result, Template):
            templates[entry] = result
        else:
            findings.append(result)
        if signature is not None:
            signatures[entry] = signature
    signed = list(signatures)
    copied = [[signed[n] for n in group] for group in copies(list(signatures.values()))]
    for group in copied:  # A second copy under one name is no more evidence of whose name it is.
        for entry in set(group) - set({entry.subject: entry for entry in reversed(group)}.values()):
            templates.pop(entry, None)
    flat = 2 * sum(entry.subject is None for entry in entries) > len(entries)
    findings += _with_copies(identity_findings(model, templates, flat), copied)
    findings.sort(key=lambda found: (list(Kind).index(found.kind), natural_order(str(found.scans[0].path))))
    return Audit(dataset if dataset.is_dir() else dataset.parent, entries, findings)


def _filed(path: Path, options: ReadOptions) -> tuple[list[Entry], list[Finding]]:
    """The dataset's scans, those that it leaves out, and its folders that hold none."""
    try:
        with redirect_stderr(io.StringIO()):  # It would say that scans are left out, and here they are not.
            dataset = open_dataset(path)
    except MienError:
        if not path.is_dir() or (path / MANIFEST).exists() or not (loose := scans_below(path)):
            raise
        return [Entry(file, None, options) for file in loose], []
    entries = [Entry(sample.path, sample.subject, sample.reading(options)) for sample in dataset.samples]

    def folder(file: Path) -> str | None:
        below = file.relative_to(dataset.root).parts if file.is_relative_to(dataset.root) else ()
        return below[0] if len(below) > 1 else None

    # Where a manifest's names are the folders', a scan that it leaves out is still filed under a name.
    by_folder = all(folder(entry.path) == entry.subject for entry in entries)
    unlisted = [left.path for left in dataset.omitted if left.subject is None]
    entries += [Entry(file, folder(file) if by_folder else None, options) for file in unlisted]
    empty = [left for left in dataset.omitted if left.subject is not None]
    return list(dict.fromkeys(entries)), [
        Finding(Kind.UNREADABLE, [Entry(left.path, left.subject)], left.reason) for left in empty
    ]


def _by_pattern(folder: Path, options: ReadOptions, pattern: str) -> tuple[list[Entry], list[Finding]]:
    try:
        name = re.compile(pattern)
    except re.error as error:
        raise MienError(f"the pattern {pattern!r} is not a regular expression: {error}") from error
    found = {file: name.search(file.stem) for file in scans_below(folder)}
    if not any(found.values()):
        raise MienError(f"the pattern {pattern!r} fits the name of no scan in {folder}")
    return [Entry(file, match and match[min(name.groups, 1)], options) for file, match in found.items()], []


def _with_copies(findings: list[Finding], copied: list[list[Entry]]) -> list[Finding]:
    """Add the copies. A scan that was copied to the wrong name is one fault, and so one finding."""
    merged = [Finding(Kind.COPY, group, "these are copies of one scan") for group in copied]
    places, others = {entry: place for place, group in enumerate(copied) for entry in group}, []
    for finding in findings:
        place = places.get(finding.scans[0]) if len(finding.scans) == 1 else None
        if place is not None and finding.owner and any(e.subject == finding.owner for e in copied[place]):
            reason = f"these are copies of one scan, which shows {finding.owner}"
            merged[place] = replace(finding, kind=Kind.COPY, scans=copied[place], reason=reason, score=None)
        else:
            others.append(finding)
    return others + merged
