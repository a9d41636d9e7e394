"""A door: one decision for each visit."""

from dataclasses import dataclass
from enum import StrEnum

from mien.door.hints import Hint
from mien.door.visit import LIVENESS_S, LOOKS_PENALTY, Visit
from mien.door.watcher import Clip, Watcher
from mien.errors import MienError
from mien.gallery.gallery import Gallery
from mien.gallery.names import checked_name
from mien.model.bursts import agreement
from mien.model.scale import DEFAULT_FMR, search_threshold, threshold_for
from mien.model.template import Template
from mien.scan import Scan

_BLINK_S = 0.2  # A verdict stays up through a loss of the face that is no longer than this.


class State(StrEnum):
    EMPTY = "empty"
    LOOKING = "looking"
    MATCH = "match"
    NO_MATCH = "no match"
    NOT_LIVE = "not live"


@dataclass(frozen=True)
class Status:
    """How things stand at a door.

    Attributes:
        state: A verdict stays for as long as its visitor does.
        subject: The person's name, with "match" and only then.
        hint: What the person should do, if anything.
        decided: True once a visit, at the frame that brought its verdict. Act on this.
    """

    state: State
    subject: str | None = None
    hint: Hint | None = None
    decided: bool = False

    def __bool__(self) -> bool:
        """So that `if door.see(frame)` cannot let a stranger in."""
        return self.state is State.MATCH


class Door:
    """Follows whoever comes before one depth camera, and decides as soon as the evidence is enough.

    With `claim` it verifies that person, at the false match rate `fmr`. Otherwise it identifies, and names at
    most a share `fpir` of strangers, and never more readily than it would verify. Both rates are per visit.
    With `liveness`, the face must also move as skin does.
    Each visit is one entry in the gallery's log. A door is for one thread.
    """

    def __init__(
        self,
        gallery: Gallery,
        claim: str | None = None,
        *,
        liveness: bool = True,
        fmr: float = DEFAULT_FMR,
        fpir: float | None = None,
    ) -> None:
        if not isinstance(gallery, Gallery):
            raise MienError("a door takes an open gallery, such as mien.Gallery('people.db')")
        search_threshold(1, fpir)
        self.gallery, self.claim, self.liveness = (
            gallery,
            None if claim is None else checked_name(claim),
            liveness,
        )
        self._threshold, self._fpir = threshold_for(fmr), fpir
        self._watcher = Watcher(gallery.current_model())
        self._visit: Visit | None = None
        self._verdict: Status | None = None
        self._doubt: Clip | None = None  # The last clip, if it seemed to show someone else.
        self._unsaid: list[Status] = []  # One frame can end a visit and decide the next.
        self._followed_s = 0.0
        self.clip: Clip | None = None  # The newest view of the present face.

    def see(self, frame: Scan) -> Status:
        """Take the camera's next frame. Frames with no time of their own are 1/30 s apart."""
        sight = self._watcher.see(frame)
        if sight.following:
            self._followed_s = self._watcher.now_s
        decisions = [self._take(clip) for clip in sight.clips]
        decisions.append(self._end_visit() if sight.left else self._time_out())
        if sight.left:
            self._watcher.model, self.clip = self.gallery.current_model(), None
        self._unsaid += [decision for decision in decisions if decision is not None]
        if self._unsaid:
            return self._unsaid.pop(0)
        if (
            self._verdict is not None
            and not self._doubt
            and self._watcher.now_s - self._followed_s <= _BLINK_S
        ):
            return self._verdict
        asking = self._visit and self._visit.name and self._verdict is None and sight.following
        hint = Hint.MOUTH if asking and sight.hint in (None, Hint.CLOSER) else sight.hint
        return Status(State.LOOKING if sight.present else State.EMPTY, hint=hint)

    def finish(self) -> Status | None:
        """End the present visit, as when a recording is over. Returns its verdict if it had none yet."""
        decisions = [*self._unsaid, *map(self._take, self._watcher.flush()), self._end_visit()]
        self._watcher, self.clip, self._unsaid, self._followed_s = Watcher(self._watcher.model), None, [], 0.0
        return next((decision for decision in decisions if decision is not None), None)

    def _take(self, clip: Clip) -> Status | None:
        """Add a clip to the visit, and return the verdict that it brings, if any."""
        if self._watcher.track is None:
            return None
        self.clip, doubt = clip, self._doubt
        if self._visit and self._visit.shows_another(clip):
            self._visit.witness(None)
            self._doubt = clip
            assert clip.template is not None
            # One odd clip may be a glitch. Two that agree with each other are another person.
            if not (
                doubt and doubt.template and agreement(self._watcher.model, [clip.template], [doubt.template])
            ):
                return None
            self._watcher.start_over()
            return self._end_visit()
        if clip.template is None and self._visit is None:
            return None
        self._doubt = doubt if clip.refusal else None
        self._visit = visit = self._visit or Visit(self._watcher, self._score_of)
        return self._weigh(visit, clip) if self._verdict is None else None

    def _weigh(self, visit: Visit, clip: Clip) -> Status | None:
        visit.add(clip)
        if self.liveness:
            visit.witness(clip)
        if (probe := visit.probe()) and self._usable(probe):
            best, people = self.gallery.look(probe, self.claim)
            threshold = (
                self._threshold if self.claim else max(self._threshold, search_threshold(people, self._fpir))
            )
            if best and best.score >= threshold + LOOKS_PENALTY:
                visit.recognise(best.subject)
        if visit.name and self.liveness:
            visit.test_liveness()
        if visit.name and (visit.alive or not self.liveness):
            return self._decide(State.MATCH, visit.name)
        return None

    def _time_out(self) -> Status | None:
        visit = self._visit
        if visit is None or self._verdict is not None:
            return None
        if visit.name is None:
            return self._decide(State.NO_MATCH, None) if visit.exhausted else None
        return (
            self._decide(State.NOT_LIVE, visit.name)
            if self._watcher.now_s - visit.named_s > LIVENESS_S
            else None
        )

    def _end_visit(self) -> Status | None:
        """Someone who passed by too quickly or too far off to be looked up has made no visit."""
        visit, ending = self._visit, None
        if visit and visit.seen and self._verdict is None:
            ending = self._decide(State.NOT_LIVE if visit.name else State.NO_MATCH, visit.name)
        self._visit = self._verdict = self._doubt = None
        return ending

    def _decide(self, state: State, name: str | None) -> Status:
        self.gallery.log_visit(self.claim, state.value, name)
        subject = name if state is State.MATCH else None
        self._verdict = Status(state, subject)
        return Status(state, subject, decided=True)

    def _score_of(self, template: Template, name: str) -> float:
        """Score a template against a person. Someone who has been removed meanwhile scores 0."""
        found = self.gallery.look(template, name)[0] if self._usable(template) else None
        return found.score if found else 0.0

    def _usable(self, template: Template) -> bool:
        """False if the gallery has moved to another model during this visit."""
        return template.fingerprint == self.gallery.model.fingerprint
