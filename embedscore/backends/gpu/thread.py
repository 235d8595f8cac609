"""One thread for each GPU, which makes every call to CUDA.

A call sets its thread's current device, and that would move a trainer's later tensors.
"""

import atexit
import ctypes
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property, partial
from queue import Empty, SimpleQueue
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from embedscore.backends.base import CPU, Device
from embedscore.backends.gpu import probe
from embedscore.backends.gpu.allocator import Allocator
from embedscore.support.forks import PerProcess
from embedscore.support.threads import settle

T = TypeVar("T")
Job = Callable[[], object]

IDLE_SECONDS = 0.2
_PINNED_BYTES = 4 << 20  # holds the inputs of a full batch
_PAGE = 4096


class GpuThread:
    """Does its jobs in order of arrival. The CPU can stand in for a GPU."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.allocator = Allocator(device)
        self._jobs: SimpleQueue[Job] = SimpleQueue()
        self._chores: dict[Job, None] = {}
        self._is_leaving = False
        self._thread = threading.Thread(target=self._work, name="embedscore-gpu", daemon=True)
        self._thread.start()
        atexit.register(self._leave)

    def call(self, job: Callable[[], T]) -> T:
        future: Future[T] = Future()
        self.post(partial(settle, future, job))
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C

    def post(self, job: Job) -> None:
        """Does not wait, so a finaliser may call it."""
        self._jobs.put(job)

    def when_idle(self, chore: Job) -> None:
        """Do it once, as soon as no job has come for a moment."""
        self.post(partial(self._chores.setdefault, chore))

    @cached_property
    def pinned(self) -> NDArray[np.uint8]:
        """Host memory that the GPU reads directly. Should the driver refuse, it is only slower."""
        memory = np.empty(_PINNED_BYTES + _PAGE, np.uint8)
        aligned = memory[-memory.ctypes.data % _PAGE :][:_PINNED_BYTES]
        if self.device != CPU:
            address = ctypes.c_void_p(aligned.ctypes.data)
            ctypes.CDLL(probe.DRIVER).cuMemHostRegister_v2(
                address, ctypes.c_size_t(len(aligned)), 0
            )
        return aligned

    def _work(self) -> None:
        while True:
            has_chores = self._chores and not self._is_leaving
            try:
                self._jobs.get(timeout=IDLE_SECONDS if has_chores else None)()
            except Empty:
                while self._chores:
                    with suppress(Exception):  # the next job will meet the fault, and report it
                        self._chores.popitem()[0]()

    def _leave(self) -> None:
        """A daemon thread that is inside ONNX Runtime as Python exits would abort the process."""
        self._is_leaving = True
        if self._thread.is_alive():  # in a forked child it is not
            self.call(self._chores.clear)


_threads = PerProcess(dict[Device, PerProcess[GpuThread]])


def thread_for(device: Device) -> GpuThread:
    """CUDA and TensorRT share their card's."""
    card = CPU if device.provider == "cpu" else Device("cuda", device.number)
    return _threads.get().setdefault(card, PerProcess(partial(GpuThread, card))).get()
