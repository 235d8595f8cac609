"""Answers that were paid for, kept in a file as they come. See docs/formats.md."""

import json
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from embedscore.errors import EmbedScoreError, check_version
from embedscore.support.atomic import open_private, write_error
from embedscore.support.checksums import digest

FORMAT = "embedscore-answers"
FORMAT_VERSION = 1


class ResponseCache:
    """Numbers, by the digest of the request that gave them. With no path, nothing is kept."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._known: dict[str, list[float]] = {}
        self._writing = threading.Lock()
        if path:
            self._open(path)

    def get(self, request: str) -> list[float] | None:
        return self._known.get(request)

    def add(self, request: str, numbers: list[float]) -> None:
        if self._path:
            self._known[request] = numbers
            self._append(self._path, [request, numbers, digest([request, numbers])])

    def _open(self, path: Path) -> None:
        try:
            lines = list(filter(None, path.read_bytes().splitlines())) if path.exists() else []
            header: Any = json.loads(lines[0]) if lines else None
            if header is not None and header["format"] != FORMAT:
                raise ValueError("another format")
            if header is not None:
                check_version(path, header["format_version"], FORMAT_VERSION)
        except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
            raise EmbedScoreError(
                f"{path} is there, and is not a file of answers. Choose another name."
            ) from error
        if header is None:
            self._append(path, {"format": FORMAT, "format_version": FORMAT_VERSION})
        for line in lines[1:]:
            with suppress(ValueError, TypeError, RecursionError):  # then it is asked for again
                request, numbers, checksum = json.loads(line)
                if checksum == digest([request, numbers]):
                    self._known[request] = numbers

    def _append(self, path: Path, value: object) -> None:
        """It starts a new line, since a kill may have left the last one unfinished."""
        try:
            with self._writing, open_private(path) as stream:
                stream.write(b"\n" * bool(stream.tell()) + json.dumps(value).encode())
        except OSError as error:
            raise write_error(path, error) from error
