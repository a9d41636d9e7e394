"""Every error that mien raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Self


class MienError(Exception):
    """The base of all of mien's errors. Its message is written for the user."""


class ScanFault(StrEnum):
    """Why a file or an array cannot be read as a scan."""

    UNREADABLE = "unreadable"  # It is missing, cut short or damaged.
    UNKNOWN_FORMAT = "unknown format"
    MISNAMED = "misnamed"  # Its name's ending is another format's.
    UNSUPPORTED = "unsupported"  # It uses a part of its format that mien does not read.
    NOT_DEPTH = "not depth"  # It is a picture.
    EMPTY = "empty"
    TOO_LARGE = "too large"
    NEEDS_COMPANION = "needs a companion"  # Its data are in another file, which is not beside it.
    SEVERAL_SCANS = "several scans"  # An archive holds more than one.
    NEEDS_INTRINSICS = "needs intrinsics"
    UNREADABLE_INTRINSICS = "unreadable intrinsics"
    WRONG_INTRINSICS = "wrong intrinsics"  # They do not fit the image, or no camera has them.
    WRONG_SCALE = "wrong scale"  # The stated units, scale, depth scale or pixel size cannot be right.
    NEEDS_EXTRA = "needs an extra"


class ScanError(MienError):
    """A file or an array cannot be read as a scan. `code` is for programs to branch on."""

    def __init__(self, message: str, code: ScanFault = ScanFault.UNREADABLE) -> None:
        super().__init__(message)
        self.code = code

    def within(self, name: object) -> Self:
        """The same error, with the name of the file that it is about in front."""
        return type(self)(f"{name}: {self}", self.code)


class EmptyScanError(ScanError):
    """A scan has no valid point."""

    def __init__(self, message: str, code: ScanFault = ScanFault.EMPTY) -> None:
        super().__init__(message, code)


class ModelError(MienError):
    """A model file or a template is unreadable, or belongs to another model."""


class GalleryError(MienError):
    """A gallery cannot be opened, or refuses a change."""


class NoGalleryError(GalleryError):
    """There is no gallery at the location, and none was to be created."""


class UnknownSubjectError(GalleryError):
    """Nobody is enrolled under the name."""


class DuplicateError(GalleryError):
    """The face is already enrolled under another name, which is `subject` if it may be told."""

    def __init__(self, message: str, subject: str | None = None) -> None:
        super().__init__(message)
        self.subject = subject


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


@contextmanager
def needs_formats_extra() -> Iterator[None]:
    """Around a reader's import of its library. Without it, one file is unreadable and a batch goes on."""
    try:
        with missing_extra("formats"):
            yield
    except MienError as error:
        raise ScanError(str(error), ScanFault.NEEDS_EXTRA) from error
