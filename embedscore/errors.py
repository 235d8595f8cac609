"""The one exception that callers need to catch, and the checks and warnings that all share."""

import re
import reprlib
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral

from embedscore.version import __version__

# Controls, line and paragraph separators, what turns the direction of text, surrogates, and the two
# other characters that XML forbids.
_OBEYED = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class EmbedScoreError(Exception):
    """A refusal. The message gives the cause, the place and the fix."""


def describe(value: object) -> str:
    """Name a wrong value in a message, briefly."""
    if value is None:
        return "None"
    return f"{reprlib.repr(value)} ({type(value).__name__})"


def printable(text: str, most: int | None = None) -> str:
    """On one line, and with no character that a terminal would obey."""
    text = text if most is None or len(text) <= most else f"{text[: most - 1]}…"
    return _OBEYED.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def whole_number(name: str, value: object, least: int) -> int | None:
    """Check an optional integer setting."""
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise EmbedScoreError(
            f"{name} must be a whole number, {least} or more, not {describe(value)}."
        )
    return int(value)


def true_or_false(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise EmbedScoreError(f"{name} must be True or False, not {describe(value)}.")
    return value


def is_installed(package: str) -> bool:
    from importlib import metadata

    return any(metadata.distributions(name=package))


def install_hint(extra: str) -> str:
    """The plain install would put ONNX Runtime's GPU build over a CPU or slim install's."""
    from importlib import metadata

    command = f'pip install ".[{extra}]"'
    has_cpu_build = is_installed("onnxruntime") and not is_installed("onnxruntime-gpu")
    ours = "embedscore-cpu " if is_installed("embedscore-cpu") else ""
    if extra.startswith(("cuda", "tensorrt")):
        command = (
            f"pip uninstall -y {ours}onnxruntime && {command}" if ours or has_cpu_build else command
        )
    elif ours or (has_cpu_build and not is_installed("embedscore")):
        command = f'pip install "./cpu[{extra}]"'
    elif has_cpu_build:
        required = (line.partition(";") for line in metadata.requires("embedscore") or ())
        names = [name for name, _, marker in required if re.search(f"['\"]{extra}['\"]", marker)]
        return "Run: pip install " + " ".join(f'"{name.strip()}"' for name in names)
    return f"In a clone of embedscore, run: {command}"


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turns a failed import in the block into the command that installs it."""
    try:
        yield
    except ImportError as error:
        lack = f"{error.name} is missing" if isinstance(error, ModuleNotFoundError) else error
        raise EmbedScoreError(
            f"{purpose} needs the {extra} extra ({lack}). {install_hint(extra)}"
        ) from error


@contextmanager
def needs_package(name: str, purpose: str) -> Iterator[None]:
    """For one of the base install's, which a slim install may lack."""
    try:
        yield
    except ImportError as error:
        raise EmbedScoreError(f"{purpose} needs {name}. Run: pip install {name}") from error


def one_of(name: str, value: object, choices: Sequence[str]) -> None:
    """Check a setting that names one of a few things."""
    if not isinstance(value, str) or value not in choices:
        shown = repr(value) if isinstance(value, str) else describe(value)
        raise EmbedScoreError(
            f"The {name} {shown} is not available. Choose {' or '.join(map(repr, choices))}."
        )


def did_you_mean(name: str, known: Collection[str]) -> str:
    """A sentence and a space, if any of the names is near."""
    from difflib import get_close_matches

    return "".join(f"Did you mean {near!r}? " for near in get_close_matches(name, known, 1))


def check_version(stored: object, found: int, newest: int, otherwise: str = "") -> None:
    """Refuse a file that a later release wrote."""
    if found > newest:
        raise EmbedScoreError(
            f"{stored} has format version {found}, and embedscore {__version__} reads up to "
            f"version {newest}. Upgrade embedscore{otherwise and f', or {otherwise}'}."
        )


def warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)
