"""Uploaded files to scans, within the server's budget of memory."""

from fastapi import UploadFile
from pydantic import Field

from mien.errors import EmptyScanError
from mien.formats import parse, read_options
from mien.formats.intrinsics import parse_intrinsics
from mien.formats.source import ReadOptions, Source
from mien.memory import metered
from mien.scan import Scan
from mien.service.budget import Account
from mien.service.strict import Fields

MOST_FRAMES = 64
# Finding a face takes up to this many times the memory of the scan itself, for one scan at a time.
FINDING_FACTOR = 4


class Upload(Fields):
    scan: list[UploadFile] = Field(
        description="A scan, read by its file name's ending. Several are a burst.", max_length=MOST_FRAMES
    )
    intrinsics: UploadFile | str | None = Field(None, description="A depth image's camera.")
    units: str | None = Field(None, description="mm, cm, m or in. By default they are inferred.")
    scale: float | None = Field(None, description="Millimetres per unit.")
    depth_scale: float | None = Field(None, description="A depth image's counts per metre.")
    pixel_mm: float | None = Field(None, description="Read images as orthographic, with pixels this wide.")
    mirrored: bool = False
    depth_kind: str = Field("z", description="What a depth image holds: z, ray or disparity.")
    baseline_mm: float | None = Field(None, description="A stereo camera's baseline, for disparity.")

    @property
    def name(self) -> str:
        return self.scan[0].filename or ""


def read_scans(upload: Upload, account: Account, with_photos: bool) -> list[Scan]:
    """The scans have no folder, so nothing in them can make a reader open another file.

    A frame in which the camera saw nothing is no fault of the file. It is a scan with no face in it.
    """
    scans = []
    with metered(account.charge):
        options = _options(upload)
        for part in upload.scan:
            before = account.held_bytes
            scans.append(scan := _read(part, options, account))
            if with_photos:
                scan.photo  # noqa: B018 (It is decoded here, where its memory is counted.)
            else:
                scan.forget_photo()
                account.keep_only(before + scan.nbytes)
    account.charge(FINDING_FACTOR * max(scan.nbytes for scan in scans))
    return scans


def _options(upload: Upload) -> ReadOptions:
    given, camera = upload.intrinsics, None
    if given is not None and not isinstance(given, str):
        given.file.seek(0)  # The two sides of a comparison may share it.
    text = given.encode(errors="replace") if isinstance(given, str) else given.file.read() if given else b""
    if text:
        camera = parse_intrinsics(text, "intrinsics")
    return read_options(
        upload.units,
        upload.scale,
        camera,
        upload.depth_scale,
        upload.pixel_mm,
        upload.mirrored,
        upload.depth_kind,
        upload.baseline_mm,
    )


def _read(part: UploadFile, options: ReadOptions, account: Account) -> Scan:
    account.charge(part.size or 0)
    try:
        return parse(Source(part.filename or "", part.file.read(), options))
    except EmptyScanError:
        return Scan.empty_frame()
