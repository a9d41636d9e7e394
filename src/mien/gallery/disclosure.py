"""All that a gallery holds on one person, in files that they can open."""

import io
import json
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import asdict, astuple, fields
from datetime import datetime

from mien.face.picture import png_bytes
from mien.formats import ply
from mien.gallery.records import EnrolledScan, Event, StoredScan, Subject, moment_of
from mien.gallery.shapes import shape_picture, unpack_shape
from mien.spreadsheets import csv_line

_README = """This is all that one gallery of the face recognition program mien holds on you.

record.json   Your name, when you were enrolled, the note of your consent and when it ends. For each scan it
              has the template, which is the list of numbers by which your face is recognised.
scans/*.png   A picture of each stored face. It is drawn from the face's shape, since no photo is kept.
scans/*.ply   The same shapes as points in millimetres, for a 3D viewer.
log.csv       Each time that you were enrolled, recognised or claimed, or that your record was changed or
              read out. Times are in UTC, and "token" tells which door or desk asked.
"""


def summary(scan: StoredScan) -> EnrolledScan:
    added = None if scan.added is None else moment_of(scan.added)
    return EnrolledScan(scan.id, added, round(scan.template.quality, 3))


def archive(about: Subject, scans: Sequence[StoredScan], events: Iterable[Event]) -> bytes:
    """Make a zip file, whose README.txt explains the rest."""
    listed = [{**asdict(summary(scan)), "template": scan.template.vector.tolist()} for scan in scans]
    record = json.dumps({**asdict(about), "scans": listed}, default=_text, indent=1, ensure_ascii=False)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as files:
        files.writestr("README.txt", _README)
        files.writestr("record.json", record.encode(errors="backslashreplace"))
        for scan in scans:
            files.writestr(f"scans/{scan.id}.png", png_bytes(shape_picture(scan.shape)))
            files.writestr(f"scans/{scan.id}.ply", ply.write(unpack_shape(scan.shape).points, None))
        with io.TextIOWrapper(files.open("log.csv", "w"), "utf-8-sig", newline="\r\n") as table:
            print(csv_line(*(field.name for field in fields(Event))), file=table)
            for event in events:
                print(csv_line(*map(_text, astuple(event))), file=table)
    return buffer.getvalue()


def _text(value: datetime | str | None) -> str:
    return value.isoformat(timespec="seconds") if isinstance(value, datetime) else value or ""
