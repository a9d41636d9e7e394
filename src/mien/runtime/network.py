"""An ONNX graph with one output."""

import os
from functools import cached_property
from typing import Any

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
    do more good on different scans.
    """

    def __init__(self, graph: bytes, heavy: bool = False) -> None:
        self.graph, self.heavy = graph, heavy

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
        return Network, (self.graph, self.heavy)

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
            return onnxruntime.InferenceSession(self.graph, options, ["CPUExecutionProvider"])
        except Exception as error:
            raise ModelError(f"a network in the model file cannot be loaded: {error}") from error
