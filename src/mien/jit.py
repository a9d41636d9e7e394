"""The one way that mien compiles a numeric kernel."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from mien.progress import ON_FIRST_COMPILATION

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordered arithmetic lets loops vectorise. NaN and infinity keep their meaning: they mark holes.
_OPTIONS = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
    # A call could reach another copy of a function in the run that compiled it than in later ones, and the
    # two round differently. An 8-bit network would turn that into another score.
    "forceinline": True,
}
_MOST_WAIT_S = 20.0  # Several times what the largest kernel takes to compile.


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Numba's own cache first imports its whole compiler, and SciPy if that is there, which is a third of a
    command's time. A kernel that is compiled already needs only the runtime."""

    _turn: Any = None

    def load_overload(self, signature: Any, context: Any) -> Any:
        """If another process is compiling the kernel, this waits for that in place of doing it again."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            if (found := self._load_overload(signature, context)) is None:
                from filelock import FileLock

                self._turn = self._turn or FileLock(Path(self.cache_path, f"{self._py_func.__name__}.lock"))
                with suppress(OSError):  # It is compiled here, then.
                    self._turn.acquire(_MOST_WAIT_S)
                if found := self._load_overload(signature, context):
                    self._turn.release(force=True)
            return found

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        finally:
            if self._turn:
                self._turn.release(force=True)


def kernel(function: Function) -> Function:
    """Compile on first call, and keep the result beside the source or in the user's cache folder."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # Neither place is writable.
        compiled._cache = _QuickCache(function)
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """A part of a kernel. It is compiled only into its callers, which takes less time than a kernel of its
    own."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


class _CompilationNotice(event.Listener):  # type: ignore[misc]
    """Explains the first run's pause, once. Loading a cached kernel raises no event."""

    said = False

    def on_start(self, compilation: Any) -> None:
        if not self.said and compilation.data["dispatcher"].py_func.__module__.startswith("mien."):
            self.said = True
            logging.getLogger("mien").warning(
                "mien is compiling kernels for this machine. That takes a few seconds, and they are kept."
            )
            for job in ON_FIRST_COMPILATION:
                job()

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompilationNotice())
