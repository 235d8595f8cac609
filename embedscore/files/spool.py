"""Checked input, kept on disk so that it can be read again."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from embedscore.errors import EmbedScoreError
from embedscore.files.read import Record

# Texts are deduplicated within a block, so blocks are as large as is cheap to hold.
_BLOCK_ROWS = 4096
_BLOCK_BYTES = 16 << 20


class Spool:
    """Every record of the input. Read it with one iterator at a time."""

    def __init__(self, stream: IO[bytes], count: int) -> None:
        self._stream = stream
        self.count = count

    def blocks(self) -> Iterator[list[Record]]:
        self._stream.seek(0)
        block: list[Record] = []
        size = 0
        for line in self._stream:
            block.append(Record(*json.loads(line)))
            size += len(line)
            if len(block) >= _BLOCK_ROWS or size >= _BLOCK_BYTES:
                yield block
                block, size = [], 0
        if block:
            yield block

    def references(self) -> Iterator[str]:
        return (text for block in self.blocks() for record in block for text in record.references)


@contextmanager
def spooled(records: Iterable[Record]) -> Iterator[Spool]:
    """Read the input to its end, so that a fault anywhere in it shows before a model loads.

    IDF needs a pass of its own, and a pipe can be read only once.
    """
    stream = tempfile.SpooledTemporaryFile(_BLOCK_BYTES // 4)  # noqa: SIM115
    try:
        count = 0
        try:
            for record in records:
                stream.write(json.dumps(record, ensure_ascii=False).encode() + b"\n")
                count += 1
            stream.flush()
        except OSError as error:
            raise EmbedScoreError(
                f"Cannot keep a copy of the input in the temporary folder: {error.strerror}. "
                "Set TMPDIR to a writable folder with free space."
            ) from error
        yield Spool(stream, count)
    finally:
        with suppress(OSError):  # closing repeats a write that failed
            stream.close()
