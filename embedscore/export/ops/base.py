"""The Ops seam: the steps that an architecture is written in."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

from numpy.typing import NDArray

from embedscore.export.builder import Builder

Array = NDArray[Any]


class Rows(NamedTuple):
    """A vector for each token. It stands for `tensor + offset`.

    Adding a constant costs a pass over the rows, so it waits: often it cancels, or a later step
    can take it in.
    """

    tensor: str
    offset: Array | float = 0.0
    name: str = ""  # of the step that made them; the same for every target
    is_activated: bool = False


class Linear(NamedTuple):
    name: str
    matrix: Array  # (inputs, outputs)
    bias: Array


class Norm(NamedTuple):
    name: str
    scale: Array
    bias: Array
    epsilon: float


class Embeddings(NamedTuple):
    """Tables whose rows are summed."""

    words: Array
    positions: Array
    token_types: Array | None = None  # if set, the graph takes the input `token_types`
    padding_id: int | None = None  # if set, positions start above it and skip this token


class Ops(ABC):
    """Adds one target's nodes to a graph."""

    target: ClassVar[str]

    def __init__(self, graph: Builder, dtype: str, width: int, heads: int) -> None:
        self.graph = graph
        self.dtype = dtype
        self.width = width
        self.heads = heads

    @abstractmethod
    def embed(self, tables: Embeddings, norm: Norm) -> Rows:
        """This comes first."""

    @abstractmethod
    def bias_attention(self, by_distance: Array) -> None:
        """Add to the scores of all later attention.

        The table is (heads, 2 * reach + 1), for a query minus a key position from -reach to reach.
        Longer distances get the values at its ends.
        """

    @abstractmethod
    def linears(self, rows: Rows, *linears: Linear) -> list[Rows]:
        """Several products of the same rows."""

    def linear(self, rows: Rows, linear: Linear) -> Rows:
        [result] = self.linears(rows, linear)
        return result

    @abstractmethod
    def attention(self, query: Rows, key: Rows, value: Rows, *, key_bias_cancels: bool) -> Rows:
        """With `key_bias_cancels`, a target may leave out any constant added to the keys."""

    @abstractmethod
    def add_and_norm(self, rows: Rows, residual: Rows, norm: Norm) -> Rows: ...

    @abstractmethod
    def settled(self, rows: Rows) -> str:
        """A tensor that holds the rows, offset and all."""

    @abstractmethod
    def output(self, rows: Rows) -> str:
        """An fp32 matrix with a row for each real token."""

    def activate(self, rows: Rows, activation: str) -> Rows:
        """`activation` is "gelu", "gelu_tanh", "relu" or "silu"."""
        g = self.graph
        tensor = self.settled(rows)
        if activation == "silu":
            tensor = g.op("Mul", tensor, g.op("Sigmoid", tensor))
        elif activation == "relu":
            tensor = g.op("Relu", tensor)
        else:
            tensor = g.op(
                "Gelu", tensor, approximate="tanh" if activation == "gelu_tanh" else "none"
            )
        return Rows(tensor, is_activated=True)
