"""Covers and distortions, made here in other ways than training made them."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import mien
from mien import Refusal
from tests.helpers import PROBES
from tests.scenes import cloth, depth_of, frame, head, placed, shot

COVERS = {"mask": (-85, 18), "blindfold": (12, 55), "scarf": (-90, -14)}


def outcome(model, scan):
    try:
        return model.embed(scan)
    except mien.NoFaceError as error:
        return error


@pytest.mark.parametrize("cover", COVERS)
@pytest.mark.parametrize("name", PROBES)
def test_a_covered_face_is_its_owner_s_or_is_refused_as_hidden(name, cover, model, faces):
    result = outcome(model, shot(placed(cloth(head(name), *COVERS[cover]))))
    if isinstance(result, mien.NoFaceError):
        assert result.kind is Refusal.HIDDEN
    else:
        assert [other for other in PROBES if model.compare(result, faces[other])] == [name]


@pytest.mark.parametrize("cover", COVERS)
def test_enrolment_demands_an_uncovered_face(cover, tmp_path):
    with mien.Gallery(tmp_path / "people.db") as gallery:
        with pytest.raises(mien.NoFaceError) as caught:
            gallery.enroll("ada", shot(placed(cloth(head("person1"), *COVERS[cover]))))
        assert (caught.value.kind, len(gallery)) == (Refusal.HIDDEN, 0)
        assert gallery.enroll("ada", shot(placed(head("person1")))).scans == 1


def test_glasses_and_a_laugh_cover_nothing(faces):
    assert max(face.quality.covered for face in faces.values()) < 0.03


def smoothed(depth):
    near = depth < 1000
    return near * gaussian_filter(near * depth, 8) / np.maximum(gaussian_filter(near * 1.0, 8), 1e-6)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda depth: frame(np.rint(depth / 11) * 11), "coarse steps"),
        (lambda depth: frame(smoothed(depth)), "smoothed too much"),
        (lambda depth: frame(np.where(depth < 1000, 0.55 * depth + 240, 0)), "stretched or flattened"),
        (
            lambda depth: mien.Scan(frame(depth).points * (1.16, 0.83, 1), units="mm", viewpoint=(0, 0, 0)),
            "too wide or too narrow",
        ),
        (lambda depth: frame(depth + 4 * np.sin(np.arange(480) / 3.5)[:, None]), "rippled"),
    ],
)
def test_a_distorted_surface_is_refused_with_its_cause(spoil, cause, model):
    error = outcome(model, spoil(depth_of(placed(head("person2")))))
    assert error.kind is Refusal.DISTORTED
    assert cause in error.reason


@pytest.mark.parametrize("stretch", [(1.08, 1, 0.85), (0.93, 1.03, 1.12)])
def test_a_flat_wide_face_and_a_deep_narrow_one_are_faces(stretch, model, faces):
    for name in PROBES:
        odd = head(name)._replace(points=head(name).points * np.float32(stretch))
        assert model.compare(shot(placed(odd)), faces[name]).match
