"""The .mien file: a zip of a JSON manifest, ONNX graphs and arrays. Nothing in it is unpickled."""

import io
import json
import zipfile
from collections.abc import Mapping
from typing import Any

from mien.errors import ModelError
from mien.runtime.migrations import FORMAT, MIGRATIONS

_MANIFEST = "manifest.json"
_MAX_UNPACKED_BYTES = 1 << 30


def pack(
    manifest: Mapping[str, Any], members: Mapping[str, bytes], compression: int = zipfile.ZIP_STORED
) -> bytes:
    """Write a model file. The same contents always give the same bytes."""
    text = json.dumps({"format": FORMAT, **manifest}, indent=1).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in {_MANIFEST: text, **members}.items():
            archive.writestr(zipfile.ZipInfo(name), data, compression)
    return buffer.getvalue()


def unpack(data: bytes) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The manifest and the other members, in today's format."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
                raise ModelError("it unpacks to more than the limit of 1 GB")
            members = {name: archive.read(name) for name in archive.namelist()}
        manifest = json.loads(members.pop(_MANIFEST))
        version = manifest.pop("format")
        if version > FORMAT:
            raise ModelError(
                f"it has format {version}, and this mien reads up to format {FORMAT}; upgrade mien"
            )
        for migrate in MIGRATIONS[range(1, FORMAT + 1).index(version) :]:
            migrate(manifest, members)
    except ModelError:
        raise
    except Exception as error:  # Each compression method, and each way to be damaged, has its own error.
        raise ModelError(f"it is not a whole .mien file ({error})") from error
    return manifest, members
