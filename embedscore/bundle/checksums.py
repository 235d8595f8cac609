"""Checksums, which notice damage but not tampering."""

import json
from pathlib import Path
from typing import Any

import xxhash

from embedscore.bundle.records import FileEntry


def digest(value: Any) -> str:
    """A checksum of JSON data that ignores its layout."""
    return xxhash.xxh3_64_hexdigest(json.dumps(value, sort_keys=True).encode())


def file_digest(path: Path) -> str:
    state = xxhash.xxh3_64()
    buffer = memoryview(bytearray(1 << 20))
    with path.open("rb", buffering=0) as stream:
        while size := stream.readinto(buffer):
            state.update(buffer[:size])
    return state.hexdigest()


def describe_file(path: Path) -> FileEntry:
    return FileEntry(bytes=path.stat().st_size, xxh3=file_digest(path))
