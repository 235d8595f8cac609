"""One head's attention within one text, in fp32. Each lane follows a query."""

from dataclasses import dataclass

from embedscore.kernels.codegen.vector_ir import FLOAT, FLOATS, LANES, Code, Memory, Value, Variable
from embedscore.kernels.int8.functions import exp2, transposed
from embedscore.kernels.int8.layout import LINE, Shape


@dataclass(frozen=True)
class HeadWriter:
    """Queries and the scores for distances come scaled, so that softmax takes powers of 2."""

    code: Code
    shape: Shape
    held: int  # how many vectors of sums the registers have room for
    rows: Memory  # each token's query, key and value
    length: Value
    by_distance: Memory
    scores: Memory  # room for a vector a key

    def attend(self, out: Memory) -> None:
        """It also overwrites a few rows after the text's, so take texts in order."""
        for first in self.code.range(self.length, LANES):
            self._score(first)
            self._softmax(first)
            self._mix(out + first * self.shape.stride, (self.length - first).at_most(LANES))

    def _score(self, first: Value) -> None:
        code, size, stride = self.code, self.shape.head_size, self.shape.head_stride
        queries = code.stack(FLOAT, size * LANES)
        for channel in code.range(size, LANES):
            corner = self.rows + first * stride + channel
            turned = transposed([corner.vector(row * stride) for row in range(LANES)])
            for index, lanes in enumerate(turned):
                queries.put((channel + index) * LANES, lanes)
        together = min(self.held, 8)
        for key in code.range(self.length, together):
            keys = self.rows + key * stride + size
            sums = self._zeros(together)
            for channel in code.range(size):
                lanes = queries.vector(channel * LANES)
                for index, total in enumerate(sums):
                    number = (keys + channel).item(index * stride)
                    total.value = lanes.fma(number.repeated(), total.value)
            for index, total in enumerate(sums):
                self.scores.put((key + index) * LANES, total.value)

    def _softmax(self, first: Value) -> None:
        code, reach = self.code, self.shape.reach
        highest = Variable(code.constant(FLOATS, -3e38))
        for key in code.range(self.length):
            score = self.scores.vector(key * LANES)
            if reach:
                distance = (first - key).at_least(-reach - LINE).at_most(reach)
                score += self.by_distance.vector(distance + reach + LINE)
                self.scores.put(key * LANES, score)
            highest.value = highest.value.at_least(score)
        [total] = self._zeros(1)
        for key in code.range(self.length):
            share = exp2(self.scores.vector(key * LANES) - highest.value)
            self.scores.put(key * LANES, share)
            total.value += share
        self.scores.put(self.length * LANES, total.value.like(1.0) / total.value)

    def _mix(self, out: Memory, queries: Value) -> None:
        """The shares are divided by their sum here, where there are fewer to divide."""
        code, size, stride = self.code, self.shape.head_size, self.shape.head_stride
        parts = range(0, 2 * LANES, LANES)
        together = self.held // len(parts)
        for query in code.range(queries, together):
            shares = self.scores + query
            for channel in code.range(size, 2 * LANES):
                sums = [self._zeros(len(parts)) for _ in range(together)]
                for key in code.range(self.length):
                    value = self.rows + key * stride + 2 * size + channel
                    for index, totals in enumerate(sums):
                        share = (shares + key * LANES).item(index).repeated()
                        for part, total in zip(parts, totals, strict=True):
                            total.value = share.fma(value.vector(part), total.value)
                for index, totals in enumerate(sums):
                    factor = (shares + self.length * LANES).item(index).repeated()
                    row = out + (query + index) * self.shape.stride + channel
                    for part, total in zip(parts, totals, strict=True):
                        row.put(part, total.value * factor)

    def _zeros(self, count: int) -> list[Variable]:
        return [Variable(self.code.constant(FLOATS, 0.0)) for _ in range(count)]
