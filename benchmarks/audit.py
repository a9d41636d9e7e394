"""How many of 20 planted faults an audit finds, and how its matching grows with the number of scans.

mien synth FACEKIT --out clinic --people 250 --scans 4 --sensor both --no-photos
python benchmarks/audit.py clinic [SEED ...]
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import mien
from mien.audit.findings import Entry, Kind
from mien.audit.people import identity_findings
from mien.audit.run import audit
from mien.formats import ply
from mien.formats.source import ReadOptions


def scans_of(folder):
    return sorted(file for file in folder.iterdir() if file.suffix in (".ply", ".png"))


def moved(scan, folder, move=shutil.move):
    """The scan in another folder, with its intrinsics."""
    folder.mkdir(exist_ok=True)
    for file in list(scan.parent.glob(f"{scan.stem}.*")):
        move(file, folder / f"x{file.name}")
    return folder / f"x{scan.name}"


def plant(root, rng):
    """Give each fault's kind, a scan that its finding has to list, and the names that it has to give."""
    people = iter(rng.permutation(sorted(folder for folder in root.iterdir() if folder.is_dir())))

    def any_scan(person):
        return rng.choice(scans_of(person))

    for number in range(9):
        owner, other = next(people), next(people)
        scan = moved(any_scan(owner), other)
        if number >= 7:  # A stranger, who has no folder.
            shutil.rmtree(owner)
        yield Kind.MISFILED, scan, {other.name, owner.name} if number < 7 else {other.name}
    for kept in (1, 2, 2, 3):
        person = next(people)
        alias = person.with_name(f"{person.name} again")
        scans = [moved(scan, alias) for scan in rng.permutation(scans_of(person))[kept:]]
        yield Kind.SAME_PERSON, scans[0], {person.name, alias.name}
    person, other, third, fourth = (next(people) for _ in range(4))
    yield Kind.COPY, moved(any_scan(person), other, shutil.copy), {person.name, other.name}
    yield Kind.COPY, moved(any_scan(third), third, shutil.copy), {third.name}
    scan = mien.read_scan(scans_of(fourth)[0])
    (fourth / "metres.ply").write_bytes(ply.write(scan.points[:, [1, 2, 0]] / 1000, scan.triangles))
    yield Kind.COPY, fourth / "metres.ply", {fourth.name}
    for kind in (Kind.UNREADABLE, Kind.UNUSABLE) * 2:
        file = scans_of(person := next(people))[2]
        ball = rng.normal(size=(20_000, 3))
        ball = ply.write(90 * ball / np.linalg.norm(ball, axis=1, keepdims=True), None)
        file.write_bytes(file.read_bytes()[:5000] if kind == Kind.UNREADABLE else ball)
        yield kind, file, {person.name}


def trial(clinic, seed, model):
    with tempfile.TemporaryDirectory() as scratch:
        root = shutil.copytree(clinic, Path(scratch, "clinic"), ignore=shutil.ignore_patterns("manifest.csv"))
        faults, started = list(plant(root, np.random.default_rng(seed))), time.perf_counter()
        result = audit(root, model, ReadOptions())
    left = list(result.findings)
    for kind, scan, names in faults:
        fitting = (f for f in left if (f.kind, set(f.subjects)) == (kind, names))
        if found := next((f for f in fitting if scan in [entry.path for entry in f.scans]), None):
            left.remove(found)
        else:
            print(f"  missed: {kind} {scan.relative_to(root)}")
    for finding in left:
        print(f"  not planted: {finding.kind} {finding.scans[0].path.relative_to(root)}: {finding.reason}")
    refused = sum(finding.kind == Kind.UNUSABLE for finding in left)
    print(
        f"seed {seed}: {len(result.findings) - len(left)} of {len(faults)} found in {len(result.entries):,} "
        f"scans, {len(left) - refused} false alarms, {refused} other scans refused, "
        f"{time.perf_counter() - started:.0f} s",
        flush=True,
    )


def growth(model):
    """On random templates, since reading takes the same time for every scan."""
    rng = np.random.default_rng(0)
    for count, each in ((2000, 4), (20_000, 4), (20_000, 1)):
        vectors = rng.normal(size=(count // each, model.encoder.length)).repeat(each, axis=0)
        vectors += 0.45 * rng.normal(size=vectors.shape)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        templates = {
            Entry(Path(str(n)), str(n // each)): mien.Template(vector, 0.9, model.fingerprint)
            for n, vector in enumerate(vectors.astype(np.float32))
        }
        started = time.perf_counter()
        findings = identity_findings(model, templates, flat=False)
        print(
            f"{count:,} scans, {each} a name: {time.perf_counter() - started:.1f} s, {len(findings)} findings"
        )


if __name__ == "__main__":
    for seed in sys.argv[2:] or [0]:
        trial(Path(sys.argv[1]), int(seed), mien.load_model())
    growth(mien.load_model())
