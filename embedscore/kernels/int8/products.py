"""Quantised rows times a panel of weights. Every instruction set gives the same integers."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

from llvmlite import ir

from embedscore.kernels.codegen.vector_ir import (
    BYTE,
    FLOAT,
    FLOATS,
    INT,
    INTS,
    LANES,
    SHORT,
    VOID,
    Code,
    Memory,
    Value,
    Variable,
)
from embedscore.kernels.int8.layout import BLOCK, DEPTH, PANEL, Instructions, Shape, Tail
from embedscore.kernels.int8.rows import Quantised

# From a token's two vectors of results, and their place, to what is stored there.
Finish = Callable[[list[Value], Memory], list[Value]]

_CACHE_LINE = 64
_HALVES = range(0, PANEL, LANES)
_TILE_ROWS = 16
# Tokens that meet a weight while it is in a register.
_HEIGHTS = {
    Instructions.AVX2: 2,
    Instructions.AVX512: 8,
    Instructions.VNNI: 8,
    Instructions.AMX: BLOCK,
}


@dataclass(frozen=True)
class Products:
    code: Code
    shape: Shape
    instructions: Instructions
    tokens: Value

    def begin(self) -> None:
        if self.instructions is Instructions.AMX:
            # Palette 1, and eight tiles of 16 rows of 64 bytes.
            settings = [1, *[0] * 15, *[64, 0] * 8, *[0] * 16, *[_TILE_ROWS] * 8, *[0] * 8]
            room = self.code.stack(BYTE, len(settings))
            room.put(0, self.code.constant(ir.VectorType(BYTE, len(settings)), settings))
            self._tiles("ldtilecfg", room.pointer)

    def end(self) -> None:
        if self.instructions is Instructions.AMX:
            self._tiles("tilerelease")

    def multiply(
        self, rows: Quantised, panel: Memory, finish: Finish, out: Memory, stride: int
    ) -> None:
        code, width = self.code, self.shape.width
        sums = code.stack(INT, BLOCK * PANEL)
        fetch = self._fetching(panel + self.shape.panel_bytes)
        for first in code.range(self.tokens, BLOCK):
            values = rows.values + first * width
            count = (self.tokens - first).at_most(BLOCK)
            if self.instructions is Instructions.AMX:
                self._in_tiles(values, panel, fetch, sums)
            else:
                self._in_registers(values, count, panel, fetch, sums)
            tail = (panel + width * PANEL).of(FLOAT)
            tails = [[tail.vector(part * PANEL + half) for part in Tail] for half in _HALVES]
            for row in code.range(count):
                row_scale = rows.scales.item(first + row).repeated()
                results = []
                for half, (zero_point_sums, scale, bias) in zip(_HALVES, tails, strict=True):
                    whole = sums.vector(row * PANEL + half) - zero_point_sums.bits_as(INTS)
                    results.append(code.emit("sitofp", whole, FLOATS).fma(row_scale * scale, bias))
                target = out + (first + row) * stride
                for half, result in zip(_HALVES, finish(results, target), strict=True):
                    target.put(half, result)
                    (target + PANEL + half).prefetch()  # for the next panel

    def _fetching(self, panel: Memory) -> Callable[[], None]:
        """Call the result for each DEPTH inputs, and this panel is in the cache by the end."""
        code = self.code
        height = _HEIGHTS[self.instructions]
        passes = (self.tokens + height - 1) // height
        lines = (passes + (DEPTH * PANEL // _CACHE_LINE - 1)) // passes
        coming = Variable(panel.pointer)

        def fetch() -> None:
            for _ in code.range(lines):
                Memory(coming.value).prefetch()
                coming.value = (Memory(coming.value) + _CACHE_LINE).pointer

        return fetch

    def _in_tiles(
        self, values: Memory, panel: Memory, fetch: Callable[[], None], sums: Memory
    ) -> None:
        """Tiles 0 to 3 hold sums, 4 and 5 activations, and 6 and 7 weights."""
        index = self.code.index
        for tile in range(4):
            self._tiles("tilezero", tile)
        for first in self.code.range(self.shape.width, DEPTH):
            for side in (0, 1):
                block = values + first * BLOCK + side * _TILE_ROWS * DEPTH
                self._tiles("tileloaddt164", 4 + side, block.pointer, index(DEPTH))
                weights = panel + first * PANEL + side * 4 * LANES
                self._tiles("tileloadd64", 6 + side, weights.pointer, index(4 * PANEL))
            for row, column in product((0, 1), repeat=2):
                self._tiles("tdpbusd", 2 * row + column, 4 + row, 6 + column)
            fetch()
        for row, column in product((0, 1), repeat=2):
            corner = (sums + row * _TILE_ROWS * PANEL + column * LANES).of(BYTE)
            self._tiles("tilestored64", 2 * row + column, corner.pointer, index(4 * PANEL))

    def _tiles(self, instruction: str, *operands: Value | int) -> None:
        """An integer names a tile."""
        values = [o if isinstance(o, Value) else self.code.constant(BYTE, o) for o in operands]
        self.code.call(f"x86.{instruction}", VOID, *values)

    def _in_registers(
        self, values: Memory, count: Value, panel: Memory, fetch: Callable[[], None], sums: Memory
    ) -> None:
        code = self.code
        height = _HEIGHTS[self.instructions]
        lanes = 8 if self.instructions is Instructions.AVX2 else LANES
        places = list(product(range(height), range(0, PANEL, lanes)))
        for top in code.range(count, height):
            totals = [Variable(code.constant(ir.VectorType(INT, lanes), 0)) for _ in places]
            for first in code.range(self.shape.width, DEPTH):
                fetch()
                block = values + first * BLOCK + top * DEPTH
                for four in range(0, DEPTH, 4):
                    weights = (panel + (first + four) * PANEL).of(INT)
                    for (row, column), total in zip(places, totals, strict=True):
                        inputs = (block + row * DEPTH + four).of(INT).item().repeated(lanes)
                        total.value = self._dot(total.value, inputs, weights.vector(column, lanes))
            for (row, column), total in zip(places, totals, strict=True):
                sums.put((top + row) * PANEL + column, total.value)

    def _dot(self, total: Value, inputs: Value, weights: Value) -> Value:
        """Each lane adds four products of bytes. Export keeps two of them within 16 bits."""
        code, lanes = self.code, total.type.count
        if self.instructions is Instructions.VNNI:
            return code.call("x86.avx512.vpdpbusd.512", total.type, total, inputs, weights)
        of_bytes, of_shorts = ("x86.avx512.pmaddubs.w.512", "x86.avx512.pmaddw.d.512")
        if self.instructions is Instructions.AVX2:
            of_bytes, of_shorts = ("x86.avx2.pmadd.ub.sw", "x86.avx2.pmadd.wd")
        factors = (each.bits_as(ir.VectorType(BYTE, 4 * lanes)) for each in (inputs, weights))
        pairs = code.call(of_bytes, ir.VectorType(SHORT, 2 * lanes), *factors)
        return total + code.call(of_shorts, total.type, pairs, pairs.like(1))
