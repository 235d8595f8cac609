"""Compiled kernels on disk. Nowhere to write, or a damaged file, only costs a compilation."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import platformdirs
import xxhash

from embedscore.bundle.checksums import digest, file_digest
from embedscore.version import __version__

_CHECKSUM_BYTES = 8


def name_for(title: str, sources: Sequence[Path], settings: object) -> str:
    files = *sources, Path(__file__).with_name("native.py")
    source = []
    with suppress(OSError):  # an install without sources changes only with the version
        source = list(map(file_digest, files))
    return f"{title}-{digest([__version__, source, settings])}.kernel"


def read(name: str) -> bytes | None:
    for folder in _folders():
        with suppress(OSError):
            content = (folder / name).read_bytes()
            code = content[_CHECKSUM_BYTES:]
            if content[:_CHECKSUM_BYTES] == xxhash.xxh3_64_digest(code):
                return code
    return None


def write(name: str, code: bytes) -> None:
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
