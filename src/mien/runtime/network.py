"""An ONNX graph with one output."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

from numpy.typing import NDArray

from mien.arrays import Floats
from mien.errors import ModelError
from mien.parallel import cores

# ONNX Runtime reports usage to Microsoft unless this is set before it loads. Nothing may leave a
# machine that handles faces.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
_MOST_THREADS = 4


class Network:
    """Maps a batch, in one array or several, to a float32 batch. Safe to call from several threads.

    A `heavy` one takes several milliseconds, which is worth sharing among cores. With the others, cores
    do more good on different scans. If there is a `quantised` copy of the graph, in 8-bit integers, that is
    what runs, and `graph` is kept for training further.
    """

    def __init__(self, graph: bytes, heavy: bool = False, quantised: bytes | None = None) -> None:
        self.graph, self.heavy, self.quantised = graph, heavy, quantised

    def members(self, name: str) -> dict[str, bytes]:
        """What a model file holds of it."""
        return {f"{name}.onnx": self.graph} | (
            {f"{name}.int8.onnx": self.quantised} if self.quantised else {}
        )

    @classmethod
    def load(cls, members: Mapping[str, bytes], name: str, heavy: bool = False) -> Self:
        return cls(members[f"{name}.onnx"], heavy, members.get(f"{name}.int8.onnx"))

    def __call__(self, *inputs: NDArray[Any]) -> Floats:
        session = self._session
        try:
            return session.run(None, dict(zip(self._names, inputs, strict=True)))[0]
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise ModelError(f"a network in the model file does not fit its input: {error}") from error

    @cached_property
    def width(self) -> int:
        """The size of the output's last axis."""
        return int(self._session.get_outputs()[0].shape[-1])

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.graph, self.heavy, self.quantised)

    @cached_property
    def _names(self) -> list[str]:
        return [given.name for given in self._session.get_inputs()]

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = min(cores(), _MOST_THREADS) if self.heavy else 1
        options.inter_op_num_threads = 1
        # Threads that spin between calls would take the cores from other scans.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.log_severity_level = 3
        try:
            return onnxruntime.InferenceSession(
                self.quantised or self.graph, options, ["CPUExecutionProvider"]
            )
        except Exception as error:
            raise ModelError(f"a network in the model file cannot be loaded: {error}") from error
