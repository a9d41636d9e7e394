"""An audit from its folder to its findings."""

import io
import re
from collections.abc import Mapping
from contextlib import redirect_stderr
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from mien.audit.copies import Signature, copies
from mien.audit.findings import Entry, Finding, Kind
from mien.audit.nesting import crowded_names, own_folder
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
    """The `findings` on the `entries` below `root`, gravest first. The `notes` say which folders turned out
    to hold many people, and so were not taken for a person's."""

    root: Path
    entries: list[Entry]
    findings: list[Finding]
    notes: list[str]


class _Examined(NamedTuple):
    """A scan's template or why it has none, and its signature if it could be read."""

    result: Template | Finding
    signature: Signature | None


def audit(dataset: Path, model: Model, options: ReadOptions, name_pattern: str | None = None) -> Audit:
    """Check a dataset or a flat folder. No template is kept afterwards.

    `name_pattern` is a regular expression that finds the person's name in a file's name: its first group, or
    else the whole match.
    """
    entries, empty, by_folder = (
        (_by_pattern(dataset, options, name_pattern), [], False) if name_pattern else _filed(dataset, options)
    )

    def examine(entry: Entry) -> _Examined:
        outcome = embed_file(model, entry.path, entry.options, need_face=False)
        kind = Kind.UNUSABLE if isinstance(outcome.error, NoFaceError) else Kind.UNREADABLE
        reason = str(outcome.error).removeprefix(f"{entry.path}: ")
        signature = None if outcome.scan is None else Signature.of(outcome.scan)
        return _Examined(outcome.template or Finding(kind, [entry], reason), signature)

    examined = list(track(in_threads(examine, entries), "reading", len(entries)))
    findings, shared = _findings(model, dict(zip(entries, examined, strict=True))), set[Path]()
    while by_folder and (crowded := crowded_names(_usable(entries, examined), findings)):
        shared |= {own_folder(e.path, dataset, shared) or dataset for e in entries if e.subject in crowded}
        folders = [own_folder(entry.path, dataset, shared) for entry in entries]
        entries = [replace(e, subject=f.name if f else None) for e, f in zip(entries, folders, strict=True)]
        findings = _findings(model, dict(zip(entries, examined, strict=True)))
    findings += empty
    findings.sort(key=lambda found: (list(Kind).index(found.kind), natural_order(str(found.scans[0].path))))
    notes = [
        f"the folder {folder.relative_to(dataset)} holds many people, so its name is not taken for a person's"
        for folder in sorted(shared)
    ]
    return Audit(dataset if dataset.is_dir() else dataset.parent, entries, findings, notes)


def _usable(entries: list[Entry], examined: list[_Examined]) -> list[Entry]:
    return [e for e, (result, _) in zip(entries, examined, strict=True) if isinstance(result, Template)]


def _findings(model: Model, examined: Mapping[Entry, _Examined]) -> list[Finding]:
    templates, signatures, findings = dict[Entry, Template](), dict[Entry, Signature](), []
    for entry, (result, signature) in examined.items():
        if isinstance(result, Template):
            templates[entry] = result
        else:
            findings.append(replace(result, scans=[entry]))
        if signature is not None:
            signatures[entry] = signature
    signed = list(signatures)
    copied = [[signed[n] for n in group] for group in copies(list(signatures.values()))]
    for group in copied:  # A second copy under one name is no more evidence of whose name it is.
        for entry in set(group) - set({entry.subject: entry for entry in reversed(group)}.values()):
            templates.pop(entry, None)
    flat = 2 * sum(entry.subject is None for entry in examined) > len(examined)
    return findings + _with_copies(identity_findings(model, templates, flat), copied)


def _filed(path: Path, options: ReadOptions) -> tuple[list[Entry], list[Finding], bool]:
    """The dataset's scans with those that it leaves out, its folders that hold none, and whether nothing but
    the folders says whose they are."""
    try:
        with redirect_stderr(io.StringIO()):  # It would say that scans are left out, and here they are not.
            dataset = open_dataset(path)
    except MienError:
        if not path.is_dir() or (path / MANIFEST).exists() or not (loose := scans_below(path)):
            raise
        return [Entry(file, None, options) for file in loose], [], False
    entries = [Entry(sample.path, sample.subject, sample.reading(options)) for sample in dataset.samples]

    def folder(file: Path) -> str | None:
        below = file.relative_to(dataset.root).parts if file.is_relative_to(dataset.root) else ()
        return below[0] if len(below) > 1 else None

    # Where a manifest's names are the folders', a scan that it leaves out is still filed under a name.
    by_folder = all(folder(entry.path) == entry.subject for entry in entries)
    unlisted = [left.path for left in dataset.omitted if left.subject is None]
    entries += [Entry(file, folder(file) if by_folder else None, options) for file in unlisted]
    empty = [left for left in dataset.omitted if left.subject is not None]
    findings = [Finding(Kind.UNREADABLE, [Entry(left.path, left.subject)], left.reason) for left in empty]
    return list(dict.fromkeys(entries)), findings, dataset.layout == "folders"


def _by_pattern(folder: Path, options: ReadOptions, pattern: str) -> list[Entry]:
    try:
        name = re.compile(pattern)
    except re.error as error:
        raise MienError(f"the pattern {pattern!r} is not a regular expression: {error}") from error
    found = {file: name.search(file.stem) for file in scans_below(folder)}
    if not any(found.values()):
        raise MienError(f"the pattern {pattern!r} fits the name of no scan in {folder}")
    return [Entry(file, match and match[min(name.groups, 1)], options) for file, match in found.items()]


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
