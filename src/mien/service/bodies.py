"""The API's requests, and what it adds to or withholds from the results that Python gives."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any

from fastapi import UploadFile
from pydantic import BaseModel, Field

from mien.errors import ScanError
from mien.formats import parse, read_options
from mien.formats.intrinsics import parse_intrinsics
from mien.formats.source import Source
from mien.gallery.records import Subject
from mien.gallery.search import Identification
from mien.gallery.tokens import Token
from mien.model.model import Decision
from mien.results import Inspection
from mien.scan import Scan, check_point_count

_MOST_FRAMES = 64
Rate = Annotated[float | None, Field(gt=0, lt=1)]


class Upload(BaseModel):
    scan: list[UploadFile] = Field(
        description="A scan, read by its file name's ending. Several are a burst.", max_length=_MOST_FRAMES
    )
    intrinsics: UploadFile | str | None = Field(None, description="A depth image's camera, as JSON.")
    units: str | None = Field(None, description="mm, cm, m or in. By default they are inferred.")
    scale: float | None = Field(None, description="Millimetres per unit.")
    depth_scale: float | None = Field(None, description="A depth image's counts per metre.")
    pixel_mm: float | None = Field(None, description="Read images as orthographic, with pixels this wide.")
    mirrored: bool = False

    @property
    def name(self) -> str:
        return self.scan[0].filename or ""

    def scans(self, exactly: int | None = None) -> list[Scan]:
        """They have no folder, so nothing in them can make a reader open another file."""
        if exactly not in (None, len(self.scan)):
            raise ScanError(f"this call takes exactly {exactly} scan part(s), not {len(self.scan)}")
        given = self.intrinsics
        text = (
            given.encode(errors="replace") if isinstance(given, str) else given.file.read() if given else b""
        )
        camera = parse_intrinsics(text, "intrinsics") if text else None
        options = read_options(self.units, self.scale, camera, self.depth_scale, self.pixel_mm, self.mirrored)
        scans, points = [], 0
        for part in self.scan:
            scans.append(parse(Source(part.filename or "", part.file.read(), options)))
            points += len(scans[-1].points)
            check_point_count(points)
        return scans


class Terms(BaseModel):
    consent: str | None = Field(None, description="A note of how consent was given.")
    expires: date | None = Field(None, description="The day (UTC) on which the person is erased.")
    allow_duplicate: bool = False
    force: bool = False

    def terms(self) -> dict[str, Any]:
        """Give the terms as the keyword arguments of `Gallery.enroll`."""
        return {name: getattr(self, name) for name in Terms.model_fields}


class EnrolUpload(Terms, Upload):
    pass


class ComparisonUpload(Upload):
    fmr: Rate = Field(None, description="The share of strangers that may match. Not for kiosks.")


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


class TokenRequest(BaseModel):
    label: str = Field("", max_length=200, pattern=r"^[^\x00-\x1f]*$", description="Where the token is used.")


@dataclass(frozen=True)
class IssuedToken(Token):
    """`token` is the secret, which is given only this once."""

    token: str
