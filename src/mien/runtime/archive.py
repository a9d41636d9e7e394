"""The .mien file: a zip of a JSON manifest, ONNX graphs and arrays. Nothing in it is unpickled."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from mien.arrays import Floats
from mien.errors import ModelError

FORMAT = 1
_MANIFEST = "manifest.json"
_MAX_UNPACKED_BYTES = 1 << 30


def pack(manifest: Mapping[str, Any], members: Mapping[str, bytes]) -> bytes:
    """The same contents always give the same bytes."""
    text = json.dumps({"format": FORMAT, **manifest}, indent=1).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in {_MANIFEST: text, **members}.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return buffer.getvalue()


def unpack(data: bytes) -> tuple[dict[str, Any], dict[str, bytes]]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
                raise ModelError("it unpacks to more than the limit of 1 GB")
            members = {name: archive.read(name) for name in archive.namelist()}
        manifest = json.loads(members.pop(_MANIFEST))
        version = manifest.pop("format")
    except (zipfile.BadZipFile, zlib.error, LookupError, ValueError, TypeError, AttributeError) as error:
        raise ModelError(f"it is not a whole .mien file ({error})") from error
    if version != FORMAT:
        raise ModelError(f"it has format {version}, and this mien reads format {FORMAT}; upgrade mien")
    return manifest, members


def array_bytes(array: Floats) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def bytes_array(data: bytes) -> Floats:
    return np.ascontiguousarray(np.load(io.BytesIO(data), allow_pickle=False), np.float32)
