"""Checked input, kept on disk so that it can be read again."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO

import xxhash

from embedscore.files.reading.records import Record
from embedscore.files.streams import scratch_file, writing_scratch
from embedscore.text.rows import Row

# Texts are deduplicated within a block, so blocks are as large as is cheap to hold. A progress
# file depends on these sizes, and on the lines' digest: neither may change.
_BLOCK_ROWS = 4096
_BLOCK_BYTES = 16 << 20
_encode = json.JSONEncoder(ensure_ascii=False).encode


class Spool:
    """Every record of the input."""

    def __init__(self, stream: IO[bytes], records: Iterable[Record]) -> None:
        self._stream = stream
        self.count = 0
        self.others: dict[str, None] = {}  # the names of the other columns, in order
        state = xxhash.xxh3_128()
        with writing_scratch():
            for record in records:
                line = _as_line(record)
                stream.write(line)
                state.update(line)
                if not record.others.keys() <= self.others.keys():
                    self.others.update(dict.fromkeys(record.others))
                self.count += 1
            stream.flush()
        self.digest = state.hexdigest()

    def blocks(self) -> Iterator[list[Record]]:
        position = 0
        while True:
            self._stream.seek(position)  # another iterator may have moved it
            lines = []
            size = 0
            for line in self._stream:
                lines.append(line)
                size += len(line)
                if len(lines) >= _BLOCK_ROWS or size >= _BLOCK_BYTES:
                    break
            if not lines:
                return
            position += size
            yield _from_lines(lines)

    def references(self) -> Iterator[str]:
        return (text for block in self.blocks() for each in block for text in each.row.references)


def _as_line(record: Record) -> bytes:
    row = record.row
    values = [record.line, row.candidate, row.references, record.others, record.unit]
    if row.question or row.sources:
        values += [row.question, row.sources, row.indent]
    return _encode(values).encode(errors="surrogatepass") + b"\n"


def _from_lines(lines: list[bytes]) -> list[Record]:
    rows = json.loads(b"[%b]" % b",".join(lines))
    return [
        Record(number, Row(candidate, references, *more), others, unit)
        for number, candidate, references, others, unit, *more in rows
    ]


@contextmanager
def spooled(records: Iterable[Record]) -> Iterator[Spool]:
    """Read the input to its end, so that a fault anywhere in it shows before a model loads.

    IDF needs a pass of its own, and a pipe can be read only once.
    """
    with scratch_file(_BLOCK_BYTES // 4) as stream:
        yield Spool(stream, records)
