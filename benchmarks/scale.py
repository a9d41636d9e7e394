"""Large galleries and large evaluations, on random templates, beside faiss and scikit-learn.

python benchmarks/scale.py
"""

import multiprocessing
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from common import MIEN, command_s, median_s, report, seconds

import mien
from mien.data import EXAMPLES
from mien.evaluation.intervals import intervals
from mien.evaluation.metrics import summarise
from mien.evaluation.pairs import Pairs
from mien.evaluation.tally import tally
from mien.gallery.records import Record, Subject

MODEL = mien.load_model()


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype("f4")


def random_vectors(seed, count):
    return unit(np.random.default_rng(seed).standard_normal((count, 128), "f4"))


def templates(vectors):
    """All of one quality, so that mien's ranking is that of the inner product, as faiss's is."""
    return [mien.Template(vector, 0.9, MODEL.fingerprint) for vector in vectors]


def fill(path, vectors):
    """Bare templates, with no shapes: a search never reads those."""
    now = datetime.now(UTC)
    with mien.Gallery(path) as gallery:
        for start in range(0, len(vectors), 20_000):
            with gallery._store.writing() as rows:
                part = templates(vectors[start : start + 20_000])
                rows.save(
                    [
                        Record(i, Subject(str(i), 1, now), [t])
                        for i, t in zip(rows.new_ids(len(part)), part, strict=True)
                    ]
                )


def alone(job, *arguments):
    """The job's result and its peak memory in MB, from a process of its own."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_measured, (job, arguments))


def _measured(job, arguments):
    result = job(*arguments)
    return result, int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1000


def search(path, probes):
    with mien.Gallery(path) as gallery:
        tops = [
            [int(c.subject) for c in gallery.identify(probe, candidates=10).candidates]
            for probe in templates(probes)
        ]
        return tops, np.median(
            seconds(lambda probe: gallery.identify(probe, candidates=10), templates(probes))
        )


def galleries(folder):
    import faiss

    vectors, probes = random_vectors(0, 1_000_000), random_vectors(1, 50)
    fill(folder / "million.db", vectors)
    (tops, ours), mb = alone(search, folder / "million.db", probes)
    flat = faiss.IndexFlatIP(128)
    flat.add(vectors)
    report(
        "a search of 1,000,000",
        ours,
        np.median(seconds(lambda probe: flat.search(probe[None], 10), probes)),
        "faiss IndexFlatIP",
    )
    same = sum(top == theirs.tolist() for top, theirs in zip(tops, flat.search(probes, 10)[1], strict=True))
    print(f"  the same top ten for {same} of {len(probes)} probes, in {mb:.0f} MB")

    cold, face = {}, MODEL.locate(mien.read_scan(EXAMPLES / "person1.ply"))
    for count in (100, 100_000):
        fill(path := folder / f"{count}.db", vectors[:count])
        with mien.Gallery(path) as gallery:
            change = median_s(lambda gallery=gallery: (gallery.enroll("ada", face), gallery.remove("ada")))
            gallery.enroll("ada", face)
        cold[count] = command_s(MIEN, "identify", EXAMPLES / "person1.ply", "--gallery", path)
        print(
            f"among {count:,}: enrolling and removing one takes {1000 * change:.0f} ms, mien identify "
            f"{cold[count]:.2f} s"
        )


def labelled(count, people):
    owners = np.sort(np.arange(count) % people)
    vectors = unit(random_vectors(2, people)[owners] + 0.8 * random_vectors(3, count))
    return list(zip(map(str, owners), templates(vectors), strict=True))


def all_vs_all(count):
    counted = tally(Pairs.of(MODEL, labelled(count, count // 10)), 4.0)
    intervals(counted, summarise(counted, 4.0), 0)


def evaluations(_):
    from sklearn.metrics import roc_curve

    scans = labelled(4007, 466)
    ours = median_s(lambda: summarise(tally(Pairs.of(MODEL, scans), 4.0), 4.0), 3)
    pairs, upper = Pairs.of(MODEL, scans), np.triu_indices(len(scans), 1)
    scores, same = pairs.score(slice(None))[upper], (pairs.probe_people[:, None] == pairs.probe_people)[upper]
    report(
        "scoring and summarising 8 million pairs",
        ours,
        median_s(lambda: roc_curve(same, scores), 3),
        "roc_curve alone",
    )
    print(f"all-vs-all on 40,000 templates, with intervals: {alone(all_vs_all, 40_000)[1]:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in (galleries, evaluations):
            if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
                part(Path(scratch))
