"""Reading a file in a process of its own, whose memory and time are capped.

The libraries for Draco and USD allocate whatever a file asks for, and may crash on a crafted one. A caller
that meters its memory, as the service does, is kept apart from both.
"""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from mien.errors import ScanError, ScanFault
from mien.formats import decode
from mien.formats.source import Source
from mien.memory import reserve
from mien.scan import Scan

# Room for a million compressed triangles, and more for a larger file.
_BASE_BYTES, _BYTES_PER_BYTE = 250_000_000, 8
_INTERPRETER_BYTES = 120_000_000
_MOST_S = 30


def read(source: Source) -> Scan:
    """The scan's surface, without its photo."""
    allowance = _BASE_BYTES + _BYTES_PER_BYTE * len(source.data)
    reserve(_INTERPRETER_BYTES + allowance)
    command = [sys.executable, "-P", "-m", __name__, str(allowance), Path(source.name).suffix]
    try:
        child = subprocess.run(command, input=source.data, capture_output=True, timeout=_MOST_S, check=True)
    except subprocess.SubprocessError as error:
        raise ScanError(
            f"{source.name}: it is damaged, or takes over {allowance:,} bytes or {_MOST_S} s to decode"
        ) from error
    if child.stdout.startswith(b"["):
        message, code = json.loads(child.stdout)
        raise ScanError(message, ScanFault(code)).within(source.name)
    with np.load(io.BytesIO(child.stdout)) as arrays:
        scan = Scan(arrays["points"], arrays["triangles"])
        scan.origin = scan.origin + arrays["origin"]
    return scan


def _cap_memory(allowance_bytes: int) -> None:
    """Only Linux both reports and caps a process's data."""
    if sys.platform == "linux":
        import resource

        used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        cap = used + allowance_bytes if hard == resource.RLIM_INFINITY else min(used + allowance_bytes, hard)
        resource.setrlimit(resource.RLIMIT_DATA, (cap, hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A crash must not leave a face on the disk.


def _main(allowance_bytes: int, name: str) -> None:
    _cap_memory(allowance_bytes)
    try:
        scan = decode(Source(name, sys.stdin.buffer.read()))
    except ScanError as error:
        print(json.dumps([str(error).removeprefix(f"{name}: "), error.code]))
    else:
        triangles = np.empty((0, 3), int) if scan.triangles is None else scan.triangles
        np.savez(whole := io.BytesIO(), points=scan.points, triangles=triangles, origin=scan.origin)
        sys.stdout.buffer.write(whole.getbuffer())


if __name__ == "__main__":
    _main(int(sys.argv[1]), f"scan{sys.argv[2]}")
