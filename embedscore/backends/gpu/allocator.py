"""Buffers on a GPU that can be given back to it.

ONNX Runtime's own way to make one draws on an arena that never shrinks. So each buffer is the
output of a graph that does nothing else, and lies in that session's arena.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from embedscore.backends.base import Device
from embedscore.backends.gpu import graphs, providers
from embedscore.backends.onnx_runtime.library import runtime
from embedscore.backends.onnx_runtime.sessions import load_small_graph

_FLOAT_BYTES = 4


def shrinking(device: Device) -> Any:
    """The options for a run after which its session frees all that is not in use."""
    options = runtime().RunOptions()
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", f"gpu:{device.number}")
    return options


class Allocator:
    """Only the device's thread may call `new` and `trim`."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._session: Any = None
        self._spare: dict[int, list[Any]] = {}  # by size

    def new(self, size: int, options: Any = None) -> Any:
        if self._session is None:
            self._session = load_small_graph(graphs.buffer_graph(), 1, providers.of(self._device))
        binding = self._session.io_binding()
        binding.bind_cpu_input("shape", np.array([size // _FLOAT_BYTES], np.int64))
        binding.bind_output("buffer", *self._device)
        self._session.run_with_iobinding(binding, options)
        return binding.get_outputs()[0]

    def take_spare(self, size: int) -> Any:
        """None if there is none."""
        with suppress(KeyError, IndexError):
            return self._spare[size].pop()
        return None

    def keep(self, size: int, buffer: Any) -> None:
        self._spare.setdefault(size, []).append(buffer)

    def trim(self, largest_kept: int = 0) -> None:
        """Free the spare buffers, but for one of each size up to this."""
        for size, buffers in self._spare.copy().items():
            del buffers[1 if size <= largest_kept else 0 :]
        if self._session is not None:
            self.new(0, shrinking(self._device))
