"""The results of a job so far, kept beside its output so that it can go on. See docs/formats.md."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from embedscore.errors import EmbedScoreError, check_version, warn
from embedscore.files.streams import scratch_file
from embedscore.metrics.base.signatures import (
    SAFE_DEFAULTS,
    comparable,
    formula_in,
    metric_in,
    release_in,
    without_safe_defaults,
    without_settings,
)
from embedscore.support.atomic import open_private, write_error
from embedscore.support.checksums import digest, digest_of_bytes

FORMAT = "embedscore-progress"
FORMAT_VERSION = 2
Step = list[Any]  # the results of some rows
Judge = Callable[[Iterator[Step]], bool]


class Job(NamedTuple):
    input: str  # a digest
    signature: str | None = None
    is_ordered: bool = True  # whether only its place says which row a result is for

    @property
    def identity(self) -> dict[str, str]:
        """A later release gives the same scores, so it may finish the job."""
        signature = {"signature": comparable(self.signature)} if self.signature else {}
        return {"input": self.input, **signature}


class Journal:
    """A header line, then a line for each step. Each line is checked against the job."""

    def __init__(self, path: Path, stream: IO[bytes], job: Job) -> None:
        self.path = path
        self.count = 0
        self._stream = stream
        self._job = job

    def start_over(self) -> None:
        if self._stream.seek(0, os.SEEK_END):
            warn(
                f"Starting over, though an earlier run left {self.path}. --resume would have "
                "gone on from there."
            )
        self._begin()

    def resume(self, is_sound: Judge, is_unmoved: Judge = lambda _: True) -> None:
        """Keep what an earlier run of this very job has done, where that is undamaged.

        Version 1 has no checksums, so `is_sound` judges all its steps together. `is_unmoved` judges
        steps that were scored before the safe defaults.
        """
        self.count = sum(map(len, self._steps()))
        header = next(self._lines(), None)
        if not self.count and isinstance(header, dict) and header.get("format") == FORMAT:
            if self._has_an_older_formula(header):
                warn(f"{self.path} has scores by an older formula, so they are computed again.")
                return self._begin()
            earlier = self._job._replace(signature=header.get("signature"))
            lacks_defaults = self._lacks_safe_defaults(earlier)
            self._check_same(header, earlier if lacks_defaults else self._job)
            if header.get("format_version") == 1:
                self._upgrade(_unchecked_steps, is_sound, *[is_unmoved] * lacks_defaults)
            elif lacks_defaults:
                return self._adopt(earlier, is_unmoved)
        if sum(1 for _ in self._lines()) > 1 + sum(1 for _ in self._steps()):
            self._warn_of_damage()
        if not self.count:
            self._begin()
        else:
            self._cut_last_line()

    def add(self, step: Step) -> None:
        encoded = json.dumps(step).encode()
        checksum = _checksum(self._job, self.count, step, encoded)
        self._append(b'[%d, "%b", %b]' % (self.count, checksum.encode(), encoded))
        self.count += len(step)

    def clear(self) -> None:
        self._stream.truncate(0)

    def results(self) -> Iterator[Any]:
        """Raises at its end if some are missing, so write them only to a file that is atomic."""
        found = 0
        for step in self._steps():
            found += len(step)
            yield from step
        if found != self.count:
            raise EmbedScoreError(
                f"{self.path} was changed during the run. Repeat the command with --resume."
            )

    def _begin(self) -> None:
        self.clear()
        self.count = 0
        signature = {"signature": self._job.signature} if self._job.signature else {}
        form = {"format": FORMAT, "format_version": FORMAT_VERSION}
        self._append(json.dumps({**form, "input": self._job.input, **signature}).encode())

    def _steps(self) -> Iterator[Step]:
        return _checked_steps(self._stream, self._job)

    def _upgrade(self, read: Callable[[IO[bytes]], Iterator[Step]], *judges: Judge) -> bool:
        """Write again what `read` finds, if it passes."""
        with scratch_file(1 << 22) as copy:
            with _from_the_top(self._stream) as stream:
                shutil.copyfileobj(stream, copy)
            if not all(judge(read(copy)) for judge in judges):
                return False
            self._begin()
            for step in read(copy):
                self.add(step)
        return True

    def _adopt(self, earlier: Job, is_unmoved: Judge) -> None:
        lines = sum(1 for _ in self._lines())
        if not self._upgrade(lambda copy: _checked_steps(copy, earlier), is_unmoved):
            warn(f"{self.path} has scores by older defaults, so they are computed again.")
            self._begin()
        elif sum(1 for _ in self._lines()) < lines:
            self._warn_of_damage()

    def _warn_of_damage(self) -> None:
        warn(f"{self.path} is damaged. What cannot be trusted in it is done again.")

    def _lacks_safe_defaults(self, earlier: Job) -> bool:
        """Whether the same command signed it, in a release that had none."""
        old, new = (str(job.signature).split() for job in (earlier, self._job))
        was, now = (
            [without_settings(comparable(without_safe_defaults(s)), ["overflow"]) for s in each]
            for each in (old, new)
        )
        is_earlier = bool(self._job.signature) and release_in(old[-1]) < SAFE_DEFAULTS
        return is_earlier and was == now

    def _has_an_older_formula(self, header: dict[str, Any]) -> bool:
        """For the same metrics, which may now read more of the input."""
        old, new = str(header.get("signature")).split(), (self._job.signature or "").split()
        is_same = list(map(metric_in, old)) == list(map(metric_in, new))
        is_older = any(formula_in(a) < formula_in(b) for a, b in zip(old, new, strict=False))
        return is_same and is_older

    def _check_same(self, header: dict[str, Any], job: Job) -> None:
        version = header.get("format_version")
        if isinstance(version, int):
            check_version(self.path, version, FORMAT_VERSION, "delete the file")
        for key, value in job._replace(input=self._job.input).identity.items():
            old = comparable(str(header.get(key)))
            if old != value:
                change = "input differs" if key == "input" else f"{key} is {old}, not {value}"
                raise EmbedScoreError(
                    f"{self.path} is from another job: its {change}. Repeat the first command "
                    "exactly, or drop --resume to start over."
                )

    def _lines(self) -> Iterator[object]:
        with _from_the_top(self._stream) as stream:
            yield from _parsed(stream)

    def _cut_last_line(self) -> None:
        """If a kill or a full disk has left it unfinished."""
        with _from_the_top(self._stream) as stream:
            whole = sum(len(line) for line in stream if line.endswith(b"\n"))
        self._stream.truncate(whole)

    def _append(self, line: bytes) -> None:
        data = memoryview(line + b"\n")
        try:
            while data:
                data = data[self._stream.write(data) :]
        except OSError as error:
            raise EmbedScoreError(
                f"Cannot write {self.path}: {error.strerror}. Free some space, and repeat the "
                "command with --resume."
            ) from error


def journal_path(output: Path) -> Path:
    path = output.resolve() if output.is_symlink() else output
    name = os.fsencode(path.name[:200])[:240].decode(errors="ignore")  # a name has 255 bytes
    return path.with_name(f"{name}.progress")


@contextmanager
def open_journal(output: Path, job: Job) -> Iterator[Journal]:
    """The journal is removed if the block succeeds, or fails with nothing worth keeping."""
    path = journal_path(output)
    try:
        stream = open_private(path)
    except OSError as error:
        raise write_error(output, error) from error
    with stream:
        _lock(stream, output)
        try:
            yield Journal(path, stream, job)
        except BaseException:
            with _from_the_top(stream) as kept:
                is_bare = not (kept.readline() and kept.read(1))
            if is_bare:
                _remove(path, stream)
            raise
        _remove(path, stream)


def _checksum(job: Job, start: object, step: object, encoded: bytes) -> str:
    """Without objects, whose keys `digest` sorts, the step need not be encoded again."""
    if b"{" in encoded:
        return digest([job.identity, start, step])
    head = json.dumps([job.identity, start], sort_keys=True).removesuffix("]")
    return digest_of_bytes(b"%b, %b]" % (head.encode(), encoded))


def _checked_steps(file: IO[bytes], job: Job) -> Iterator[Step]:
    """The sound ones. Where order matters, those after a gap are left out."""
    done = 0
    with _from_the_top(file) as stream:
        for line in stream:
            match next(_parsed([line]), None):
                case [start, checksum, list(step)] if start == done or not job.is_ordered:
                    encoded = line[line.find(b"[", 1) :].rstrip()[:-1]
                    if checksum == _checksum(job, start, step, encoded):
                        done += len(step)
                        yield step


def _unchecked_steps(stream: IO[bytes]) -> Iterator[Step]:
    stream.seek(0)
    return (line for line in _parsed(stream) if isinstance(line, list))


def _parsed(stream: Iterable[bytes]) -> Iterator[object]:
    """Each whole line's value, or None where it has none."""
    for line in stream:
        if line.endswith(b"\n"):
            try:
                yield json.loads(line)
            except (ValueError, RecursionError):
                yield None


def _from_the_top(stream: IO[bytes]) -> IO[bytes]:
    """A reader on the same handle, since on Windows the lock shuts out any other."""
    number = stream.fileno()  # a scratch file moves to the disk for this
    stream.seek(0)
    os.lseek(number, 0, os.SEEK_SET)
    return open(number, "rb", closefd=False)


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
