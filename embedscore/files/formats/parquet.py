"""The table in a Parquet file."""

import io
from collections.abc import Iterator
from itertools import chain
from typing import IO

from embedscore.errors import EmbedScoreError, needs_extra
from embedscore.files.columns.roles import Entry
from embedscore.files.streams import check_unpacked, name_of


def read_parquet(file: str, raw: IO[bytes]) -> Iterator[Entry]:
    with needs_extra("analysis", f"Reading {name_of(file)}, a Parquet file,"):
        from pyarrow import ArrowException, parquet
    try:
        packed = raw.seek(0, io.SEEK_END)
        table = parquet.ParquetFile(raw, buffer_size=1 << 20, pre_buffer=False)
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        check_unpacked(file, packed, sum(group.total_byte_size for group in groups))
        batches = table.iter_batches(256, use_threads=False)
        for number, row in enumerate(chain.from_iterable(b.to_pylist() for b in batches), 1):
            yield Entry("row", number, row)
    except (ArrowException, OSError, ValueError) as error:
        raise EmbedScoreError(
            f"{name_of(file)} is a damaged Parquet file ({error}). Write it again."
        ) from error
