"""Shares a batch among any number of threads, which may come late and leave early."""

from collections.abc import Iterator

from llvmlite import ir

from embedscore.kernels.codegen.vector_ir import INDEX, INT, Code, Memory, Value, Variable
from embedscore.kernels.encoder.layout import LINE, Arguments
from embedscore.kernels.encoder.targets.base import Target

_NEVER = 1 << 62
_SPINS = 256  # before a waiting thread offers its core, which the awaited one may need


class Tasks:
    """Every thread walks all the stages, and does the tasks whose tickets it draws.

    `counters` has the tickets drawn and, a line later, the tasks done. A thread draws no more
    once the number at `running` passes its `most_running`. `offer_core` is the address of the
    system's function that lets another thread run.
    """

    def __init__(self, code: Code, target: Target, given: Arguments[Value]) -> None:
        self._code = code
        self._target = target
        self._drawn = code.memory(given.counters, INDEX)
        self._done = self._drawn + LINE // 2
        self._running = code.memory(given.running, INDEX)
        self._most_running = given.most_running
        self._offer_core = code.memory(given.offer_core, ir.FunctionType(INT, [])).pointer
        self._first = Variable(code.index(0))
        self._ticket = Variable(code.index(0))
        self._draw()

    def stage(self, count: Value | int) -> Iterator[Value]:
        """None of its tasks starts until all those of earlier stages are done."""
        code = self._code
        first = self._first.value
        for _ in code.as_long_as(lambda: self._ticket.value < first + count):
            self._wait_for(first)
            yield self._ticket.value - first
            code.emit("atomic_rmw", "add", self._done.pointer, code.index(1), "release")
            self._draw()
        self._first.value = first + count

    def _draw(self) -> None:
        code = self._code
        self._ticket.value = code.constant(INDEX, _NEVER)
        with code.when(self._read(self._running) - 1 < self._most_running):
            add = "add", self._drawn.pointer, code.index(1), "monotonic"
            self._ticket.value = code.emit("atomic_rmw", *add)

    def _wait_for(self, count: Value) -> None:
        code = self._code
        spins = Variable(code.index(0))
        for _ in code.as_long_as(lambda: self._read(self._done) < count):
            self._target.pause(code)
            spins.value += 1
            with code.when(code.index(_SPINS) < spins.value):
                code.emit("call", self._offer_core, [])

    def _read(self, counter: Memory) -> Value:
        return self._code.emit("load_atomic", counter.pointer, "acquire", 8)
