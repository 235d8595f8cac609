"""Where the kernel finds things. Every product is cut into squares of the model's width."""

from enum import IntEnum
from typing import Generic, NamedTuple, TypeVar

Argument = TypeVar("Argument")

PANEL = 32  # outputs whose weights lie together, four inputs at a time
BLOCK = 32  # tokens whose quantised values lie together,
DEPTH = 64  # so many inputs at a time
LINE = 16  # floats in a cache line
ZERO_POINT = 128  # the byte that stands for 0


class Tail(IntEnum):
    """After a panel's weights come these, 4 bytes for each output."""

    SUM = 0  # of the products if every input were 0, as an integer
    SCALE = 1
    BIAS = 2


class Channel(IntEnum):
    """A layer has these pairs of vectors, with a number for each channel."""

    INPUT = 0  # a shift and a factor, before rows are quantised
    CONTEXT = 1
    MIXED = 2
    MIX_NORM = 3  # a scale and a bias
    DOWN_NORM = 4


class Arguments(NamedTuple, Generic[Argument]):
    """Of the layers' kernel. Arrays are contiguous, and start on a cache line if it writes them."""

    layers: Argument
    panels: Argument  # (layers, Shape.panels, Shape.panel_bytes)
    channels: Argument  # (layers, Channel, 2, width)
    by_distance: Argument  # (heads, Shape.distances)
    texts: Argument
    offsets: Argument  # (texts + 1)
    tokens: Argument
    rows: Argument  # padded(tokens)
    hidden: Argument  # (rows, Shape.stride)
    inner: Argument  # the same
    values: Argument  # (1 + groups, rows, width)
    scales: Argument  # (1 + groups, rows)
    own: Argument  # (rows, Shape.head_stride + LINE), which no other thread uses
    counters: Argument  # this and the rest are as `Tasks` says
    running: Argument
    most_running: Argument


class Instructions(IntEnum):
    AVX2 = 0
    AVX512 = 1
    VNNI = 2
    AMX = 3


class Shape(NamedTuple):
    width: int
    heads: int
    groups: int  # how many times as wide the feed-forward layer is inside
    epsilon: float
    reach: int  # the longest distance with a score of its own in attention, or 0 if none has

    @property
    def is_supported(self) -> bool:
        return self.width % DEPTH == 0 and self.width % (self.heads * PANEL) == 0

    @property
    def head_size(self) -> int:
        return self.width // self.heads

    @property
    def stride(self) -> int:
        """Of rows of floats. Without the extra line they would compete for a few cache sets."""
        return self.width + LINE

    @property
    def head_stride(self) -> int:
        """Of one head's query, key and value."""
        return 3 * self.head_size + LINE

    @property
    def square(self) -> int:
        """In panels."""
        return self.width // PANEL

    @property
    def panels(self) -> int:
        """Of a layer, in order of use: each head's three, mix, up, and down group by group."""
        return (4 + 2 * self.groups) * self.square

    @property
    def panel_bytes(self) -> int:
        return PANEL * (self.width + 4 * len(Tail))

    @property
    def distances(self) -> int:
        """In a head's table, whose ends are repeated so that a vector can start anywhere."""
        return 2 * (self.reach + LINE) + 1


def padded(tokens: int) -> int:
    """Rows to allocate. Attention reads and writes a little past the last token."""
    return (tokens + LINE + BLOCK - 1) // BLOCK * BLOCK
