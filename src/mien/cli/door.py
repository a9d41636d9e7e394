"""Commands that watch a camera: `mien door`, and the guided part of `mien enroll`."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from mien.cli.options import Fmr, Fpir, Json, Liveness, Opener, Topic, reads_scans, uses_gallery
from mien.cli.output import DONE, NO_FACE, NO_MATCH, complain, finish, show
from mien.progress import say

if TYPE_CHECKING:
    from mien.door.door import Status
    from mien.formats.source import ReadOptions
    from mien.model.model import Model
    from mien.model.template import EncodedFace


@reads_scans
@uses_gallery
def door(
    source: Annotated[str, Argument(help="realsense, a recording, or a folder of depth frames.")],
    reading: "ReadOptions",
    open_gallery: Opener,
    claim: Annotated[
        str | None, Option(metavar="NAME", help="Verify this person, and do not identify.")
    ] = None,
    liveness: Liveness = True,
    fmr: Fmr = 1e-4,
    fpir: Fpir = None,
    topic: Topic = None,
    as_json: Json = False,
) -> None:
    """Watch a depth camera or a recording, and print one decision for each visit.

    Example: mien door realsense --gallery people.db
    """
    from mien.cameras import read_frames
    from mien.door.door import Door

    statuses, hint = set(), None

    def report(status: "Status | None") -> None:
        if status is not None and status.decided:
            line = {"state": status.state, "subject": status.subject}
            show(as_json, line, f"{status.state}: {status.subject}" if status.subject else status.state)
            statuses.add(DONE if status else NO_MATCH)

    with open_gallery() as gallery:
        if claim is not None:
            gallery.subject(claim)
        watching = Door(gallery, claim, liveness=liveness, fmr=fmr, fpir=fpir)
        with suppress(KeyboardInterrupt):  # A live camera never ends by itself.
            for frame in read_frames(source, reading, topic):
                report(status := watching.see(frame))
                if status.hint and status.hint != hint:
                    say(f"hint: {status.hint}")
                hint = status.hint
        report(watching.finish())
    if not statuses:
        complain("nobody showed their face")
    finish(statuses or [NO_FACE])


def guided_views(
    model: "Model", source: str, reading: "ReadOptions", topic: str | None
) -> list["EncodedFace"]:
    """Lead a person through their enrolment, with instructions on standard error."""
    from mien.cameras import read_frames
    from mien.door.guide import Guide

    guide, last = Guide(model), None
    for frame in read_frames(source, reading, topic):
        progress = guide.see(frame)
        if progress.hint is None:
            break
        if progress != last:
            say(f"{progress.hint} (views so far: {', '.join(progress.views) or 'none'})")
        last = progress
    faces = guide.faces()
    say("that is enough, thank you")
    return faces
