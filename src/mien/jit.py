"""The one way that mien compiles a numeric kernel."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordered arithmetic lets loops vectorise. NaN and infinity keep their meaning: they mark holes.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}


def kernel(function: Function) -> Function:
    """Compile on first call, and keep the result beside the source or in the user's cache folder."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # Neither place is writable.
        return cast(Function, numba.njit(**_OPTIONS)(function))


class _CompilationNotice(event.Listener):  # type: ignore[misc]
    """Explains the first run's pause, once. Loading a cached kernel raises no event."""

    said = False

    def on_start(self, compilation: Any) -> None:
        if not self.said and compilation.data["dispatcher"].py_func.__module__.startswith("mien."):
            self.said = True
            logging.getLogger("mien").warning(
                "mien is compiling its kernels for this machine. This happens once and takes a few seconds."
            )

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompilationNotice())
