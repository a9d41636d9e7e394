"""Recognise consenting people from 3D scans of their faces."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mien.errors import (
    DuplicateError,
    GalleryError,
    MienError,
    MismatchError,
    ModelError,
    NoFaceError,
    Refusal,
    ScanError,
    ScanFault,
    UnknownSubjectError,
)

if TYPE_CHECKING:
    from mien.cameras import frames
    from mien.door.door import Door, Status
    from mien.door.guide import Guide
    from mien.face.face import Face
    from mien.face.landmarks import Landmarks, landmarks
    from mien.formats import read_scan
    from mien.formats.plain_photo import read_photo
    from mien.gallery.gallery import Gallery
    from mien.gallery.records import EnrolledScan, Event, Subject
    from mien.gallery.search import Candidate, Identification
    from mien.geometry.subsampling import random_sample, stratified_sample, systematic_sample
    from mien.intrinsics import Intrinsics
    from mien.lens import Distortion
    from mien.model.model import Decision, Model, load_model
    from mien.model.template import Template
    from mien.scan import Photo, Scan

# These names load NumPy, Numba and ONNX Runtime, so they are imported on first use.
_HOMES = {
    "Candidate": "mien.gallery.search",
    "Decision": "mien.model.model",
    "Distortion": "mien.lens",
    "Door": "mien.door.door",
    "Guide": "mien.door.guide",
    "Status": "mien.door.door",
    "frames": "mien.cameras",
    "EnrolledScan": "mien.gallery.records",
    "Event": "mien.gallery.records",
    "Face": "mien.face.face",
    "Gallery": "mien.gallery.gallery",
    "Identification": "mien.gallery.search",
    "Intrinsics": "mien.intrinsics",
    "Landmarks": "mien.face.landmarks",
    "landmarks": "mien.face.landmarks",
    "Model": "mien.model.model",
    "Photo": "mien.scan",
    "Scan": "mien.scan",
    "Subject": "mien.gallery.records",
    "Template": "mien.model.template",
    "load_model": "mien.model.model",
    "random_sample": "mien.geometry.subsampling",
    "read_photo": "mien.formats.plain_photo",
    "read_scan": "mien.formats",
    "stratified_sample": "mien.geometry.subsampling",
    "systematic_sample": "mien.geometry.subsampling",
}

__all__ = [
    "Candidate",
    "Decision",
    "Distortion",
    "Door",
    "DuplicateError",
    "EnrolledScan",
    "Event",
    "Face",
    "Gallery",
    "GalleryError",
    "Guide",
    "Identification",
    "Intrinsics",
    "Landmarks",
    "MienError",
    "MismatchError",
    "Model",
    "ModelError",
    "NoFaceError",
    "Photo",
    "Refusal",
    "Scan",
    "ScanError",
    "ScanFault",
    "Status",
    "Subject",
    "Template",
    "UnknownSubjectError",
    "frames",
    "landmarks",
    "load_model",
    "random_sample",
    "read_photo",
    "read_scan",
    "stratified_sample",
    "systematic_sample",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mien' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
