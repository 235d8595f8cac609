"""Inverse document frequencies of a corpus's tokens."""

import json
import math
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from embedscore.atomic import atomic_text
from embedscore.bundle import digest
from embedscore.errors import EmbedScoreError
from embedscore.metrics.model import Model
from embedscore.metrics.stored import check_fitted, read_stored

FORMAT = "embedscore-idf"
FORMAT_VERSION = 2


class IdfTable:
    """In how many texts of a corpus each token occurs.

    Get one from `BERTScorer(idf=corpus).idf_table` or `IdfTable.load`, and pass it as `idf` to
    any scorer with the same vocabulary. One from `analysis.fit_idf` serves only its own model.
    """

    _fitted_on: dict[str, str] | None = None  # a pickle from 0.1.0 has none

    def __init__(
        self,
        *,
        _model: str,
        _vocabulary: str,
        _texts: int,
        _counts: Mapping[int, int],
        _fitted_on: dict[str, str] | None = None,
    ) -> None:
        self._fitted_on = _fitted_on
        self._model, self._vocabulary, self._texts = _model, _vocabulary, _texts
        self._counts = sorted(_counts.items())
        self._digest = digest([_vocabulary, _texts, self._counts])

    def __repr__(self) -> str:
        return f"<IdfTable {self._digest[:12]} of {self._texts} texts, for {self._model}>"

    @property
    def _checksum(self) -> str:
        return digest([self._digest, self._fitted_on]) if self._fitted_on else self._digest

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table as JSON, whole or not at all."""
        content = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION if self._fitted_on else 1,
            **({"fitted_on": self._fitted_on} if self._fitted_on else {}),
            "model": self._model,
            "vocabulary": self._vocabulary,
            "texts": self._texts,
            "checksum": self._checksum,
            "counts": dict(self._counts),
        }
        with atomic_text(Path(path)) as stream:
            stream.write(json.dumps(content) + "\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "IdfTable":
        """Read a table that `save` wrote."""
        fix = (
            "Write one with `embedscore idf`, --save-idf or IdfTable.save. For a corpus of texts, "
            "use --idf-corpus or pass idf a list."
        )
        with read_stored(path, "IDF table", FORMAT, FORMAT_VERSION, fix) as content:
            table = cls(
                _model=content["model"],
                _vocabulary=content["vocabulary"],
                _texts=content["texts"],
                _counts={int(token): count for token, count in content["counts"].items()},
                _fitted_on=content.get("fitted_on"),
            )
            if table._checksum != content["checksum"]:
                raise ValueError("wrong checksum")
        return table


def count_corpus(texts: Iterable[str], model: Model, *, may_be_blank: bool) -> IdfTable:
    return make_table(*count_tokens(texts, model), describe_counter(model), may_be_blank)


def count_tokens(texts: Iterable[str], model: Model) -> tuple[Counter[int], int]:
    """Count stripped texts, as far as they are scored. Repeats and blanks count too."""

    @lru_cache(maxsize=1024)
    def distinct_tokens(text: str) -> list[int]:
        return list(set(model.reader.read(text).ids.tolist()))

    counts: Counter[int] = Counter()
    total = 0
    for text in texts:
        counts.update(distinct_tokens(text))
        total += 1
    return counts, total


def describe_counter(model: Model) -> tuple[str, str, int]:
    """What a table needs to know of the model that counted, which may be on another machine."""
    return model.info.name, model.reader.vocabulary, model.reader.wrapping


def make_table(
    counts: Mapping[int, int], total: int, counter: tuple[str, str, int], may_be_blank: bool
) -> IdfTable:
    name, vocabulary, wrapping = counter
    is_blank = len(counts) <= wrapping  # only the start and end tokens
    if is_blank and not may_be_blank:
        raise EmbedScoreError("The IDF corpus has no text. Give it some, or leave IDF off.")
    if not is_blank and all(count == total for count in counts.values()):
        raise EmbedScoreError(
            f"IDF needs texts that differ, and got {total} with the same tokens: every one of "
            "those would weigh 0. Score more references together, take IDF from a larger corpus "
            "or a saved table, or leave IDF off."
        )
    return IdfTable(_model=name, _vocabulary=vocabulary, _texts=total, _counts=counts)


class Weighting:
    """What each token weighs: its IDF, or 1 without a table. The start and end tokens weigh 0."""

    def __init__(self, table: IdfTable | None, model: Model) -> None:
        reader = model.reader
        if table and table._vocabulary != reader.vocabulary:
            raise EmbedScoreError(
                f"The IDF table was made for {table._model}, whose vocabulary differs from that "
                f"of {model.info.name}. Make a table with this model."
            )
        if table and table._fitted_on:
            check_fitted(table._fitted_on, model, "IDF table", "idf")
        self.label = table._digest[:12] if table else "none"
        self.default = math.log(table._texts + 1) if table else 1.0
        ids, counts = np.array(table._counts if table else [], np.int64).reshape(-1, 2).T
        size = max([*reader.weightless, int(ids.max(initial=0))]) + 1
        self.by_id: NDArray[np.float64] = np.full(size, self.default)
        if table:
            self.by_id[ids] = np.log((table._texts + 1) / (counts + 1))
        self.by_id[reader.weightless] = 0.0

    @classmethod
    def from_mapping(
        cls, weights: Mapping[int, float], texts: Iterable[str], model: Model
    ) -> "Weighting":
        """The given weight for each token id of these texts, the start and end tokens too."""
        self, ids = cls(None, model), sorted(count_tokens(texts, model)[0])
        self.label, self.by_id = "given", np.zeros(max(ids, default=0) + 1)
        try:
            self.by_id[ids] = [weights[token] for token in ids]
        except KeyError as error:
            raise EmbedScoreError(
                f"idf has no weight for the token id {error}. Add it, or use a defaultdict."
            ) from error
        if not (np.isfinite(self.by_id) & (self.by_id >= 0)).all():
            raise EmbedScoreError("Each weight in idf must be a finite number, 0 or more.")
        return self
