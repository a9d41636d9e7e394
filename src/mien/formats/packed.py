"""Gzip and JSON, which can take far more memory than their files do."""

import gzip
import io
import json
import zlib
from typing import IO, Any

from mien.errors import ScanError, ScanFault
from mien.formats.folders import MAX_BYTES
from mien.memory import reserve

GZIP = b"\x1f\x8b"
_PART_BYTES = 1 << 20
_BYTES_PER_JSON_VALUE = 130  # A Python object, and its place in a list or a dictionary.


def gunzip(data: bytes, limit_bytes: int = MAX_BYTES, *, head: bool = False) -> bytes:
    """What gzipped `data` hold. More than the limit is an error, unless only the `head` is wanted."""
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            return file.read(limit_bytes) if head else unpack(file, limit_bytes)
    except (OSError, EOFError, zlib.error) as error:
        raise ScanError(f"the gzip file is cut short or damaged ({error})") from error


def unpack(file: IO[bytes] | gzip.GzipFile, limit_bytes: int) -> bytes:
    """Read a decompressing stream to its end, whatever size its header claims."""
    whole = io.BytesIO()
    reserve(3 * _PART_BYTES)
    while part := file.read(_PART_BYTES):
        if whole.tell() + len(part) > limit_bytes:
            raise ScanError(f"it unpacks to over the limit of {limit_bytes:,} bytes", ScanFault.TOO_LARGE)
        reserve(len(part) * 5 // 4)  # The buffer grows ahead of its contents.
        whole.write(part)
    return whole.getvalue()


def parse_json(data: bytes) -> Any:
    # Finding is many times faster than counting, and most of a large file is base64, which has no marks.
    parts = [(mark, at, at + _PART_BYTES) for at in range(0, len(data), _PART_BYTES) for mark in b",:[{"]
    values = sum(data.count(*part) for part in parts if data.find(*part) >= 0)
    plain = data.isascii() and (b"\\" not in data or b"\\u" not in data)
    reserve((2 if plain else 8) * len(data) + _BYTES_PER_JSON_VALUE * values)
    return json.loads(data)
