"""A session that lives on its GPU's thread, and reads and writes the device's memory."""

import re
import weakref
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedscore.backends.base import CPU
from embedscore.backends.gpu.allocator import shrinking
from embedscore.backends.gpu.memory import DeviceRows
from embedscore.backends.gpu.thread import GpuThread
from embedscore.errors import EmbedScoreError

Tensors = Mapping[str, NDArray[Any] | DeviceRows]

_OUT_OF_MEMORY = re.compile(
    "Available memory of|Failed to allocate|out ?of ?memory|ALLOC_FAILED|bad_alloc", re.IGNORECASE
)
_ALIGNMENT = 64


class NoMemoryError(EmbedScoreError):
    """The device, or the cap on it, has no room for a run."""


class GpuSession:
    """Any thread may call it. It is made, run and freed on the device's."""

    def __init__(self, thread: GpuThread, name: object, load: Callable[[], Any]) -> None:
        self.thread = thread
        self._name = name
        self._loaded: list[Any] = []
        weakref.finalize(self, thread.post, self._loaded.clear).atexit = False
        thread.call(lambda: self._loaded.append(load()))
        self.input_names = [each.name for each in self._loaded[0].get_inputs()]

    def run(self, inputs: Tensors, outputs: Tensors) -> None:
        """Fill the outputs. An array among them is all that crosses to the host."""
        failure = self.thread.call(partial(self._attempt, inputs, outputs))
        if failure is None:
            return
        if _OUT_OF_MEMORY.search(failure):
            raise NoMemoryError("The device has no memory left. Free some, or raise gpu_memory_mb.")
        raise EmbedScoreError(f"ONNX Runtime failed on {self._name}: {failure} Try another device.")

    def shrink(self, inputs: Tensors, outputs: Tensors) -> None:
        """On the device's thread, give back what earlier runs took. It needs a run to do so."""
        if self.thread.device != CPU:
            self._attempt(inputs, outputs, shrinking(self.thread.device))

    def _attempt(self, inputs: Tensors, outputs: Tensors, options: Any = None) -> str | None:
        """Gives a failure as text, since its traceback would take the session off this thread."""
        try:
            self._run(inputs, outputs, options)
        except Exception as error:  # ONNX Runtime's exceptions have no common base
            return str(error)
        return None

    def _run(self, inputs: Tensors, outputs: Tensors, options: Any) -> None:
        [session] = self._loaded
        binding = session.io_binding()
        room = self.thread.pinned
        for name, tensor in inputs.items():
            if isinstance(tensor, np.ndarray) and tensor.nbytes <= len(room):
                staged = np.ndarray(tensor.shape, tensor.dtype, room)
                staged[...] = tensor
                room = room[-(-tensor.nbytes // _ALIGNMENT) * _ALIGNMENT :]
                tensor = staged
            binding.bind_input(name, *_described(tensor))
        for name, tensor in outputs.items():
            binding.bind_output(name, *_described(tensor))
        # The run waits for its own stream. Synchronising the binding would wait for all others.
        session.run_with_iobinding(binding, options)


def _described(tensor: NDArray[Any] | DeviceRows) -> tuple[Any, ...]:
    if isinstance(tensor, DeviceRows):
        return *tensor.device, np.float32, tensor.shape, tensor.address
    assert tensor.flags.c_contiguous
    return *CPU, tensor.dtype.type, tensor.shape, tensor.ctypes.data
