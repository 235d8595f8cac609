"""Compiled kernels on disk. Nowhere to write, or a damaged file, only costs a compilation."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import platformdirs
import xxhash

from embedscore import kernels
from embedscore.kernels.codegen import machine_code
from embedscore.support.checksums import digest, file_digest
from embedscore.version import __version__

Code = TypeVar("Code", bound=bytes | None)

_CHECKSUM_BYTES = 8


def cached_code(title: str, settings: object, make: Callable[[], Code]) -> bytes | Code:
    """The machine code that `make` gave before, for the same sources, settings and processor."""
    key = digest([__version__, _sources(), settings, *machine_code.platform()])
    name = f"{title}-{key}.kernel"
    found = _read(name)
    if found is not None:
        return found
    code = make()
    if code is not None:
        _write(name, code)
    return code


@cache
def _sources() -> list[str]:
    """Every file of the kernels' package counts, so that no edit and no move can go unnoticed."""
    paths = (path for folder in kernels.__path__ for path in Path(folder).rglob("*.py"))
    return list(map(file_digest, sorted(paths)))


def _read(name: str) -> bytes | None:
    for folder in _folders():
        with suppress(OSError):
            content = (folder / name).read_bytes()
            code = content[_CHECKSUM_BYTES:]
            if content[:_CHECKSUM_BYTES] == xxhash.xxh3_64_digest(code):
                return code
    return None


def _write(name: str, code: bytes) -> None:
    """A reader that meets half of it finds the checksum wrong."""
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(xxhash.xxh3_64_digest(code) + code)
            return


def _folders() -> list[Path]:
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    if chosen:
        return [Path(chosen)]
    own = platformdirs.user_cache_path("embedscore", appauthor=False) / "kernels"
    return [Path(__file__).with_name("__pycache__"), *([own] if own.is_absolute() else [])]
