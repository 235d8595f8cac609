"""The one exception that callers need to catch."""

import reprlib
from numbers import Integral


class EmbedScoreError(Exception):
    """A refusal. The message gives the cause, the place and the fix."""


def describe(value: object) -> str:
    """Name a wrong value in a message, briefly."""
    if value is None:
        return "None"
    return f"{reprlib.repr(value)} ({type(value).__name__})"


def whole_number(name: str, value: object, least: int) -> int | None:
    """Check an optional integer setting."""
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise EmbedScoreError(
            f"{name} must be a whole number, {least} or more, not {describe(value)}."
        )
    return int(value)
