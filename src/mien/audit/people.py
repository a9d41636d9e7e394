"""Who is who in a collection: the faces under each name, and the names that share a face."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from mien.audit.findings import Entry, Finding, Kind
from mien.audit.links import components
from mien.audit.scoring import Scorer, cohort_of
from mien.model.encoder import Stack
from mien.model.model import Model
from mien.model.scale import DEFAULT_FMR, search_threshold, threshold_for
from mien.model.template import Template, combine

# The chance of a false link that is allowed: within one name, for one stray scan, and in the whole audit.
_WITHIN_NAME, _FOR_A_STRAY, _IN_ALL = 0.003, 0.01, 0.1
# A scan that matches nobody else is a stranger's only if it is no more like its own name's than nearly all
# strangers are. Poor scans of one person can be as unlike as that, so the score falls with the quality.
_QUALITIES, _UNLIKE_SCORES = (0.72, 0.85), (0.8, 1.3)
# Such a scan has some other owner, so a weaker match suggests who: this score, or more among many names.
_LIKELY_SCORE, _LIKELY_AMONG = 1.7, 250
# A face that another name holds more clearly is a name's own only if it has over twice its rival's scans.
_CLAIMED_WEIGHT = 0.49


@dataclass(eq=False)
class _Group:
    """Scans of one face under one name, clearest first. `share` is their part of that name's scans, and it
    `leads` if no other face there stands higher. `matches` are the scores of groups under other names."""

    number: int
    entries: list[Entry]
    share: float
    quality: float
    leads: bool = False
    matches: dict["_Group", float] = field(default_factory=dict)

    @property
    def subject(self) -> str | None:
        return self.entries[0].subject

    @property
    def standing(self) -> float:
        """The group that stands highest under a name is taken to be that person."""
        claimed = any(other.subject is not None and other.share > self.share for other in self.matches)
        return len(self.entries) * (_CLAIMED_WEIGHT if claimed else 1)


def identity_findings(model: Model, templates: Mapping[Entry, Template], flat: bool) -> list[Finding]:
    """Find misfiled scans, and people with several names. In a `flat` collection, no scan needs a name."""
    if not templates:
        return []
    filed: dict[object, list[Entry]] = defaultdict(list)
    for entry in sorted(templates, key=lambda entry: -templates[entry].quality):
        filed[entry if entry.subject is None else entry.subject].append(entry)
    # Not the clearest scan of each, since those may all be from one sensor and the others from another.
    cohort = cohort_of(model, [templates[own[place % len(own)]] for place, own in enumerate(filed.values())])
    names = _faces_by_name(model, templates, list(filed.values()), cohort)
    groups = [group for own in names for group in own]
    scorer = Scorer(model, [combine([templates[entry] for entry in g.entries]) for g in groups], cohort)
    for a, b, score in scorer.matches(range(len(groups)), search_threshold(len(groups), _FOR_A_STRAY)):
        if score >= threshold_for(DEFAULT_FMR) and groups[a].subject != (groups[b].subject or ""):
            groups[a].matches[groups[b]] = score
    for own in names:
        own.sort(key=lambda group: -group.standing)
        own[0].leads = True
    leaders = [own[0] for own in names if own[0].subject is not None]
    findings = [finding for own in names if len(own) > 1 for finding in _strays(own, leaders, scorer)]
    doubted = {entry for finding in findings for entry in finding.scans}
    mains = [own[0] for own in names if own[0].entries[0] not in doubted]
    findings += _same_people([group for group in mains if flat or group.subject is not None])
    return findings + [_unfiled(group) for group in mains if not flat and group.subject is None]


def _faces_by_name(
    model: Model, templates: Mapping[Entry, Template], filed: list[list[Entry]], cohort: Stack
) -> list[list[_Group]]:
    scorer = Scorer(model, [templates[entry] for own in filed for entry in own], cohort)
    names, first, count = [], 0, 0
    for own in filed:
        matches = scorer.matches(range(first, first + len(own)), math.log10(len(own) / _WITHIN_NAME))
        faces = [[own[n] for n in face] for face in components(len(own), (match[:2] for match in matches))]
        names.append(
            [
                _Group(n, face, len(face) / len(own), templates[face[0]].quality)
                for n, face in enumerate(faces, count)
            ]
        )
        first, count = first + len(own), count + len(faces)
    return names


def _strays(own: list[_Group], leaders: list[_Group], scorer: Scorer) -> Iterator[Finding]:
    """Findings on the groups under one name, of which the first stands highest."""
    main, *others = own
    for stray, score in zip(
        others, scorer.scores([g.number for g in others], [main.number])[:, 0], strict=True
    ):
        owner, best = _owner(stray)
        tied = stray.standing == main.standing
        unlike = score < np.interp(min(main.quality, stray.quality), _QUALITIES, _UNLIKE_SCORES)
        if owner and best > score and not tied:
            reason = f"filed under {main.subject}, but shows {owner.subject}"
            references = [owner.entries[0], main.entries[0]]
            yield Finding(Kind.MISFILED, stray.entries, reason, owner.subject, best, references)
        elif unlike and tied and not main.matches.keys() & stray.matches.keys():
            reason = f"different people are filed under {main.subject}, and nothing shows which is right"
            elsewhere = [other.entries[0] for group in (main, stray) if (other := _owner(group)[0])]
            yield Finding(Kind.MISFILED, main.entries + stray.entries, reason, references=elsewhere)
        elif unlike and not tied:
            yield _stranger(stray, main, leaders, scorer)


def _stranger(stray: _Group, main: _Group, leaders: list[_Group], scorer: Scorer) -> Finding:
    """The finding on a group that is unlike its name's person, and clearly matches no other."""
    scores = scorer.scores([stray.number], [leader.number for leader in leaders])[0]
    likely, score = leaders[scores.argmax()], float(scores.max())
    if score >= _LIKELY_SCORE + max(math.log10(len(leaders) / _LIKELY_AMONG), 0):
        reason = f"filed under {main.subject}, but probably shows {likely.subject}"
        references = [likely.entries[0], main.entries[0]]
        return Finding(Kind.MISFILED, stray.entries, reason, likely.subject, score, references)
    reason = f"filed under {main.subject}, but is like neither their other scans nor anyone else's"
    reason += "; it is a poor scan, so it may still be theirs" * (stray.quality < _QUALITIES[0])
    return Finding(Kind.MISFILED, stray.entries, reason, references=main.entries[:2])


