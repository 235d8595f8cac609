"""Inverse document frequencies of a corpus's tokens."""

import json
import math
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from embedscore.errors import EmbedScoreError
from embedscore.kernels.greedy_matching import token_weights
from embedscore.metrics.base.model import Model
from embedscore.metrics.bertscore.fitted_files import Identity, check_fitted, read_stored
from embedscore.support.atomic import atomic_text
from embedscore.support.checksums import digest
from embedscore.support.migrations import migrated
from embedscore.text.packed import Packed

FORMAT = "embedscore-idf"
FORMAT_VERSION = 2
_TEXTS_AT_ONCE = 64


@migrated
class IdfTable:
    """In how many texts of a corpus each token occurs.

    Get one from `BERTScorer(idf=corpus).idf_table` or `IdfTable.load`, and pass it as `idf` to
    any scorer with the same vocabulary. One from `analysis.fit_idf` serves only its own model.
    """

    def __init__(
        self,
        *,
        _model: str,
        _vocabulary: str,
        _texts: int,
        _counts: Mapping[int, int],
        _fitted_on: Identity | None = None,
    ) -> None:
        self._fitted_on = _fitted_on
        self._model = _model
        self._vocabulary = _vocabulary
        self._texts = _texts
        self._counts = sorted(_counts.items())
        self._digest = digest([_vocabulary, _texts, self._counts])

    def __repr__(self) -> str:
        return f"<IdfTable {self._digest[:12]} of {self._texts} texts, for {self._model}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table as JSON, whole or not at all."""
        content = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "fitted_on": self._fitted_on,
            "model": self._model,
            "vocabulary": self._vocabulary,
            "texts": self._texts,
            "checksum": _checksum(self._digest, self._fitted_on),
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
            found = contents_of(table)
            if _checksum(found.digest, found.fitted_on) != content["checksum"]:
                raise ValueError("wrong checksum")
        return table


class TableContents(NamedTuple):
    """The inside of an `IdfTable`, which is not public."""

    model: str
    vocabulary: str
    texts: int
    counts: list[tuple[int, int]]  # each token id, and how many texts hold it
    digest: str
    fitted_on: Identity | None


def contents_of(table: IdfTable) -> TableContents:
    return TableContents(
        table._model,
        table._vocabulary,
        table._texts,
        table._counts,
        table._digest,
        table._fitted_on,
    )


def _checksum(of_counts: str, fitted_on: Identity | None) -> str:
    return digest([of_counts, fitted_on]) if fitted_on else of_counts


class Counts(NamedTuple):
    """A corpus, or a part of one, as a model has read it. That may be on another machine."""

    tokens: Counter[int]
    texts: int
    model: str
    vocabulary: str
    wrapping: int


def count_corpus(
    texts: Iterable[str], model: Model, *, may_be_blank: bool, fitted_on: Identity | None = None
) -> IdfTable:
    return _make_table(count_tokens(texts, model), may_be_blank, fitted_on)


def count_tokens(texts: Iterable[str], model: Model) -> Counts:
    """Count stripped texts, as far as they are scored. Repeats and blanks count too."""
    reader = model.reader

    @lru_cache(maxsize=1024)
    def slowly(text: str) -> bytes:
        return reader.read(text).key

    tokens: Counter[int] = Counter()
    total = 0
    waiting = iter(texts)
    while group := list(islice(waiting, _TEXTS_AT_ONCE)):
        keys = reader.read_plain(set(group))
        for text in group:
            tokens.update(set(memoryview(keys.get(text) or slowly(text)).cast("i")))
        total += len(group)
    return Counts(tokens, total, model.info.name, reader.spec["vocabulary"], reader.wrapping)


def combine_counts(parts: Iterable[Counts]) -> IdfTable:
    """The table of a corpus that was counted in one or more parts."""
    tokens: Counter[int] = Counter()
    total = 0
    for part in parts:
        tokens.update(part.tokens)
        total += part.texts
    return _make_table(part._replace(tokens=tokens, texts=total), may_be_blank=True)


def _make_table(counts: Counts, may_be_blank: bool, fitted_on: Identity | None = None) -> IdfTable:
    is_blank = len(counts.tokens) <= counts.wrapping  # only the start and end tokens
    if is_blank and not may_be_blank:
        raise EmbedScoreError("The IDF corpus has no text. Give it some, or leave IDF off.")
    if not is_blank and all(count == counts.texts for count in counts.tokens.values()):
        raise EmbedScoreError(
            f"IDF needs texts that differ, and got {counts.texts} with the same tokens: every one "
            "of those would weigh 0. Score more references together, take IDF from a larger "
            "corpus or a saved table, or leave IDF off."
        )
    return IdfTable(
        _model=counts.model,
        _vocabulary=counts.vocabulary,
        _texts=counts.texts,
        _counts=counts.tokens,
        _fitted_on=fitted_on,
    )


class Weighting:
    """What each token weighs: its IDF, or 1 without a table. The start and end tokens weigh 0."""

    def __init__(self, table: IdfTable | None, model: Model) -> None:
        weightless = model.reader.weightless
        self.label = "none"
        self.default = 1.0
        self.by_id: NDArray[np.float64] = np.ones(max(weightless, default=0) + 1)
        if table:
            contents = contents_of(table)
            _check_fits(contents, model)
            ids, counts = np.array(contents.counts, np.int64).reshape(-1, 2).T
            self.label = contents.digest[:12]
            self.default = math.log(contents.texts + 1)
            self.by_id = np.full(max(len(self.by_id), ids.max(initial=0) + 1), self.default)
            self.by_id[ids] = np.log((contents.texts + 1) / (counts + 1))
        self.by_id[weightless] = 0.0

    @property
    def _table(self) -> NDArray[np.float64]:
        return np.append(self.by_id, self.default)

    def of(self, texts: Packed) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The tokens' weights, scaled to sum to 1 in each text, and what they summed to before."""
        weights = np.empty(len(texts.ids))
        totals = np.empty(len(texts))
        token_weights(texts.ids, texts.offsets, self._table, weights, totals)
        return weights, totals

    @classmethod
    def from_mapping(
        cls, weights: Mapping[int, float], texts: Iterable[str], model: Model
    ) -> "Weighting":
        """The given weight for each token id of these texts, the start and end tokens too."""
        ids = sorted(count_tokens(texts, model).tokens)
        self = cls(None, model)
        self.label = "given"
        self.by_id = np.zeros(max(ids, default=0) + 1)
        try:
            self.by_id[ids] = [weights[token] for token in ids]
        except KeyError as error:
            raise EmbedScoreError(
                f"idf has no weight for the token id {error}. Add it, or use a defaultdict."
            ) from error
        if not (np.isfinite(self.by_id) & (self.by_id >= 0)).all():
            raise EmbedScoreError("Each weight in idf must be a finite number, 0 or more.")
        return self


def _check_fits(table: TableContents, model: Model) -> None:
    if table.vocabulary != model.reader.spec["vocabulary"]:
        raise EmbedScoreError(
            f"The IDF table was made for {table.model}, whose vocabulary differs from that "
            f"of {model.info.name}. Make a table with this model."
        )
    if table.fitted_on:
        check_fitted(table.fitted_on, model, "IDF table", "idf")
