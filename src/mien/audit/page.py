"""An audit as one page of HTML, with the faces of each finding side by side."""

import io
from collections import Counter
from datetime import date
from html import escape
from itertools import chain, groupby, zip_longest
from pathlib import Path
from string import Template

from mien.audit.findings import Entry, Finding, Kind
from mien.audit.run import Audit
from mien.face.picture import data_url, face_picture, scan_picture
from mien.model.batch import embed_file
from mien.model.model import Model
from mien.parallel import in_threads
from mien.progress import track

_MOST_PICTURES = 2000  # About 12 MB. Findings after these are listed by their paths alone.
_MOST_SHOWN = 6  # Of one finding's scans.
_PICTURE_PX = 180
# Each kind's heading, and what to do about it.
_ADVICE = {
    Kind.MISFILED: ("Filed under the wrong person", "Compare the faces, and move each scan to its owner."),
    Kind.SAME_PERSON: (
        "One person under several names",
        "Check your records before you merge them: identical twins look like one person here.",
    ),
    Kind.COPY: ("Copies", "These files hold the very same capture. Keep one, under the right name."),
    Kind.UNFILED: ("Filed under nobody", "These are in no person's folder, or the manifest leaves them out."),
    Kind.UNREADABLE: ("Unreadable", "Restore these from a backup, or export them again."),
    Kind.UNUSABLE: ("No usable face", "Whose they are could not be checked. Scan these people again."),
}


def render(audit: Audit, model: Model) -> str:
    """The page holds its pictures, and loads nothing else."""
    shown = (e for f in audit.findings if f.kind != Kind.UNREADABLE for e in _shown(f) + f.references)
    wanted = list(dict.fromkeys(shown))[:_MOST_PICTURES]
    drawn = track(in_threads(lambda entry: _picture(entry, model), wanted), "drawing", len(wanted))
    pictures = dict(zip(wanted, drawn, strict=True))
    counts, sections = Counter(finding.kind for finding in audit.findings), []
    for kind, findings in groupby(audit.findings, lambda finding: finding.kind):
        heading, advice = _ADVICE[kind]
        sections.append(f'<h2 id="{kind.name}">{heading}</h2>\n<p>{advice}</p>')
        sections += [_article(finding, audit.root, pictures) for finding in findings]
    summary = [f'<li><a href="#{k.name}">{_ADVICE[k][0]}</a>: {count:,}</li>' for k, count in counts.items()]
    return Template(Path(__file__).with_name("page.html").read_text("utf-8")).substitute(
        root=escape(audit.root.resolve().name),
        day=date.today().isoformat(),
        scans=f"{len(audit.entries):,}",
        names=f"{len({entry.subject for entry in audit.entries} - {None}):,}",
        notes="".join(f"<p>{_sentence(note)}</p>" for note in audit.notes),
        summary="\n".join(summary) or "<li>Nothing is amiss.</li>",
        sections="\n".join(sections),
    )


def _shown(finding: Finding) -> list[Entry]:
    """A few of its scans, with each name taking its turn."""
    by_name = [list(own) for _, own in groupby(finding.scans, lambda entry: entry.subject)]
    chosen = set([entry for entry in chain(*zip_longest(*by_name)) if entry][:_MOST_SHOWN])
    return [entry for entry in finding.scans if entry in chosen]


def _picture(entry: Entry, model: Model) -> str | None:
    """The aligned face, or the whole scan if it shows none."""
    outcome = embed_file(model, entry.path, entry.options)
    if outcome.scan is None:
        return None
    picture = face_picture(outcome.face) if outcome.face else scan_picture(outcome.scan, None)
    picture.resize((_PICTURE_PX, _PICTURE_PX)).save(buffer := io.BytesIO(), "JPEG", quality=85)
    return data_url(buffer.getvalue(), "image/jpeg")


def _article(finding: Finding, root: Path, pictures: dict[Entry, str | None]) -> str:
    def name(entry: Entry) -> str:
        return escape(str(entry.path.relative_to(root) if entry.path.is_relative_to(root) else entry.path))

    def figure(entry: Entry, role: str) -> str:
        label = "For comparison: " * (role == "reference") + escape(entry.subject or "")
        image = f'<img src="{pictures[entry]}" alt="The scan {name(entry)}">'
        return f'<figure class="{role}">{image}<figcaption><b>{label}</b> {name(entry)}</figcaption></figure>'

    pictured = [entry for entry in _shown(finding) if pictures.get(entry)]
    figures = [figure(entry, "found") for entry in pictured]
    figures += [figure(entry, "reference") for entry in finding.references if pictures.get(entry)]
    listed = "".join(f"<li>{name(entry)}</li>" for entry in finding.scans if entry not in pictured)
    score = "" if finding.score is None else f" <small>score {finding.score:.1f}</small>"
    heading = _sentence(finding.reason) + score
    faces = f'<div class="faces">{"".join(figures)}</div>' if figures else ""
    return f"<article><h3>{heading}</h3>{faces}{listed and f'<ul>{listed}</ul>'}</article>"


def _sentence(words: str) -> str:
    return escape(f"{words[:1].upper()}{words[1:]}.")
