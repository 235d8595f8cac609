"""Checksums, which notice damage but not tampering."""

import hashlib
import json
from pathlib import Path
from typing import Any

import xxhash


def digest(value: Any) -> str:
    """A checksum of JSON data that ignores its layout."""
    return digest_of_bytes(json.dumps(value, sort_keys=True).encode())


def digest_of_bytes(data: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(data)


def file_digest(path: Path) -> str:
    with path.open("rb", buffering=0) as stream:
        return hashlib.file_digest(stream, xxhash.xxh3_64).hexdigest()
