"""Where the kernel finds things. Every product is cut into blocks as wide as the model."""

from enum import IntEnum
from typing import Generic, NamedTuple, TypeVar

Argument = TypeVar("Argument")

PANEL = 32  # outputs whose weights lie together, four bytes of each at a time
BLOCK = 32  # tokens whose quantised values lie together,
DEPTH = 64  # so many inputs at a time
LINE = 16  # floats in a cache line
ZERO_POINT = 128  # the byte that stands for 0


class Tail(IntEnum):
    """After an int8 panel's weights come these, 4 bytes for each output.

    An int16 panel has a scale for each span, and then the bias.
    """

    SUM = 0  # of the products if every input were 0, as an integer
    SCALE = 1
    BIAS = 2


class Channel(IntEnum):
    """A layer has these pairs of vectors, with a number for each channel."""

    INPUT = 0  # a shift and a factor, before rows are quantised
    CONTEXT = 1
    ATTENDED = 2
    ATTENTION_NORM = 3  # a scale and a bias
    DOWN_NORM = 4


class Arguments(NamedTuple, Generic[Argument]):
    """Of the layers' kernel. Arrays are contiguous, and start on a cache line if it writes them."""

    first_sublayer: Argument  # a layer has two: attention, and all that takes one row at a time
    sublayers: Argument
    panels: Argument  # (layers, Shape.panels, Shape.panel_bytes)
    channels: Argument  # (layers, Channel, 2, width)
    by_distance: Argument  # (heads, distances); disentangled, (layers, heads, 2, size, distances)
    texts: Argument
    offsets: Argument  # (texts + 1)
    queries: Argument  # how many of each text's tokens attend
    tokens: Argument
    rows: Argument  # padded(tokens)
    hidden: Argument  # (rows, Shape.stride)
    inner: Argument  # the same
    values: Argument  # (1 + groups, rows, width), quantised
    scales: Argument  # (1 + groups, rows, Shape.spans)
    scratch: Argument  # (rows, Shape.head_stride + LINE), which no other thread uses
    counters: Argument  # this and the rest are as `Tasks` says
    running: Argument
    most_running: Argument


class Instructions(IntEnum):
    AVX2 = 0
    AVX_VNNI = 1
    AVX512 = 2
    VNNI = 3
    AMX = 4

    @property
    def lanes(self) -> int:
        """Of 32 bits, in a register."""
        return 8 if self < Instructions.AVX512 else 16

    @property
    def has_vnni(self) -> bool:
        return self not in (Instructions.AVX2, Instructions.AVX512)

    @property
    def title(self) -> str:
        return ("AVX2", "AVX-VNNI", "AVX-512", "AVX-512 VNNI", "AMX")[self]


class Shape(NamedTuple):
    width: int
    heads: int
    groups: int  # how many times as wide the feed-forward layer is inside
    epsilon: float
    reach: int  # the longest distance with a score of its own in attention, or 0 if none has
    is_disentangled: bool  # as in DeBERTa, where a distance has a key and a query
    bits: int
    span: int  # how many inputs share a scale; in int8, all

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
    def panels_per_width(self) -> int:
        """Of a matrix with as many inputs and outputs as the model is wide."""
        return self.width // PANEL

    @property
    def panels(self) -> int:
        """Of a layer, in order of use: each head's three, the projection, up, and down."""
        return (4 + 2 * self.groups) * self.panels_per_width

    @property
    def panel_bytes(self) -> int:
        tail = len(Tail) if self.bits == 8 else self.spans + 1
        return PANEL * (self.row_bytes + 4 * tail)

    @property
    def row_bytes(self) -> int:
        return self.width * self.bits // 8

    @property
    def spans(self) -> int:
        return self.width // self.span

    @property
    def distances(self) -> int:
        """In a head's table, whose ends are repeated so that a vector can start anywhere."""
        return 2 * (self.reach + LINE) + 1


def padded(tokens: int) -> int:
    """Rows to allocate. Attention reads and writes a little past the last token."""
    return (tokens + LINE + BLOCK - 1) // BLOCK * BLOCK
