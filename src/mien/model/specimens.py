"""What a method needs to be given, and the one function that prepares it, in training and in use."""

from dataclasses import replace
from enum import Flag, auto

from mien.errors import NoFaceError, Refusal, ScanError
from mien.face.face import Face
from mien.face.finder import Finder
from mien.face.locating import locate
from mien.scan import Photo, Scan

Specimen = Face | Scan | Photo


class Needs(Flag):
    """What an encoder looks at. A fusion needs all that its parts do."""

    FACE = auto()  # The aligned 3D face. This is all that a gallery keeps.
    SCAN = auto()  # The scan as it was read.
    PHOTO = auto()  # A plain photo, or a scan's.
    PORTRAIT = auto()  # The same, cut out by the 3D face wherever the photo is registered to a scan.


PICTURES = Needs.PHOTO | Needs.PORTRAIT


def only_pictures(needs: Needs) -> bool:
    """Whether a plain photo, with no shape, will do."""
    return needs in PICTURES


def prepare(finder: Finder, needs: Needs, given: Specimen) -> Specimen:
    """The specimen that an encoder with these needs takes. Raises `NoFaceError`."""
    if isinstance(given, Photo):
        if not only_pictures(needs):
            raise NoFaceError(Refusal.NO_FACE, "a photo has no shape; give a 3D scan")
        return given
    if isinstance(given, Face):
        return given
    if not isinstance(given, Scan):
        raise ScanError(f"expected a Scan, not {type(given).__name__}; use mien.read_scan or mien.Scan")
    if Needs.FACE in needs or (Needs.PORTRAIT in needs and photo_of(given).colours is not None):
        face = locate(finder, given)
        return face if needs is Needs.FACE else replace(face, scan=given)
    return given


def photo_of(scan: Scan) -> Photo:
    if scan.photo is None:
        raise ScanError("this model recognises photos, and the scan has no colours, texture or photo")
    return scan.photo
