"""Scores in the formats of bob.bio and pyeer."""

from pathlib import Path

from mien.evaluation.pairs import Pairs
from mien.evaluation.protocols import Trial
from mien.evaluation.rates import REFUSED
from mien.files import replacing
from mien.progress import track
from mien.spreadsheets import csv_line

_COLUMNS = "probe_template_id,probe_subject_id,probe_key,bio_ref_subject_id,bio_ref_template_id,score\n"


def scan_name(path: Path, root: Path) -> str:
    path = path.relative_to(root) if path.is_relative_to(root) else path
    return path.as_posix().encode(errors="replace").decode()


def write_bob(path: Path, pairs: Pairs, trial: Trial, root: Path) -> None:
    """Nine digits give back a float32 exactly. A pair with a refused scan is NaN."""
    probes = trial.probes or trial.references
    references = [csv_line(sample.subject, scan_name(sample.path, root)) for sample in trial.references]
    with replacing(path) as file:
        file.write(_COLUMNS.encode())
        for probe, first, scores in track(pairs.rows(), "writing scores", len(probes)):
            name = scan_name(probes[probe].path, root)
            start = csv_line(name, probes[probe].subject, name)
            lines = (
                f"{start},{reference},{score:.9g}\n" if score > REFUSED else f"{start},{reference},NaN\n"
                for reference, score in zip(references[first:], scores.tolist(), strict=True)
            )
            file.write("".join(lines).encode(errors="replace"))


def write_pyeer(folder: Path, pairs: Pairs) -> None:
    """pyeer has no notion of a refusal, so those pairs score -1, below every other."""
    with replacing(folder / "genuine.txt") as genuine, replacing(folder / "impostor.txt") as impostor:
        for probe, first, scores in pairs.rows():
            same = pairs.reference_people[first:] == pairs.probe_people[probe]
            for file, chosen in ((genuine, scores[same]), (impostor, scores[~same])):
                file.write((("%.9g\n" * len(chosen)) % tuple(chosen.tolist())).encode())
