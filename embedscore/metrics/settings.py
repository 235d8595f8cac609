"""The settings that both metrics share."""

from collections.abc import Sequence
from dataclasses import dataclass

from embedscore.errors import EmbedScoreError, describe, whole_number

DEVICES = ("auto", "cpu")
DTYPES = ("auto", "fp32", "int8")
CACHE_MB = 64
OVERFLOWS = ("truncate", "error")


@dataclass(frozen=True, slots=True)
class Settings:
    device: str
    dtype: str
    revision: str | None
    threads: int | None = None
    max_length: int | None = None
    overflow: str = "truncate"
    cache_mb: int = 0

    def __post_init__(self) -> None:
        one_of("device", self.device, DEVICES)
        one_of("dtype", self.dtype, DTYPES)
        one_of("overflow", self.overflow, OVERFLOWS)
        whole_number("threads", self.threads, 1)
        whole_number("max_length", self.max_length, 3)  # the start and end tokens count
        whole_number("cache_mb", self.cache_mb, 0)

    @property
    def stored_dtype(self) -> str:
        """What to export, if the model is not a bundle already."""
        return "fp32" if self.dtype == "auto" else self.dtype


def one_of(name: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        shown = repr(value) if isinstance(value, str) else describe(value)
        raise EmbedScoreError(
            f"The {name} {shown} is not available. Choose {' or '.join(map(repr, choices))}."
        )
