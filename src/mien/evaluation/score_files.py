"""Scores in the formats of bob.bio and pyeer."""

from pathlib import Path

from mien.arrays import Mask
from mien.evaluation.pairs import Pairs
from mien.evaluation.protocols import Trial
from mien.evaluation.rates import REFUSED
from mien.files import replacing
from mien.progress import track
from mien.spreadsheets import csv_line

SCORES, RANK_SCORES, GENUINE, IMPOSTOR = NAMES = (
    "scores.csv",
    "rank-scores.csv",
    "genuine.txt",
    "impostor.txt",
)
_COLUMNS = "probe_template_id,probe_subject_id,probe_key,bio_ref_subject_id,bio_ref_template_id,score\n"


def scan_name(path: Path, root: Path) -> str:
    path = path.relative_to(root) if path.is_relative_to(root) else path
    return path.as_posix().encode(errors="replace").decode()


def write_bob(
    path: Path, pairs: Pairs, trial: Trial, root: Path, refusal: str = "NaN", only: Mask | None = None
) -> None:
    """Write each probe, or `only` some, against every reference but itself. bob ranks a probe by its own
    rows, so where all scans probe, a pair is there in both orders. Nine digits give back a float32."""
    probes = trial.probes or trial.references
    references = [csv_line(sample.subject, scan_name(sample.path, root)) for sample in trial.references]
    with replacing(path) as file:
        file.write(_COLUMNS.encode())
        for probe, scores in track(pairs.rows(), "writing scores", len(probes)):
            if only is not None and not only[probe]:
                continue
            name = scan_name(probes[probe].path, root)
            start = csv_line(name, probes[probe].subject, name)
            lines = [
                f"{start},{reference},{score:.9g}\n"
                if score > REFUSED
                else f"{start},{reference},{refusal}\n"
                for reference, score in zip(references, scores.tolist(), strict=True)
            ]
            if pairs.symmetric:
                del lines[probe]
            file.write("".join(lines).encode(errors="replace"))


def write_pyeer(folder: Path, pairs: Pairs) -> None:
    """pyeer has no notion of a refusal, so it gets the acquired pairs, of which the EER is."""
    with replacing(folder / GENUINE) as genuine, replacing(folder / IMPOSTOR) as impostor:
        for probe, row in pairs.rows():
            counted = slice(pairs.first_counted(probe), None)
            scores, same = row[counted], pairs.reference_people[counted] == pairs.probe_people[probe]
            for file, kind in ((genuine, same), (impostor, ~same)):
                chosen = scores[kind & (scores > REFUSED)].tolist()
                file.write((("%.9g\n" * len(chosen)) % tuple(chosen)).encode())