def _owner(group: _Group) -> tuple[_Group | None, float]:
    """Its best match among the groups that lead their names, and the score."""
    named = [match for match in group.matches.items() if match[0].leads and match[0].subject is not None]
    return max(named, key=lambda match: match[1], default=(None, 0.0))


def _same_people(mains: list[_Group]) -> Iterator[Finding]:
    """Every pair is a chance of a false link, so the threshold rises with the square of their number."""
    threshold, places = search_threshold(len(mains) ** 2 // 2, _IN_ALL), {g: n for n, g in enumerate(mains)}
    strong = {g: {o: s for o, s in g.matches.items() if o in places and s >= threshold} for g in mains}
    for linked in components(len(mains), ((places[g], places[o]) for g in mains for o in strong[g])):
        if len(linked) > 1:
            groups = sorted(
                (mains[place] for place in linked), key=lambda g: (g.subject or "", g.entries[0].path)
            )
            names = [group.subject for group in groups if group.subject is not None]
            weakest = min(max(strong[group].values()) for group in groups if strong[group])
            reason = f"one person is filed as {' and as '.join(names)}" if names else "these show one person"
            yield Finding(Kind.SAME_PERSON, [e for g in groups for e in g.entries], reason, score=weakest)


def _unfiled(group: _Group) -> Finding:
    owner, score = _owner(group)
    if owner is None:
        return Finding(
            Kind.UNFILED, group.entries, "filed under nobody, and shows someone whom no name holds"
        )
    reason = f"filed under nobody, and shows {owner.subject}"
    return Finding(Kind.UNFILED, group.entries, reason, owner.subject, score, owner.entries[:1])
