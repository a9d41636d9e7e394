"""Commands that watch a camera: `mien door`, and the guided part of `mien enroll`."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from mien.cli.options import Fmr, Fpir, Json, Liveness, Opener, Topic, reads_scans, uses_gallery
from mien.cli.output import DONE, NO_FACE, NO_MATCH, complain, count, finish, show
from mien.errors import NoFaceError
from mien.progress import say

if TYPE_CHECKING:
    from mien.door.door import Status
    from mien.formats.source import ReadOptions
    from mien.model.model import Model
    from mien.model.template import EncodedFace
    from mien.scan import Scan

# No face is found outside these distances. A wrong depth scale is usually out by a factor of 4 or more.
_NEAREST_MM, _FURTHEST_MM = 250.0, 1800.0
_MEASURE_EVERY = 30  # Frames.
_ENROLMENT_S = 60.0  # An enrolment that was left running must not give its name to whoever comes later.


class _Footage:
    """A source's frames. It keeps what is needed to say why no face was seen in them."""

    def __init__(self, source: str, reading: "ReadOptions", topic: str | None) -> None:
        from mien.cameras import read_frames

        self._frames, self._count, self._nearest_mm = read_frames(source, reading, topic), 0, math.inf

    def __iter__(self) -> "Iterator[Scan]":
        import numpy as np

        for frame in self._frames:
            if self._count % _MEASURE_EVERY == 0 and frame.count:
                depths_mm = frame.every(max(frame.count // 2000, 1))[:, 2]
                self._nearest_mm = min(self._nearest_mm, float(np.quantile(depths_mm, 0.01)))
            self._count += 1
            yield frame

    def report(self) -> None:
        """Say so if nothing came within a face's distance, which a wrong depth scale would explain."""
        if self._nearest_mm < _NEAREST_MM or _FURTHEST_MM < self._nearest_mm < math.inf:
            complain(
                f"the nearest thing in {count(self._count, 'frame')} was {self._nearest_mm / 1000:.2f} m "
                "away; if that is wrong, give the camera's counts per metre with --depth-scale"
            )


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
    """Decide on each visit to a depth camera or in a recording.

    It exits with 0 if every visit matched, 1 if one did not, and 3 if nobody showed their face.

    Example: mien door realsense --gallery people.db
    """
    from mien.door.door import Door

    footage, statuses, hint = _Footage(source, reading, topic), set(), None

    def report(status: "Status | None") -> None:
        if status is not None and status.decided:
            line = {"state": status.state, "subject": status.subject}
            show(as_json, line, f"{status.state}: {status.subject}" if status.subject else status.state)
            statuses.add(DONE if status else NO_MATCH)

    with open_gallery() as gallery:
        if claim is not None:
            gallery.subject(claim)
        elif not len(gallery):
            complain("nobody is enrolled in this gallery yet, so no visit can match")
        watching = Door(gallery, claim, liveness=liveness, fmr=fmr, fpir=fpir)
        with suppress(KeyboardInterrupt):  # A live camera never ends by itself.
            for frame in footage:
                report(status := watching.see(frame))
                if status.hint and status.hint != hint:
                    say(f"hint: {status.hint}")
                hint = status.hint
        report(watching.finish())
    if not statuses:
        complain("nobody showed their face")
        footage.report()
    finish(statuses or [NO_FACE])


def guided_views(
    model: "Model", source: str, reading: "ReadOptions", topic: str | None
) -> list["EncodedFace"]:
    """Lead a person through their enrolment, with instructions on standard error."""
    from mien.cameras import is_live
    from mien.door.guide import Guide

    footage, guide, last = _Footage(source, reading, topic), Guide(model), None
    deadline = time.monotonic() + (_ENROLMENT_S if is_live(source) else math.inf)
    for frame in footage:
        if time.monotonic() > deadline:
            say(f"the enrolment stopped waiting after {_ENROLMENT_S:.0f} s")
            break
        progress = guide.see(frame)
        if progress.hint is None:
            break
        if progress != last:
            say(f"{progress.hint} (views so far: {', '.join(progress.views) or 'none'})")
        last = progress
    try:
        faces = guide.faces()
    except NoFaceError:
        footage.report()
        raise
    say("that is enough, thank you")
    return faces
