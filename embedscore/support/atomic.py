"""Writes that appear whole or not at all."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TextIO

from embedscore.errors import EmbedScoreError


def write_error(path: Path, error: OSError) -> EmbedScoreError:
    return EmbedScoreError(
        f"Cannot write {path}: {error.strerror or error}. "
        "Check that its folder exists, is writable and has free space."
    )


def open_private(path: Path) -> IO[bytes]:
    """For reading and appending. It holds users' texts, so only its owner may read it."""
    stream = open(path, "a+b", 0, opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
    with suppress(OSError):  # it may be older, and another user's
        if path.is_file() and path.stat().st_mode & 0o077:
            path.chmod(0o600)
    return stream


def is_writable(folder: Path) -> bool:
    """Makes the folder if need be."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder):
            return True
    except OSError:
        return False


def spare_folder() -> Path | None:
    """This user's own folder among the temporary files, for when home is read-only."""
    user = os.getuid() if hasattr(os, "getuid") else 0
    try:
        folder = Path(tempfile.gettempdir(), f"embedscore-{user}")
        folder.mkdir(mode=0o700, exist_ok=True)
        state = folder.lstat()
    except OSError:
        return None
    is_private = os.name == "nt" or (state.st_uid == user and not state.st_mode & 0o077)
    return folder if is_private else None


@contextmanager
def atomic_text(path: Path) -> Iterator[TextIO]:
    """Write a UTF-8 file that replaces `path` only once the block has succeeded."""
    try:
        if path.exists() and not path.is_file():  # a pipe or a device: it must not be replaced
            with path.open("w", encoding="utf-8", newline="") as stream:
                yield stream
            return
        target = path.resolve()
        draft = target.with_name(f".{target.name[:48]}.{secrets.token_hex(4)}.partial")
        try:
            with draft.open("x", encoding="utf-8", newline="") as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise write_error(path, error) from error


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Exclude other writers of `path`. The system frees the lock when its holder dies."""
    from filelock import FileLock

    lock = FileLock(path.with_name(f".{path.name}.lock"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except OSError as error:
        raise write_error(path, error) from error
    try:
        yield
    finally:
        lock.release()


def scratch_folders(path: Path) -> tuple[Path, Path]:
    """Where `replace_folder` keeps the new folder and the old one. It deletes both."""
    return path.with_name(f".{path.name}.partial"), path.with_name(f".{path.name}.former")


def replace_folder(path: Path, fill: Callable[[Path], None]) -> None:
    """Have `fill` write a new folder, then move it to `path`. Hold `locked(path)` meanwhile."""
    draft, former = scratch_folders(path)
    try:
        if former.exists() and not path.exists():  # a writer died between the two renames
            former.rename(path)
        for leftover in (draft, former):
            shutil.rmtree(leftover, ignore_errors=True)
        draft.mkdir()
        fill(draft)
        for written in (*draft.iterdir(), draft):
            _sync(written)
        if path.exists():
            path.rename(former)
        draft.rename(path)
        _sync(path.parent)
        shutil.rmtree(former, ignore_errors=True)
    except OSError as error:
        raise write_error(path, error) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _sync(path: Path) -> None:
    if path.is_file():
        with path.open("rb+") as stream:
            os.fsync(stream.fileno())
        return
    with suppress(OSError):  # Windows and some network file systems cannot sync a folder
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
