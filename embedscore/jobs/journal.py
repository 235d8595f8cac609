"""The scores of a job so far, kept beside its output so that it can go on. See docs/formats.md."""

import json
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from embedscore.atomic import write_error
from embedscore.errors import EmbedScoreError
from embedscore.metrics.results import without_version

FORMAT = "embedscore-progress"
FORMAT_VERSION = 1


class Journal:
    """A header line, then a line for each step: a list with the results of some rows."""

    def __init__(self, path: Path, stream: IO[bytes]) -> None:
        self.path = path
        self._stream = stream
        self.count = 0

    def begin(self, job: dict[str, str], resume: bool) -> None:
        """Keep what an earlier run of this very job has done, if `resume`."""
        header: dict[str, object] = {"format": FORMAT, "format_version": FORMAT_VERSION, **job}
        lines = self._lines()
        found, end = next(lines, (None, 0))
        if found and not resume:
            warnings.warn(
                f"Starting over, though an earlier run left {self.path}. --resume would have "
                "gone on from there.",
                stacklevel=1,
            )
        if found and resume:
            self._check_same(found, header)
            for step, step_end in lines:
                self.count += len(step)
                end = step_end
            self._stream.truncate(end)
        else:
            self._stream.truncate(0)
            self._append(header)

    def add(self, step: list[Any]) -> None:
        self._append(step)
        self.count += len(step)

    def clear(self) -> None:
        self._stream.truncate(0)

    def results(self) -> Iterator[Any]:
        lines = self._lines()
        next(lines)
        return (result for step, _ in lines for result in step)

    def _check_same(self, found: Any, header: dict[str, object]) -> None:
        for key, value in header.items():
            old = found.get(key) if isinstance(found, dict) else None
            # A later release gives the same scores, so it may finish the job.
            if without_version(str(old)) != without_version(str(value)):
                change = (
                    "its input differs" if key == "input" else f"its {key} is {old}, not {value}"
                )
                raise EmbedScoreError(
                    f"{self.path} is from another job: {change}. Repeat the first command exactly, "
                    "or drop --resume to start over."
                )

    def _lines(self) -> Iterator[tuple[Any, int]]:
        """Each line and where it ends, up to one that a kill or a full disk has cut short."""
        with _from_the_top(self._stream) as stream, suppress(ValueError):
            while (line := stream.readline()).endswith(b"\n"):
                yield json.loads(line), stream.tell()

    def _append(self, value: object) -> None:
        data = memoryview(json.dumps(value).encode() + b"\n")
        try:
            while data:
                data = data[self._stream.write(data) :]
        except OSError as error:
            raise EmbedScoreError(
                f"Cannot write {self.path}: {error.strerror}. Free some space, and repeat the "
                "command with --resume."
            ) from error


@contextmanager
def open_journal(output: Path) -> Iterator[Journal]:
    """The journal is removed if the block succeeds, or fails with nothing worth keeping."""
    path = output.resolve() if output.is_symlink() else output
    path = path.with_name(f"{path.name[:200]}.progress")
    try:
        stream = path.open("a+b", buffering=0)
    except OSError as error:
        raise write_error(output, error) from error
    with stream:
        _lock(stream, output)
        journal = Journal(path, stream)
        try:
            yield journal
        except BaseException:
            with _from_the_top(stream) as kept:
                is_bare = not (kept.readline() and kept.read(1))
            if is_bare:
                _remove(path, stream)
            raise
        _remove(path, stream)


def _from_the_top(stream: IO[bytes]) -> IO[bytes]:
    """A reader on the same handle, since on Windows the lock shuts out any other."""
    stream.seek(0)
    return open(stream.fileno(), "rb", closefd=False)


def _remove(path: Path, stream: IO[bytes]) -> None:
    if os.name == "nt":  # which cannot remove an open file
        stream.close()
    path.unlink(missing_ok=True)


def _lock(stream: IO[bytes], output: Path) -> None:
    from filelock import lock_descriptor

    with suppress(OSError):  # a file system with no locks
        if not lock_descriptor(stream.fileno(), blocking=False):
            raise EmbedScoreError(
                f"Another run is writing {output}. Wait for it, or choose another name."
            )
