"""Products of bytes, with a scale for each row and each output. See docs/dtypes.md."""

from collections.abc import Callable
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
    Memory,
    Value,
    Variable,
)
from embedscore.kernels.encoder.functions import ROUNDING, magnitude, rotated
from embedscore.kernels.encoder.layout import BLOCK, DEPTH, PANEL, ZERO_POINT, Instructions, Tail
from embedscore.kernels.encoder.products import VECTOR_OFFSETS, Finish, Products, Quantised

_PARTS = range(0, DEPTH, LANES)
_TILE_ROWS = 16


class Int8Products(Products):
    def quantise(self, row: Memory, channels: Memory, out: Quantised, token: Value) -> None:
        """Shift, balance and rotate first."""
        width = self.shape.width
        turned = self.code.stack(FLOAT, width)
        for at in self.code.range(width, LANES):
            balanced = (row.vector(at) + channels.vector(at)) * channels.vector(at + width)
            turned.put(at, rotated(balanced))
        self._quantise_rotated(turned, LANES, out, token)

    def prepared(self, activated: list[Value]) -> list[Value]:
        """A panel is also one block of the rotation."""
        first, second = map(rotated, activated)
        return [first + second, first - second]

    def quantise_inner(self, row: Memory, out: Quantised, token: Value) -> None:
        self._quantise_rotated(row, PANEL, out, token)

    def _quantise_rotated(self, row: Memory, block: int, out: Quantised, token: Value) -> None:
        """The rotation of each `block` channels has left them sqrt(block) times too large."""
        code, width = self.code, self.shape.width
        largest = Variable(code.constant(FLOATS, 1e-20).bits_as(INTS))
        for first in code.range(width, DEPTH):
            for part in _PARTS:
                largest.value = largest.value.at_least(magnitude(row.vector(first + part)))
        scale = largest.value.across(Value.at_least).bits_as(FLOATS) / 127.0
        out.scales.put(token, (scale * block**-0.5).shuffled([0]))
        factor = scale.like(1.0) / scale
        values = out.values + token // BLOCK * (BLOCK * width) + token % BLOCK * DEPTH
        for first in code.range(width, DEPTH):
            for part in _PARTS:
                rounded = row.vector(first + part).fma(factor, ROUNDING + ZERO_POINT).bits_as(INTS)
                narrow = code.emit("trunc", rounded, ir.VectorType(BYTE, LANES))
                values.put(first * BLOCK + part, narrow)

    @property
    def _height(self) -> int:
        return BLOCK if self.instructions is Instructions.AMX else super()._height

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
        passes = (self.tokens + self._height - 1) // self._height
        fetch = self._fetching(panel + self.shape.panel_bytes, passes)
        for first in code.range(self.tokens, BLOCK):
            values = rows.values + first * width
            count = (self.tokens - first).at_most(BLOCK)
            if self.instructions is Instructions.AMX:
                self._in_tiles(values, panel, fetch, sums)
            else:
                self._in_registers(values, count, panel, fetch, sums)
            tail = (panel + width * PANEL).of(FLOAT)
            tails = [
                [tail.vector(part * PANEL + offset) for part in Tail] for offset in VECTOR_OFFSETS
            ]
            for row in code.range(count):
                row_scale = rows.scales.item(first + row).repeated()
                results = []
                for offset, (zero_point_sums, scale, bias) in zip(
                    VECTOR_OFFSETS, tails, strict=True
                ):
                    whole = sums.vector(row * PANEL + offset) - zero_point_sums.bits_as(INTS)
                    results.append(code.emit("sitofp", whole, FLOATS).fma(row_scale * scale, bias))
                self._store(results, finish, out + (first + row) * stride)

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
        code, height, lanes = self.code, self._height, self.instructions.lanes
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
        if self.instructions.has_vnni:
            return code.call(
                f"x86.avx512.vpdpbusd.{32 * lanes}", total.type, total, inputs, weights
            )
        of_bytes, of_shorts = ("x86.avx512.pmaddubs.w.512", "x86.avx512.pmaddw.d.512")
        if self.instructions is Instructions.AVX2:
            of_bytes, of_shorts = ("x86.avx2.pmadd.ub.sw", "x86.avx2.pmadd.wd")
        factors = (each.bits_as(ir.VectorType(BYTE, 4 * lanes)) for each in (inputs, weights))
        pairs = code.call(of_bytes, ir.VectorType(SHORT, 2 * lanes), *factors)
        return total + code.call(of_shorts, total.type, pairs, pairs.like(1))
