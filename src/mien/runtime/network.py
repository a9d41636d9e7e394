"""An ONNX graph with one input and one output."""

import os
from functools import cached_property
from typing import Any

from mien.arrays import Floats
from mien.errors import ModelError

# ONNX Runtime reports usage to Microsoft unless this is set before it loads. Nothing may leave a
# machine that handles faces.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


class Network:
    """Maps a float32 batch to a float32 batch. Safe to call from several threads."""

    def __init__(self, graph: bytes) -> None:
        self.graph = graph

    def __call__(self, batch: Floats) -> Floats:
        result: Floats = self._session.run(None, {"input": batch})[0]
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.graph,)

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # These graphs run in under a millisecond. Cores do more good on different scans.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        try:
            return onnxruntime.InferenceSession(self.graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise ModelError(f"a network in the model file cannot be loaded: {error}") from error
