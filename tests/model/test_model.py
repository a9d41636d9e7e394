import io
import json
import pickle
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mien
from mien.data import DEFAULT_MODEL, EXAMPLES
from tests.helpers import other_model


def test_examples_match_their_own_person_and_nobody_else(model, faces):
    for a in faces:
        for b in faces:
            decision = model.compare(model.embed(faces[a]), model.embed(faces[b]))
            assert decision.match == bool(decision) == (a.split("_")[0] == b.split("_")[0])
            assert decision.threshold == 4


def test_scores_are_symmetric_and_the_rate_sets_the_threshold(model, faces):
    a, b = faces["person1"], faces["person1_laughing"]
    assert model.compare(a, b).score == pytest.approx(model.compare(b, a).score, rel=1e-5)
    assert model.compare(a, b, fmr=1e-6).threshold == pytest.approx(6)
    for rate in (0, 1, 4, -1, float("nan")):
        with pytest.raises(mien.MienError, match="between 0 and 1"):
            model.compare(a, b, fmr=rate)


def test_templates_survive_bytes_and_damage_is_refused(model, faces):
    template = model.embed(faces["person1"])
    data = template.to_bytes()
    assert mien.Template.from_bytes(data) == template
    assert model.compare(mien.Template.from_bytes(data), template).match
    for bad in (
        b"",
        data[:-1],
        data + b"\0",
        data[:24] + bytes(len(data) - 24),
        data[:-4] + b"\xff" * 4,
        pickle.dumps([1]),
    ):
        with pytest.raises(mien.ModelError):
            mien.Template.from_bytes(bad)


def test_templates_of_two_models_are_never_compared(model, faces):
    with pytest.raises(mien.ModelError, match="another model"):
        model.compare(model.embed(faces["person1"]), other_model().embed(faces["person1"]))


def test_a_burst_passes_over_bad_frames_but_is_of_one_person(model, scans):
    own = [scans["person2_camera"], scans["person2"]]
    assert model.embed([*own, scans["print"], scans["stranger"]]) == model.embed(own)
    with pytest.raises(mien.NoFaceError, match="do not show one person"):
        model.embed([scans["person2"], scans["stranger"]])
    for frames in ([], [scans["print"]]):
        with pytest.raises(mien.NoFaceError):
            model.embed(frames)


def test_threads_get_the_same_templates(model, scans):
    some = [scans[name] for name in ("person1", "person2_camera", "person3")] * 5
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.embed, some)) == [model.embed(scan) for scan in some]


def test_a_saved_model_is_the_same_model(model, scans, tmp_path):
    model.save(tmp_path / "copy.mien")
    assert mien.load_model(tmp_path / "copy.mien").embed(scans["person1"]) == model.embed(scans["person1"])


def rezipped(**changes):
    buffer = io.BytesIO()
    with zipfile.ZipFile(DEFAULT_MODEL) as source, zipfile.ZipFile(buffer, "w") as target:
        members = {name: source.read(name) for name in source.namelist()}
        members["manifest.json"] = json.dumps(
            json.loads(members["manifest.json"]) | changes.pop("manifest", {})
        )
        for name, data in (members | changes).items():
            target.writestr(name, data)
    return buffer.getvalue()


def rezipped_member(name):
    with zipfile.ZipFile(DEFAULT_MODEL) as source:
        return source.read(name)


def test_any_damage_to_a_zip_s_own_records_is_a_model_error():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("manifest.json", rezipped_member("manifest.json")[:99])
    whole = buffer.getvalue()
    for place in range(len(whole)):
        for value in (1, 12, 14, 99, 255):
            with pytest.raises(mien.ModelError):
                mien.Model.from_bytes(whole[:place] + bytes([value]) + whole[place + 1 :])


def pickled_array():
    np.save(buffer := io.BytesIO(), np.array([{}], object))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (lambda: b"", "not a whole .mien file"),
        (lambda: DEFAULT_MODEL.read_bytes()[:100_000], "not a whole .mien file"),
        (lambda: rezipped(manifest={"format": 3}), "upgrade mien"),
        (lambda: rezipped(manifest={"calibration": {}}), "missing or damaged"),
        (lambda: rezipped(**{"finder/shape.npy": pickled_array()}), "missing or damaged"),
        (lambda: rezipped(manifest={"format": "2"}), "not a whole .mien file"),
        (lambda: rezipped(manifest={"release": 1e999}), "missing or damaged"),
        (lambda: rezipped(manifest={"history": {"trained_marks": 7}}), "missing or damaged"),
        (lambda: rezipped(manifest={"finder": {"grid": {"size": 80, "pitch_mm": 0}}}), "missing or damaged"),
        (lambda: rezipped(manifest={"recipe": "private"}), "install the package"),
        (lambda: rezipped(**{"finder/voter.int8.onnx": rezipped_member("encoder.onnx")}), "does not fit"),
        (lambda: rezipped(**{"encoder.int8.onnx": rezipped_member("finder/refiner.onnx")}), "does not fit"),
        (lambda: rezipped(**{"encoder.int8.onnx": b"junk"}), "cannot be loaded"),
    ],
)
def test_bad_model_files(data, cause, tmp_path, scans):
    (tmp_path / "bad.mien").write_bytes(data())
    with pytest.raises(mien.ModelError, match=cause):
        mien.load_model(tmp_path / "bad.mien").embed(scans["person1"])


def test_what_ships_is_small():
    assert DEFAULT_MODEL.stat().st_size <= 10_000_000
    assert sum(file.stat().st_size for file in EXAMPLES.iterdir()) <= 3_000_000
