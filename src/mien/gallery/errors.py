"""The errors of mending a gallery, for programs that need to tell their causes apart."""

from mien.errors import GalleryError


class BusyError(GalleryError):
    """Another program went on changing the gallery for longer than this one waits. Nothing was changed."""


class UnknownScanError(GalleryError):
    """The person has no scan with that id."""


class ConflictError(GalleryError):
    """A change does not fit what the gallery holds."""


class NameTakenError(ConflictError):
    """Someone else, the `subject`, already has the name."""

    subject: str


class LastScanError(ConflictError):
    """A person cannot be left with no scan."""
