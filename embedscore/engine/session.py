"""ONNX Runtime sessions over a bundle's graphs."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedscore.bundle import Bundle
from embedscore.errors import EmbedScoreError


class Session:
    """One loaded graph. Any number of threads may run it at once."""

    def __init__(self, bundle: Bundle, file: str, threads: int) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when the library loads
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4  # failures reach the caller as exceptions
        options.enable_mem_pattern = False  # it would keep a plan for every batch shape
        # Export has already chosen the fastest nodes, and the optimiser would undo some.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.force_spinning_stop", "1")  # idle between calls
        self._place = bundle.folder / file
        try:
            self._session = onnxruntime.InferenceSession(
                str(self._place), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # its exceptions have no common base
            bundle.check_unchanged()
            raise EmbedScoreError(
                f"ONNX Runtime {onnxruntime.__version__} cannot load {self._place}: {error} "
                "Check the free memory, or export the model again."
            ) from error
        bundle.check_unchanged()

    def run(self, **inputs: NDArray[Any]) -> NDArray[np.float32]:
        try:
            result: NDArray[np.float32] = self._session.run(None, inputs)[0]
        except Exception as error:
            raise EmbedScoreError(
                f"ONNX Runtime failed on {self._place}: {error} Check the free memory, and that "
                "the model's tokenizer has no more tokens than its embeddings."
            ) from error
        return result
