"""The bytes of a file or of standard input, unpacked."""

import gzip
import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from embedscore.errors import EmbedScoreError
from embedscore.files import limits

STDIN = "-"
# How such files start.
ZIP = b"PK\x03\x04"
PARQUET = b"PAR1\x15"
_GZIP = b"\x1f\x8b"
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel file. Save it as .xlsx or .csv",
    b"\xfd7zXZ": "packed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "packed with Zstandard. Unpack it, or use gzip",
    b"%PDF-": "a PDF. Save its texts as a table",
}


def name_of(file: str) -> str:
    return "standard input" if file == STDIN else file


def suffix_of(file: str) -> str:
    return Path(file.lower().removesuffix(".gz")).suffix


def check_unpacked(file: str, packed: int, unpacked: int) -> None:
    most = max(limits.UNPACKED_BYTES, limits.UNPACKED_RATIO * packed)
    if unpacked > most:
        raise EmbedScoreError(
            f"{name_of(file)} unpacks to more than {most / 1e6:,.0f} MB, the limit for a file of "
            "its size. If that is right, give the data as a plain text file."
        )


@contextmanager
def scratch_file(in_memory: int = 1) -> Iterator[IO[bytes]]:
    stream = tempfile.SpooledTemporaryFile(in_memory)  # noqa: SIM115
    try:
        yield stream
    finally:
        with suppress(OSError):  # closing repeats a write that failed
            stream.close()


@contextmanager
def writing_scratch() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise EmbedScoreError(
            f"Cannot keep a copy of the input in the temporary folder: {error.strerror}. "
            "Set TMPDIR to a writable folder with free space."
        ) from error


@contextmanager
def open_bytes(file: str) -> Iterator[io.BufferedReader]:
    """The content, which can seek."""
    with ExitStack() as stack:
        try:
            raw: Any = _stdin() if file == STDIN else stack.enter_context(Path(file).open("rb"))
            start = raw.peek(8)
        except OSError as error:
            raise unreadable(file, error) from error
        if not raw.seekable():
            raw = _copy(raw, stack)
        if start.startswith(_GZIP):
            _measure_gzip(file, raw)
            raw = io.BufferedReader(gzip.GzipFile(fileobj=raw))
        for mark, what in _OTHER_FORMATS.items():
            if raw.peek(8).startswith(mark):
                raise EmbedScoreError(f"{name_of(file)} is {what}.")
        yield raw


def _stdin() -> IO[bytes]:
    if sys.stdin is None:
        raise EmbedScoreError("Standard input is closed. Give the path of a file.")
    return sys.stdin.buffer


def unreadable(file: str, error: OSError) -> EmbedScoreError:
    return EmbedScoreError(
        f"Cannot read {name_of(file)}: {error.strerror}. Give the path of a file."
    )


def _copy(raw: IO[bytes], stack: ExitStack) -> IO[bytes]:
    with writing_scratch():
        copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(raw, copy)
        copy.seek(0)
    return stack.enter_context(open(copy.fileno(), "rb", closefd=False))


def _measure_gzip(file: str, raw: IO[bytes]) -> None:
    """Unpacking is far faster than parsing, so a first pass makes a refusal quick."""
    start = raw.tell()
    total = 0
    packed = raw.seek(0, io.SEEK_END) - raw.seek(start)
    try:
        with gzip.GzipFile(fileobj=raw) as stream:
            while size := len(stream.read(1 << 20)):
                total += size
                check_unpacked(file, packed, total)
    except (OSError, EOFError, zlib.error) as error:
        raise EmbedScoreError(
            f"{name_of(file)} is a damaged gzip file ({error}). Copy or pack it again."
        ) from error
    raw.seek(start)
