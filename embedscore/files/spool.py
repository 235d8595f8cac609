"""Checked input, kept on disk so that it can be read again."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO

import xxhash

from embedscore.files.read import Record
from embedscore.files.streams import scratch_file, writing_scratch

# Texts are deduplicated within a block, so blocks are as large as is cheap to hold.
_BLOCK_ROWS = 4096
_BLOCK_BYTES = 16 << 20


class Spool:
    """Every record of the input."""

    def __init__(self, stream: IO[bytes], records: Iterable[Record]) -> None:
        self._stream = stream
        self.count = 0
        self.others: dict[str, None] = {}  # the names of the other columns, in order
        state = xxhash.xxh3_128()
        with writing_scratch():
            for record in records:
                line = json.dumps(record, ensure_ascii=False).encode(errors="surrogatepass") + b"\n"
                stream.write(line)
                state.update(line)
                self.others.update(dict.fromkeys(record.others))
                self.count += 1
            stream.flush()
        self.digest = state.hexdigest()

    def blocks(self) -> Iterator[list[Record]]:
        position = 0
        while True:
            self._stream.seek(position)  # another iterator may have moved it
            block, size = [], 0
            for line in self._stream:
                block.append(Record(*json.loads(line)))
                size += len(line)
                if len(block) >= _BLOCK_ROWS or size >= _BLOCK_BYTES:
                    break
            if not block:
                return
            position += size
            yield block

    def references(self) -> Iterator[str]:
        return (text for block in self.blocks() for record in block for text in record.references)


@contextmanager
def spooled(records: Iterable[Record]) -> Iterator[Spool]:
    """Read the input to its end, so that a fault anywhere in it shows before a model loads.

    IDF needs a pass of its own, and a pipe can be read only once.
    """
    with scratch_file(_BLOCK_BYTES // 4) as stream:
        yield Spool(stream, records)
