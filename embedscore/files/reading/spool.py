"""Checked input, kept on disk so that it can be read again."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from json.encoder import encode_basestring as _quoted
from typing import IO

import xxhash

from embedscore.files.reading.records import Record
from embedscore.files.streams import scratch_file, writing_scratch
from embedscore.text.rows import Row

# Texts are deduplicated within a block, so blocks are as large as is cheap to hold. A progress
# file depends on these sizes, and on the lines' digest: neither may change.
_BLOCK_ROWS = 4096
_BLOCK_BYTES = 16 << 20
_ROWS_AT_ONCE = 32  # a row may be megabytes long
_encode = json.JSONEncoder(ensure_ascii=False).encode


class Spool:
    """Every record of the input."""

    def __init__(self, stream: IO[bytes], records: Iterable[Record]) -> None:
        self._stream = stream
        self.count = 0
        self.others: dict[str, None] = {}  # the names of the other columns, in order
        state = xxhash.xxh3_128()
        with writing_scratch():
            waiting = iter(records)
            while some := list(islice(waiting, _ROWS_AT_ONCE)):
                lines = "".join(map(_as_line, some)).encode(errors="surrogatepass")
                stream.write(lines)
                state.update(lines)
                self.others.update(dict.fromkeys(name for each in some for name in each.others))
                self.count += len(some)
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


def _as_line(record: Record) -> str:
    """A JSON array. Its texts are encoded one by one, as an encoder takes long to start."""
    row = record.row
    references = ", ".join(map(_quoted, row.references))
    others = _encode(record.others) if record.others else "{}"
    fields = f'{record.line}, {_quoted(row.candidate)}, [{references}], {others}, "{record.unit}"'
    rare = [row.checker, row.history] if row.checker or row.history else []
    if row.question or row.sources or rare:
        fields += f", {_encode([row.question, row.sources, row.indent, *rare])[1:-1]}"
    return f"[{fields}]\n"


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
