"""Decoding in another process, whose memory and time are capped.

The libraries for Draco and USD allocate whatever a file asks for, and may crash on a damaged one. So they
never run in the caller's process. Starting one takes far longer than a job does, so it is kept for the next.
"""

import atexit
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

import numpy as np

from mien.errors import ScanError, ScanFault, needs_formats_extra
from mien.formats import worker
from mien.memory import reserve

_BASE_BYTES, _INTERPRETER_BYTES = 100_000_000, 80_000_000
_BASE_S, _BYTES_PER_S = 30, 20_000_000
_MOST_KEPT_BYTES = 200_000_000  # A process that may have grown by more than this is not kept.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "PXR_WORK_THREAD_LIMIT": "1"}  # Stacks count toward the cap.
_idle: dict[int, list[subprocess.Popen[bytes]]] = {}  # By the process that started them, in case of a fork.


def decoded(
    library: str, about: Any, data: Sequence[bytes | memoryview], needed_bytes: int
) -> worker.Message:
    """Have `worker` run its job for the library. A sound file takes at most about `needed_bytes`."""
    with needs_formats_extra():
        if find_spec(library) is None:
            raise ModuleNotFoundError(name=library)
    allowance = _BASE_BYTES + needed_bytes
    reserve(_INTERPRETER_BYTES + allowance)
    process, kept = _take(), False
    deadline = threading.Timer(_BASE_S + needed_bytes / _BYTES_PER_S, process.kill)
    try:
        deadline.start()
        assert process.stdin is not None
        worker.send(process.stdin, [library, allowance], [])
        worker.send(process.stdin, about, [np.frombuffer(part, np.uint8) for part in data])
        (fault, answer), arrays = worker.receive(process.stdout)
        if fault is not None:
            raise ScanError(answer, ScanFault(fault))
        kept = allowance <= _MOST_KEPT_BYTES
        return answer, arrays
    except (EOFError, OSError) as error:
        raise ScanError(
            f"it is damaged, or takes over {allowance // 10**6:,} MB or {deadline.interval:.0f} s to decode"
        ) from error
    finally:
        deadline.cancel()
        _idle[os.getpid()].append(process) if kept else _stop(process)


def _take() -> subprocess.Popen[bytes]:
    with suppress(IndexError):
        while (process := _idle.setdefault(os.getpid(), []).pop()).poll() is not None:
            _stop(process)
        return process
    return subprocess.Popen(
        [sys.executable, "-P", worker.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, **_ONE_THREAD, "PYTHONPATH": os.pathsep.join(sys.path)},
    )


def _stop(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()


@atexit.register
def _stop_idle() -> None:
    for process in _idle.pop(os.getpid(), ()):
        _stop(process)
