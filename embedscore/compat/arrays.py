"""NumPy arrays that answer what scripts ask of bert-score's tensors."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Tensor(np.ndarray[Any, np.dtype[np.float32]]):
    """A NumPy array with those methods of a tensor that scripts call on bert-score's results."""

    def numpy(self) -> NDArray[np.float32]:
        return np.asarray(self)

    def cpu(self) -> Self:
        return self

    def detach(self) -> Self:
        return self

    def to(self, *_: object, **__: object) -> Self:
        return self

    def mean(self, axis: Any = None, *given: Any, dim: Any = None, **named: Any) -> Any:
        return as_tensor(self.numpy().mean(axis if dim is None else dim, *given, **named))

    def std(self, axis: Any = None, *given: Any, dim: Any = None, **named: Any) -> Any:
        """Of a sample, as in PyTorch. `np.std` passes its own ddof."""
        named.setdefault("ddof", 1)
        return as_tensor(self.numpy().std(axis if dim is None else dim, *given, **named))

    def var(self, axis: Any = None, *given: Any, dim: Any = None, **named: Any) -> Any:
        """Of a sample, as `std` is."""
        named.setdefault("ddof", 1)
        return as_tensor(self.numpy().var(axis if dim is None else dim, *given, **named))

    def __getitem__(self, key: Any) -> Any:
        return as_tensor(self.numpy()[key])

    def __round__(self, digits: int | None = None) -> float:
        return round(float(self), digits)


def as_tensor(values: ArrayLike) -> Tensor:
    return np.asarray(values).view(Tensor)
