"""Every error that mien raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path


class MienError(Exception):
    """The base of all of mien's errors. Its message is written for the user."""


class ScanError(MienError):
    """A file or an array cannot be read as a scan."""


class EmptyScanError(ScanError):
    """A scan has no valid point."""


class ModelError(MienError):
    """A model file or a template is unreadable, or belongs to another model."""


class GalleryError(MienError):
    """A gallery cannot be opened, or refuses a change."""


class NoGalleryError(GalleryError):
    """There is no gallery at the location, and none was to be created."""


class UnknownSubjectError(GalleryError):
    """Nobody is enrolled under the name."""


class DuplicateError(GalleryError):
    """The face is already enrolled under another name."""


class MismatchError(GalleryError):
    """A scan does not match the other scans of the person it is enrolled for."""


class Refusal(StrEnum):
    """Why a scan holds no usable face."""

    NO_FACE = "no face"
    TURNED = "turned too far"
    HIDDEN = "too much hidden"
    COARSE = "too coarse"
    SCALE = "unknown scale"
    POOR = "too noisy"
    DISTORTED = "distorted"
    SEVERAL = "more than one face"


class NoFaceError(MienError):
    """A scan holds no usable face. `reason` says why and what to do; `kind` is for programs to branch on."""

    def __init__(self, kind: Refusal, advice: str) -> None:
        super().__init__(kind, advice)
        self.kind = kind
        self.reason = f"{kind}: {advice}"

    def __str__(self) -> str:
        return self.reason


def about(scan: Path, error: MienError | str) -> str:
    """The error, with the file's name in it once."""
    return str(error) if str(error).startswith(f"{scan}:") else f"{scan}: {error}"


@contextmanager
def missing_extra(extra: str) -> Iterator[None]:
    """Around imports that need an optional part of the package."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MienError(
            f"this needs {error.name}, from mien's [{extra}] extra; in mien's source folder, run: "
            f'pip install ".[{extra}]"'
        ) from error
