"""The API's requests, and what it adds to or withholds from the results that Python gives."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any, Literal

from fastapi import UploadFile
from pydantic import Field

from mien.errors import MienError, ScanError
from mien.gallery.records import EnrolledScan, Event, Subject
from mien.gallery.search import Identification
from mien.gallery.tokens import Token
from mien.model.model import Decision
from mien.results import Inspection
from mien.service.strict import Fields
from mien.service.uploads import MOST_FRAMES, Upload

Rate = Annotated[float | None, Field(gt=0, lt=1)]


class Terms(Fields):
    consent: str | None = Field(None, description="A note of how consent was given.")
    expires: date | None = Field(None, description="The day (UTC) from which the person matches nothing.")
    allow_duplicate: bool = False
    force: bool = False
    skip_repeats: bool = Field(False, description="Do not store again a scan that the person already has.")

    def terms(self) -> dict[str, Any]:
        """Give the terms as the keyword arguments of `Gallery.enroll`."""
        return {name: getattr(self, name) for name in Terms.model_fields}


class EnrolUpload(Terms, Upload):
    pass


class VerifyUpload(Upload):
    fmr: Rate = Field(None, description="The share of strangers that may match. Not for kiosks.")


class CompareUpload(VerifyUpload):
    """With `second_scan`, the plain fields are the first side's alone."""

    second_scan: list[UploadFile] = Field([], max_length=MOST_FRAMES)
    second_intrinsics: UploadFile | str | None = None
    second_units: str | None = None
    second_scale: float | None = None
    second_depth_scale: float | None = None
    second_pixel_mm: float | None = None
    second_mirrored: bool = False
    second_depth_kind: str = "z"
    second_baseline_mm: float | None = None

    def sides(self) -> tuple[Upload, Upload]:
        second = {name: getattr(self, f"second_{name}") for name in Upload.model_fields}
        if self.second_scan:
            return self, Upload.model_construct(**second)
        if any(
            value != Upload.model_fields[name].default for name, value in second.items() if name != "scan"
        ):
            raise MienError("the fields that begin with second_ need a second_scan")
        if len(self.scan) != 2:
            raise ScanError(f"this call takes exactly 2 scan parts, not {len(self.scan)}, or a second_scan")
        one, other = (self.model_copy(update={"scan": [part]}) for part in self.scan)
        return one, other


class SearchUpload(Upload):
    fpir: Rate = Field(None, description="The share of strangers that may get a name. Not for kiosks.")
    candidates: int = Field(5, ge=1, le=100)


@dataclass(frozen=True)
class SubjectPage:
    """A page of the enrolled people. Give `next` as `after` for the following one."""

    subjects: list[Subject]
    next: int | None
    total: int


@dataclass(frozen=True)
class KioskDecision:
    match: bool


@dataclass(frozen=True)
class KioskIdentification:
    scan: str
    subject: str | None


@dataclass(frozen=True, kw_only=True)
class ScanIdentification(Identification):
    scan: str


@dataclass(frozen=True, kw_only=True)
class PreviewedDecision(Decision):
    preview: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class PreviewedInspection(Inspection):
    preview: dict[str, str]


class Changes(Fields):
    """What is left out stays as it is, and null clears a note or an expiry."""

    name: str = ""
    consent: str | None = None
    expires: date | None = None


class Merger(Fields):
    into: str = Field(description="The name that stays.")
    force: bool = Field(False, description="Merge them even if their faces do not match.")


@dataclass(frozen=True)
class PicturedScan(EnrolledScan):
    """`picture` is a PNG of the stored face, as a data: URL."""

    picture: str


@dataclass(frozen=True)
class LogPage:
    """A page of the log, newest first. Give `next` as `before` for the following one."""

    events: list[Event]
    next: int | None


class TokenRequest(Fields):
    label: Annotated[
        str, Field(max_length=200, pattern=r"^[^\x00-\x1f]*$", description="Where it is used.")
    ] = ""
    role: Literal["kiosk", "monitor"] = "kiosk"


@dataclass(frozen=True)
class IssuedToken(Token):
    """`token` is the secret, which is given only this once."""

    token: str
