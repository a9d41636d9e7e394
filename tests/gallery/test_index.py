from datetime import UTC, datetime

import numpy as np

import mien
from mien.gallery.records import Record, Subject


def fill(gallery, vectors, qualities, fingerprint):
    """Enrol bare templates, which the public interface has no call for: it always keeps a shape."""
    with gallery._store.writing() as rows:
        now = datetime.now(UTC)
        entries = zip(rows.new_ids(len(vectors)), vectors, qualities.tolist(), strict=True)
        rows.save(
            [
                Record(id_, Subject(f"p{id_}", 1, now), [mien.Template(v, q, fingerprint)])
                for id_, v, q in entries
            ]
        )


def test_a_large_search_gives_the_same_top_ten_as_scoring_everyone(tmp_path, model):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(20_020, 128)).astype("f4")
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    qualities = rng.uniform(0.6, 0.98, len(vectors)).astype("f4")
    with mien.Gallery(tmp_path / "people.db") as gallery:
        fill(gallery, vectors[20:], qualities[20:], model.fingerprint)
        everyone = model.calibration.deviates(vectors[:20] @ vectors[20:].T, qualities[:20], qualities[20:])
        for vector, quality, scores in zip(vectors, qualities, everyone, strict=False):
            found = gallery.identify(mien.Template(vector, float(quality), model.fingerprint), candidates=10)
            assert [candidate.subject for candidate in found.candidates] == [
                f"p{id_}" for id_ in np.argsort(-scores)[:10]
            ]
