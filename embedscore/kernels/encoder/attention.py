"""One head's attention within one text, in fp32. Each lane follows a query."""

from dataclasses import dataclass

from embedscore.kernels.codegen.vector_ir import FLOAT, FLOATS, LANES, Code, Memory, Value, Variable
from embedscore.kernels.encoder.functions import exp2, transposed
from embedscore.kernels.encoder.layout import LINE, Shape


@dataclass(frozen=True)
class HeadWriter:
    """Queries and the scores for distances come scaled, so that softmax takes powers of 2."""

    code: Code
    shape: Shape
    accumulators: int  # how many vectors of sums the registers have room for
    rows: Memory  # each token's query, key and value
    length: Value
    by_distance: Memory
    scores: Memory  # room for a vector a key

    def attend(self, out: Memory, queries: Value) -> None:
        """It also overwrites a few rows after the text's, so take texts in order."""
        count = self.length.at_most(queries)
        for first in self.code.range(count, LANES):
            self._score(first)
            self._softmax(first)
            self._weigh_values(out + first * self.shape.stride, (count - first).at_most(LANES))

    def _score(self, first: Value) -> None:
        code, size, stride = self.code, self.shape.head_size, self.shape.head_stride
        queries = code.stack(FLOAT, size * LANES)
        for channel in code.range(size, LANES):
            corner = self.rows + first * stride + channel
            turned = transposed([corner.vector(row * stride) for row in range(LANES)])
            for index, lanes in enumerate(turned):
                queries.put((channel + index) * LANES, lanes)
        together = min(self.accumulators, 8)
        for key in code.range(self.length, together):
            keys = self.rows + key * stride + size
            sums = self._zeros(together)
            tables = [self._at_distance(first - key - index) for index in range(together)]
            for channel in code.range(size):
                lanes = queries.vector(channel * LANES)
                for index, total in enumerate(sums):
                    number = (keys + channel).item(index * stride).repeated()
                    if self.shape.is_disentangled:
                        table = tables[index] + channel * self.shape.distances
                        total.value = self._disentangled(lanes, number, table, total.value)
                    else:
                        total.value = lanes.fma(number, total.value)
            for index, total in enumerate(sums):
                self.scores.put((key + index) * LANES, total.value)

    def _disentangled(self, queries: Value, key: Value, table: Memory, total: Value) -> Value:
        """One channel's share: each query meets its distance's key, and the key its query."""
        of_keys, of_queries = (
            table.vector(),
            table.vector(self.shape.head_size * self.shape.distances),
        )
        return (queries + of_queries).fma(key, queries.fma(of_keys, total))

    def _at_distance(self, distance: Value) -> Memory:
        """The first lane's place in a table. The other lanes' distances follow it."""
        reach = self.shape.reach
        return self.by_distance + distance.at_least(-reach - LINE).at_most(reach) + (reach + LINE)

    def _softmax(self, first: Value) -> None:
        code = self.code
        highest = Variable(code.constant(FLOATS, -3e38))
        for key in code.range(self.length):
            score = self.scores.vector(key * LANES)
            if self.shape.reach and not self.shape.is_disentangled:
                score += self._at_distance(first - key).vector()
                self.scores.put(key * LANES, score)
            highest.value = highest.value.at_least(score)
        [total] = self._zeros(1)
        for key in code.range(self.length):
            share = exp2(self.scores.vector(key * LANES) - highest.value)
            self.scores.put(key * LANES, share)
            total.value += share
        self.scores.put(self.length * LANES, total.value.like(1.0) / total.value)

    def _weigh_values(self, out: Memory, queries: Value) -> None:
        """The shares are divided by their sum here, where there are fewer to divide."""
        code, size, stride = self.code, self.shape.head_size, self.shape.head_stride
        parts = range(0, 2 * LANES, LANES)
        together = self.accumulators // len(parts)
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
