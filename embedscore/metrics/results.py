"""What every result has."""

import re
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from embedscore.errors import EmbedScoreError, printable
from embedscore.version import __version__

FLAGS = ("truncated", "empty")
FAILED = "failed"  # a further flag, of a metric that asks a server


class Scores:
    """A metric's result: a dataclass with an array for each of its fields, and these three."""

    __slots__ = ()
    truncated: NDArray[np.bool_]
    empty: NDArray[np.bool_]
    signature: str

    def to_dict(self) -> dict[str, list[Any]]:
        """Plain lists by column, as `embedscore score` names them. None stands for NaN."""
        from embedscore.metrics.metric import metric_of

        return metric_of(self).lists(self) | {"signature": [self.signature] * len(self.empty)}

    def to_pandas(self) -> Any:
        """A DataFrame with the columns of `to_dict`."""
        from embedscore.metrics.metric import metric_of

        try:
            import pandas
        except ImportError as error:
            raise EmbedScoreError("to_pandas needs pandas. Run: pip install pandas") from error
        if self.empty.ndim > 1:
            raise EmbedScoreError("These scores are squares. Make a DataFrame of one field.")
        return pandas.DataFrame(self.to_dict() | metric_of(self).arrays(self))

    def _repr_html_(self) -> str | None:
        from embedscore.metrics.notebook import first_rows

        return first_rows(self) if self.empty.ndim == 1 else None


@dataclass(frozen=True, slots=True, kw_only=True)
class Claim:
    """One sentence of a candidate.

    Attributes:
        text, start, end: Its characters in the candidate as given.
        support: How well the sources support it, from 0 to 1.
        evidence: The passage that supports it best. An ellipsis joins sentences that lie apart.
    """

    text: str
    start: int
    end: int
    support: float
    evidence: str


class CorpusScore(NamedTuple):
    """One score for many rows together, with the signature of the library that computes it."""

    score: float
    signature: str


def make_signature(metric: str, **settings: object) -> str:
    """`settings` are all that moves a score."""
    fields = {"metric": metric, **settings, "version": __version__}
    return "|".join(
        f"{key}:{printable('_'.join(str(value).replace('|', ' ').split()))}"
        for key, value in fields.items()
    )


def setting_in(signature: str, name: str) -> str:
    return dict(part.partition(":")[::2] for part in signature.split("|")).get(name, "")


def metric_in(signature: str) -> str:
    return setting_in(signature, "metric")


def without_version(signature: str) -> str:
    return re.sub(r"\|version:[^|]*$", "", signature)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Pickles from 0.2.0 and before look for the first two results here."""
        if name not in ("BERTScores", "SemScores"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("embedscore"), name)
