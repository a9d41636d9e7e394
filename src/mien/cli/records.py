"""The `mien gallery` commands that mend a record, or say what is held and logged."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mien.cli.gallery import show_subject
from mien.cli.options import Json, Opener, uses_gallery
from mien.cli.output import count, show
from mien.errors import MienError


def _time(text: str | None, option: str) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise MienError(f"{option} takes a date such as 2028-01-31, not {text!r}") from None


@uses_gallery
def edit(
    person: Annotated[str, Argument(metavar="NAME")],
    open_gallery: Opener,
    name: Annotated[str | None, Option(metavar="NEW", help="Their new name.")] = None,
    consent: Annotated[str | None, Option(metavar="NOTE", help='A new consent note; "" clears it.')] = None,
    expires: Annotated[
        str | None, Option(metavar="DATE", help="The day (UTC) on which their consent ends, or never.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Rename a person, or change their consent note or expiry.

    Example: mien gallery edit ada --name "Ada Lovelace" --expires 2999-01-31 --gallery people.db
    """
    given = {"name": name, "consent": consent, "expires": expires}
    changes: dict[str, Any] = {field: value for field, value in given.items() if value is not None}
    if not changes:
        raise MienError("give --name, --consent or --expires")
    if expires is not None:
        changes["expires"] = None if expires.lower() == "never" else _time(expires, "--expires")
    with open_gallery() as gallery:
        show_subject(gallery.edit(person, **changes), as_json)


@uses_gallery
def scans(name: str, open_gallery: Opener, as_json: Json = False) -> None:
    """List a person's scans, with their ids. To see them, use: mien gallery disclose

    Example: mien gallery scans ada --gallery people.db
    """
    from mien.results import fields

    with open_gallery() as gallery:
        for scan in gallery.scans(name):
            added = f", added {scan.added:%Y-%m-%d %H:%M}Z" if scan.added else ""
            show(as_json, fields(scan), f"{scan.id}: quality {scan.quality:.2f}{added}")


@uses_gallery
def remove_scan(
    name: str, scan: Annotated[str, Argument(metavar="ID")], open_gallery: Opener, as_json: Json = False
) -> None:
    """Erase one of a person's scans. `mien gallery scans` gives its id.

    Example: mien gallery remove-scan ada 3f9c01d2a7be --gallery people.db
    """
    with open_gallery() as gallery:
        show_subject(gallery.remove_scan(name, scan), as_json)


@uses_gallery
def merge(
    name: str,
    into: Annotated[str, Argument(metavar="INTO")],
    open_gallery: Opener,
    force: Annotated[bool, Option("--force", help="Merge them even if their faces do not match.")] = False,
    as_json: Json = False,
) -> None:
    """Make two names one person, called INTO. They keep both consent notes and the earlier expiry.

    Example: mien gallery merge ada "Ada Lovelace" --gallery people.db
    """
    with open_gallery() as gallery:
        show_subject(gallery.merge(name, into, force=force), as_json)


@uses_gallery
def disclose(name: str, file: Path, open_gallery: Opener, as_json: Json = False) -> None:
    """Write a zip file of all that is held on a person. That is their record, faces and log entries.

    Example: mien gallery disclose ada ada.zip --gallery people.db
    """
    from mien.files import replacing

    if file.exists():
        raise MienError(f"{file} exists; give a new file")
    with open_gallery() as gallery, replacing(file) as out:
        out.write(gallery.disclose(name))
    show(as_json, {"subject": name, "file": str(file)}, f"wrote {file}; it shows their face, and has no key")


@uses_gallery
def log(
    open_gallery: Opener,
    last: Annotated[
        int | None, Option(min=1, max=2**53, help="Only this many of the newest entries.")
    ] = None,
    subject: Annotated[str | None, Option(metavar="NAME", help="Only entries about this person.")] = None,
    since: Annotated[str | None, Option(metavar="TIME", help="From this date or time (UTC) on.")] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Until just before this one.")] = None,
    as_json: Json = False,
) -> None:
    """Print the log of decisions and changes, oldest first.

    Example: mien gallery log --subject ada --since 2027-01-31 --gallery people.db
    """
    from mien.results import fields

    start, end = _time(since, "--since"), _time(until, "--until")
    with open_gallery() as gallery:
        for event in gallery.events(last, subject=subject, since=start, until=end):
            by = event.token and f"by {event.token}{f' ({event.label})' if event.label else ''}"
            cells = f"{event.at:%Y-%m-%d %H:%M:%S}Z", f"{event.action:8}", f"{event.outcome:8}"
            text = "  ".join(filter(None, (*cells, event.subject, event.detail, by))).rstrip()
            show(as_json, fields(event) if as_json else {}, text)


@uses_gallery
def retention(
    open_gallery: Opener,
    days: Annotated[str | None, Argument(metavar="[DAYS]", help="A number of days, or forever.")] = None,
    as_json: Json = False,
) -> None:
    """Show or set for how long log entries are kept.

    Example: mien gallery retention 365 --gallery people.db
    """
    if days is not None and days.lower() != "forever" and not days.isdecimal():
        raise MienError(f"give a number of days, or forever, not {days!r}")
    with open_gallery() as gallery:
        if days is not None:
            gallery.log_days = int(days) if days.isdecimal() else None
        kept = gallery.log_days
    show(as_json, {"log_days": kept}, f"the log is kept for {count(kept, 'day') if kept else 'ever'}")


COMMANDS: dict[str, Callable[..., None]] = {
    "edit": edit,
    "scans": scans,
    "remove-scan": remove_scan,
    "merge": merge,
    "disclose": disclose,
    "log": log,
    "retention": retention,
}
