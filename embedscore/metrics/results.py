"""What a call to `score` returns. Every array has an entry for each candidate, in input order."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class BERTScores:
    precision: NDArray[np.float64]
    recall: NDArray[np.float64]
    f1: NDArray[np.float64]
    truncated: NDArray[np.bool_]
    """Whether any text of the row was cut to the window."""
    empty: NDArray[np.bool_]
    """Whether the candidate, or every reference, had nothing to score."""
    signature: str
    """Every setting that moves a score. Compare only scores with the same signature."""


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class SemScores:
    similarity: NDArray[np.float64]
    truncated: NDArray[np.bool_]
    """Whether any text of the row was cut to the window."""
    empty: NDArray[np.bool_]
    """Whether the candidate, or every reference, was blank."""
    signature: str
    """Every setting that moves a score. Compare only scores with the same signature."""


Scores = BERTScores | SemScores


def score_columns(scores: Scores) -> dict[str, NDArray[np.float64]]:
    if isinstance(scores, SemScores):
        return {"similarity": scores.similarity}
    return {"precision": scores.precision, "recall": scores.recall, "f1": scores.f1}


def result_columns(scores: Scores) -> dict[str, list[Any]]:
    """The scores and the flags, as plain lists."""
    arrays = score_columns(scores) | {"truncated": scores.truncated, "empty": scores.empty}
    return {name: array.tolist() for name, array in arrays.items()}


def from_columns(columns: Mapping[str, Any], signature: str) -> Scores:
    """The reverse of `result_columns`."""
    kind = SemScores if "similarity" in columns else BERTScores
    names = ("similarity",) if kind is SemScores else ("precision", "recall", "f1")
    arrays: dict[str, Any] = {name: np.array(columns[name], np.float64) for name in names}
    arrays |= {name: np.array(columns[name], bool) for name in ("truncated", "empty")}
    return kind(**arrays, signature=signature)
