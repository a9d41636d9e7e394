"""The evidence about one visitor, and what it comes to."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

import numpy as np

from mien.arrays import Floats
from mien.door import liveness
from mien.door.watcher import Clip, Watcher
from mien.face.tracking import Fusion
from mien.model.bursts import agreement
from mien.model.template import Template, combine

# A visit looks for a name no sooner than at these times, so however long it lasts it has only so many
# chances.
_LOOKS_S = (0.0, 0.1, 0.25, 0.45, 0.7, 1.0, 1.3, 1.9, 2.5, 3.8, 5.5)
# Each look shares most of its frames with the one before, so all of them are worth about this many separate
# tries. The threshold rises to match, and the rate is then per visit.
LOOKS_PENALTY = math.log10(4)
# A clear face that has matched nobody by the first of these times never will. A poor one gets until the
# second.
_CLEAR_FOR_S, _POOR_FOR_S = 2.5, 6.0
LIVENESS_S = 4.5  # How long a person has to move their mouth, from when they are recognised.
# The scores that a single clip needs: to show that the named person is still there, and to count for
# liveness.
_STILL_THERE, _SAME_FACE = 2.0, 3.0
_GOOD_QUALITY = 0.74  # Clips that are poorer gain from being fused with each other.
_KEPT_CLIPS = 12
_MOST_AT_REST = 6  # Clips in the face that others are compared with. More would blur a slow movement away.


@dataclass(eq=False)
class _Witness:
    """A clip that may show life: its range image in the track's frame, and whether it is the named
    person's."""

    template: Template | None
    heights: Floats | None
    same: bool | None = None


class Visit:
    """`name` is whom the evidence has matched. `score_of` scores a template against an enrolled person."""

    def __init__(self, watcher: Watcher, score_of: Callable[[Template, str], float]) -> None:
        self._watcher, self._score_of = watcher, score_of
        self.began_s = self.named_s = watcher.now_s
        self.name: str | None = None
        self.alive = False
        self.template: Template | None = None
        self._clips, self._total, self._looks = deque[Template](maxlen=_KEPT_CLIPS), Fusion(), 0
        self._witnesses, self._at_rest = deque[_Witness](maxlen=_KEPT_CLIPS), list[Floats]()

    def shows_another(self, clip: Clip) -> bool:
        """Whether a clip is clear enough to tell that this is not who was here."""
        if clip.template is None or clip.refusal or self.template is None:
            return False
        return not agreement(self._watcher.model, [clip.template], [self.template])[0, 0]

    def add(self, clip: Clip) -> None:
        if clip.template is None:
            return
        self._clips.append(clip.template)
        if clip.bare:
            self._total.absorb(clip.fusion)
        if clip.refusal is None:
            self.template = combine(
                [t for t in self._clips if t.quality >= min(_GOOD_QUALITY, clip.template.quality)]
            )

    def probe(self) -> Template | None:
        """All the evidence as one template if a look is due, and None otherwise."""
        age_s = self._watcher.now_s - self.began_s
        if self.name or not self._clips or self._looks >= (due := sum(at_s <= age_s for at_s in _LOOKS_S)):
            return None
        probe = self.template
        if median(t.quality for t in self._clips) < _GOOD_QUALITY and self._total.frames > 1:
            fused = self._watcher.clip_of(self._total)
            probe = probe if fused.refusal else fused.template
        if probe is not None:
            self._looks, self.template = due, probe
        return probe

    def recognise(self, name: str) -> None:
        """Take the name that the evidence matched, unless the newest clip suggests that they have gone."""
        if self._score_of(self._clips[-1], name) >= _STILL_THERE:
            self.name, self.named_s = name, self._watcher.now_s

    @property
    def exhausted(self) -> bool:
        """Whether looking for longer would be of no use."""
        clear = self.template is not None and self.template.quality >= _GOOD_QUALITY
        return self.seen and self._watcher.now_s - self.began_s > (_CLEAR_FOR_S if clear else _POOR_FOR_S)

    @property
    def seen(self) -> bool:
        """Whether the gallery was ever asked about this visitor."""
        return self._looks > 0

    def witness(self, clip: Clip | None) -> None:
        """Keep a clip for the test of liveness. None stands for one that showed someone else."""
        track = self._watcher.track
        heights = liveness.skin_image(track, clip.fusion) if clip and clip.bare and track else None
        self._witnesses.append(_Witness(clip.template if clip else None, heights))

    def test_liveness(self) -> None:
        """Look for movement among the clips that show the named person, bare.

        A clip counts only if those on both sides of it do too. So none that counts is a blend of a copy and
        a living stranger, or of a face and a passing hand.
        """
        while len(self._witnesses) >= 3 and not self.alive:
            before, middle, after = self._witnesses.popleft(), self._witnesses[0], self._witnesses[1]
            if middle.heights is None or not all(map(self._counts, (before, middle, after))):
                continue
            self.alive = bool(self._at_rest) and liveness.motion(_mean(self._at_rest), middle.heights).alive
            if len(self._at_rest) < _MOST_AT_REST:
                self._at_rest.append(middle.heights)

    def _counts(self, witness: _Witness) -> bool:
        assert self.name is not None
        if witness.same is None:
            shown = witness.template if witness.heights is not None else None
            witness.same = shown is not None and self._score_of(shown, self.name) >= _SAME_FACE
        return witness.same


def _mean(images: list[Floats]) -> Floats:
    """Average each pixel over the images that show it."""
    with np.errstate(invalid="ignore"):
        return np.nansum(images, axis=0) / np.isfinite(images).sum(axis=0, dtype=np.float32)
