"""Matrices in a GPU's memory, and how a cap on it is shared out."""

import threading
import weakref
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from embedscore.backends.base import CPU, Device
from embedscore.backends.gpu.thread import GpuThread

FLOAT_BYTES = 4
_SMALLEST_BUFFER = 1 << 20
_SMALL_BUFFER = 1 << 22  # up to this size, one of each is kept while idle, for single pairs
WORKING_ROOM = 384 * 10**6  # for copying, pooling and matching, whose runs are of bounded size
_LEAST_FOR_VECTORS = 128 * 10**6


class Budget(NamedTuple):
    """Of `gpu_memory_mb`, in bytes. None is no limit."""

    model: int | None = None
    vectors: int | None = None  # with 0, they are kept and matched on the host

    @classmethod
    def of(cls, cap_mb: int | None, weights: int) -> Self:
        if cap_mb is None:
            return cls()
        half = (cap_mb * 10**6 - weights) // 2
        if half < WORKING_ROOM + _LEAST_FOR_VECTORS:
            return cls(cap_mb * 10**6, 0)
        return cls(cap_mb * 10**6 - half, half - WORKING_ROOM)


@dataclass(frozen=True, slots=True)
class DeviceRows:
    """An fp32 matrix, known by its address."""

    owner: object  # keeps the memory alive
    device: Device
    address: int
    shape: tuple[int, int]

    @property
    def nbytes(self) -> int:
        return self.shape[0] * self.shape[1] * FLOAT_BYTES

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice, /) -> Self:
        start, stop, _ = rows.indices(len(self))
        width = self.shape[1]
        address = self.address + start * width * FLOAT_BYTES
        return replace(self, address=address, shape=(stop - start, width))

    def as_array(self) -> NDArray[np.float32]:
        """A view, of rows that lie on the host."""
        assert isinstance(self.owner, np.ndarray)
        offset = self.address - self.owner.ctypes.data
        return np.ndarray(self.shape, np.float32, self.owner, offset)


class _Lease:
    """When this goes, its buffer is spare again."""


class BufferPool:
    """Lends buffers, since CUDA stops the whole device to free one.

    What passes `limit` bytes, or finds no room, lies on the host instead.
    """

    def __init__(self, thread: GpuThread, limit: int | None) -> None:
        self._thread = thread
        self._limit = limit
        self._lent = 0
        self._lock = threading.RLock()  # a finaliser may interrupt its holder
        self._free_spares = partial(thread.allocator.trim, _SMALL_BUFFER)

    def allocate(self, rows: int, width: int) -> DeviceRows:
        size = max(_SMALLEST_BUFFER, 1 << (rows * width * FLOAT_BYTES - 1).bit_length())
        buffer = None if self._thread.device == CPU else self._borrow(size)
        if buffer is None:
            array = np.empty((rows, width), np.float32)
            return DeviceRows(array, CPU, array.ctypes.data, (rows, width))
        lease = _Lease()
        weakref.finalize(lease, self._give_back, size, [buffer]).atexit = False
        return DeviceRows(lease, self._thread.device, buffer.data_ptr(), (rows, width))

    def _borrow(self, size: int) -> Any:
        with self._lock:
            if self._limit is not None and self._lent + size > self._limit:
                return None
            self._lent += size
        if (spare := self._thread.allocator.take_spare(size)) is not None:
            return spare
        try:
            return self._thread.call(partial(self._new_buffer, size))
        except Exception:  # ONNX Runtime's exceptions have no common base
            self._give_back(size, [])
            return None

    def _new_buffer(self, size: int) -> Any:
        if self._limit is not None:  # spares of other sizes must not pile up past it
            self._thread.allocator.trim()
        return self._thread.allocator.new(size)

    def _give_back(self, size: int, buffers: list[Any]) -> None:
        with self._lock:
            self._lent -= size
        while buffers:
            self._thread.allocator.keep(size, buffers.pop())
        self._thread.when_idle(self._free_spares)
