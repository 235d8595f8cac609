"""ARM64, with the dot product or with i8mm. `benchmarks.arm` counts these loops' cycles."""

from itertools import product

from llvmlite import ir

from embedscore.kernels.codegen.vector_ir import BYTE, INT, VOID, Code, Memory, Value, Variable
from embedscore.kernels.encoder.layout import BLOCK, DEPTH, PANEL
from embedscore.kernels.encoder.targets.base import BlockProduct, Target

_BYTES, _INTS = (ir.VectorType(kind, 128 // kind.width) for kind in (BYTE, INT))
_YIELD = 1  # of the hints
_TILE = 8  # tokens, and outputs, whose sums i8mm holds in 16 registers


class ArmDot(Target):
    title = "ARM's dot product"
    machine = "aarch64"
    needs = frozenset({"dotprod"})
    lanes = 4
    height = 2
    accumulators = 4
    zero_point = 0
    adds_shorts = has_int16 = False  # its instructions for that are no faster than those for fp32

    def pause(self, code: Code) -> None:
        code.call("aarch64.hint", VOID, code.constant(INT, _YIELD))

    def repeat_input(self, row: Memory, index: int) -> Value:
        """One load serves four, since a product can take its factor from any lane."""
        return row.vector(index // 4 * 4, 4).shuffled([index % 4] * 4)

    def add_bytes(self, total: Value, inputs: Value, weights: Value) -> Value:
        factors = weights.bits_as(_BYTES), inputs.bits_as(_BYTES)
        return total.code.call("aarch64.neon.sdot.v4i32.v16i8", _INTS, total, *factors)


class ArmMatrix(ArmDot):
    """One instruction multiplies eight inputs of two tokens by those of two outputs."""

    title = "ARM's i8mm"
    needs = ArmDot.needs | {"i8mm"}
    neighbours = 8

    def put_bytes(self, part: Memory, token: Value, first: int, values: Value) -> None:
        pair = part + token // 2 * (2 * DEPTH) + token % 2 * 8
        for at in range(0, values.type.count, 8):
            pair.put(2 * (first + at), values.shuffled(range(at, at + 8)))

    def passes(self, tokens: Value) -> Value:
        return (tokens + _TILE - 1) // _TILE * (PANEL // _TILE)

    def multiply_bytes(self, work: BlockProduct) -> None:
        for top in work.code.range(work.tokens, _TILE):
            for left in work.code.range(PANEL, _TILE):
                self._multiply_tile(work, top, left)

    def _multiply_tile(self, work: BlockProduct, top: Value, left: Value) -> None:
        code, twos = work.code, range(0, _TILE, 2)
        totals = {place: Variable(code.constant(_INTS, 0)) for place in product(twos, twos)}
        for first in code.range(work.inputs, DEPTH):
            work.fetch()
            block = work.values + first * BLOCK + top * DEPTH
            weights = work.panel + first * PANEL + left * 8
            for eight in range(0, DEPTH, 8):
                for (row, column), total in totals.items():
                    inputs = block.vector(row * DEPTH + 2 * eight)
                    own = weights.vector(eight * PANEL + column * 8)
                    total.value = code.call(
                        "aarch64.neon.smmla.v4i32.v16i8", _INTS, total.value, inputs, own
                    )
        for row, column, side in product(twos, range(0, _TILE, 4), (0, 1)):
            lanes = (2 * side + lane for lane in (0, 1, 4, 5))
            sums = totals[row, column].value.shuffled(lanes, totals[row, column + 2].value)
            work.sums.put((top + row + side) * PANEL + left + column, sums)
