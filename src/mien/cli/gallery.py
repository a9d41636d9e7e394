"""The `mien gallery` commands."""

import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from mien.cli.options import AllowDuplicate, Json, KeyFile, Location, ModelPath, Opener, uses_gallery
from mien.cli.output import BAD_INPUT, complain, count, finish, show
from mien.errors import MienError

if TYPE_CHECKING:
    from mien.gallery.records import Subject


Readmit = Annotated[
    list[str] | None, Option(metavar="NAME", help="Bring back this person, although they were removed.")
]


def show_subject(subject: "Subject", as_json: bool, state: str = "") -> None:
    from mien.results import fields

    expiry = f", expires {subject.expires:%Y-%m-%d}" if subject.expires else ""
    show(as_json, fields(subject), f"{subject.subject}: {state or count(subject.scans, 'scan') + expiry}")


@uses_gallery
def list_people(
    open_gallery: Opener,
    expired: Annotated[
        bool, Option("--expired", help="Instead, those who have expired and await erasure.")
    ] = False,
    as_json: Json = False,
) -> None:
    """List the enrolled people.

    Example: mien gallery list --gallery people.db
    """
    with open_gallery() as gallery:
        for subject in gallery.subjects(expired=expired):
            show_subject(subject, as_json)


@uses_gallery
def show_people(
    open_gallery: Opener,
    name: Annotated[str | None, Argument(metavar="[NAME]")] = None,
    as_json: Json = False,
) -> None:
    """Show what is held about one person, or about everyone.

    Example: mien gallery show ada --gallery people.db
    """
    from mien.results import fields

    with open_gallery() as gallery:
        for line in map(fields, gallery.subjects() if name is None else [gallery.subject(name)]):
            show(
                as_json,
                line,
                "".join(f"{field}: {'none' if value is None else value}\n" for field, value in line.items()),
            )


@uses_gallery
def remove(name: str, open_gallery: Opener, as_json: Json = False) -> None:
    """Erase a person.

    Example: mien gallery remove ada --gallery people.db
    """
    with open_gallery() as gallery:
        show_subject(gallery.remove(name), as_json, "removed")


@uses_gallery
def export(file: Path, open_gallery: Opener, as_json: Json = False) -> None:
    """Write a backup to a new file. It has the gallery's key, if there is one.

    Example: mien gallery export backup.db --gallery people.db
    """
    with open_gallery() as gallery:
        # Being told to stop must unwind as Ctrl-C does, so that the unfinished file is deleted.
        before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            gallery.export(file)
        finally:
            signal.signal(signal.SIGTERM, before)
        show(
            as_json,
            {"file": str(file), "people": len(gallery)},
            f"exported {count(len(gallery), 'person')} to {file}",
        )


@uses_gallery
def import_people(
    file: Path,
    open_gallery: Opener,
    allow_duplicate: AllowDuplicate = False,
    from_key_file: Annotated[
        Path | None, Option(help="The backup's key, if it is not the gallery's.")
    ] = None,
    readmit: Readmit = None,
    as_json: Json = False,
) -> None:
    """Add the people and the log of a backup. An empty gallery takes the backup's model.

    Example: mien gallery import backup.db --gallery restored.db
    """
    keys = {"key_file": from_key_file} if from_key_file else {}
    with (
        open_gallery(location=file, model=None, read_only=True, **keys) as source,
        open_gallery(create=True) as target,
    ):
        imported = target.import_from(source, allow_duplicate=allow_duplicate, readmit=readmit or ())
    for subjects, state in ((imported, "imported"), (imported.updated, "brought up to date")):
        for subject in subjects:
            show_subject(subject, as_json, state)
    for note in imported.notes:
        complain(note)


@uses_gallery
def purge(open_gallery: Opener, as_json: Json = False) -> None:
    """Erase expired people and old log entries now. This trusts this machine's clock.

    Example: mien gallery purge --gallery people.db
    """
    with open_gallery() as gallery:
        erased = gallery.purge()
    for subject in erased:
        show_subject(subject, as_json, "erased")
    if not erased:
        complain("nobody has expired")


@uses_gallery
def check(open_gallery: Opener, as_json: Json = False) -> None:
    """Check that every record, shape and index entry is whole.

    Example: mien gallery check --gallery people.db
    """
    with open_gallery() as gallery:
        problems = gallery.check()
    show(as_json, {"ok": not problems, "problems": problems}, "\n".join(problems) or "the gallery is whole")
    finish([BAD_INPUT] if problems else [])


def upgrade(
    location: Location,
    model: ModelPath = None,
    packaged: Annotated[
        bool, Option("--packaged", help="Move from your own model to the packaged one.")
    ] = False,
    key_file: KeyFile = None,
    as_json: Json = False,
) -> None:
    """Move to another model, or to the newest packaged one. Nobody has to be enrolled again.

    Example: mien gallery upgrade --model site.mien --gallery people.db
    """
    from mien.gallery.gallery import Gallery
    from mien.model.model import load_model

    if model and packaged:
        raise MienError("give --model or --packaged, not both")
    with Gallery(location, key_file=key_file, create=False) as gallery:
        gallery.upgrade(load_model(model) if model or packaged else None)
        people, fingerprint = len(gallery), gallery.model.fingerprint
    line = {"people": people, "fingerprint": fingerprint}
    show(as_json, line, f"the gallery of {count(people, 'person')} is on model {fingerprint}")


def keygen(file: Path, as_json: Json = False) -> None:
    """Write a new key. Keep a copy apart from the gallery: without it, nothing can be recovered.

    Example: mien gallery keygen people.key
    """
    from mien.cipher import write_new_key

    write_new_key(file)
    show(as_json, {"file": str(file)}, f"wrote {file}; use it with MIEN_KEY_FILE or --key-file")


@uses_gallery
def rekey(
    new_key: Annotated[Path, Argument(metavar="NEW_KEY_FILE")], open_gallery: Opener, as_json: Json = False
) -> None:
    """Encrypt the gallery with another key, or with its first.

    Example: mien gallery rekey new.key --key-file old.key --gallery people.db
    """
    with open_gallery() as gallery:
        gallery.rekey(new_key)
        show(as_json, {"people": len(gallery)}, f"the gallery now opens only with {new_key}")


COMMANDS: dict[str, Callable[..., None]] = {
    "list": list_people,
    "show": show_people,
    "remove": remove,
    "export": export,
    "import": import_people,
    "check": check,
    "upgrade": upgrade,
    "purge": purge,
    "keygen": keygen,
    "rekey": rekey,
}
