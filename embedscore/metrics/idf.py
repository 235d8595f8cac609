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
from embedscore.version import __version__

FORMAT = "embedscore-idf"
FORMAT_VERSION = 1


class IdfTable:
    """In how many texts of a corpus each token occurs.

    Get one from `BERTScorer(idf=corpus).idf_table` or `IdfTable.load`, and pass it as `idf` to
    any scorer with the same vocabulary.
    """

    def __init__(
        self, *, _model: str, _vocabulary: str, _texts: int, _counts: Mapping[int, int]
    ) -> None:
        self._model, self._vocabulary, self._texts = _model, _vocabulary, _texts
        self._counts = sorted(_counts.items())
        self._digest = digest([_vocabulary, _texts, self._counts])

    def __repr__(self) -> str:
        return f"<IdfTable {self._digest[:12]} of {self._texts} texts, for {self._model}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table as JSON, whole or not at all."""
        content = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "model": self._model,
            "vocabulary": self._vocabulary,
            "texts": self._texts,
            "checksum": self._digest,
            "counts": dict(self._counts),
        }
        with atomic_text(Path(path)) as stream:
            stream.write(json.dumps(content) + "\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "IdfTable":
        """Read a table that `save` wrote."""
        try:
            content = json.loads(Path(path).read_bytes())
            if content["format"] != FORMAT:
                raise ValueError("another format")
            if content["format_version"] > FORMAT_VERSION:
                raise EmbedScoreError(
                    f"The IDF table {path} has format version {content['format_version']}, and "
                    f"embedscore {__version__} reads up to version {FORMAT_VERSION}. "
                    "Upgrade embedscore."
                )
            table = cls(
                _model=content["model"],
                _vocabulary=content["vocabulary"],
                _texts=content["texts"],
                _counts={int(token): count for token, count in content["counts"].items()},
            )
            if table._digest != content["checksum"]:
                raise ValueError("wrong checksum")
        except OSError as error:
            raise EmbedScoreError(
                f"Cannot read the IDF table {path}: {error.strerror}. Check the path."
            ) from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise EmbedScoreError(
                f"{path} is not an IDF table, or is damaged. Write one with --save-idf or "
                "IdfTable.save. For a corpus of texts, use --idf-corpus or pass idf a list."
            ) from error
        return table


def count_corpus(texts: Iterable[str], model: Model, *, may_be_blank: bool) -> IdfTable:
    """Count stripped texts, as cut to the window. Repeats and blanks count too."""

    @lru_cache(maxsize=4096)
    def distinct_tokens(text: str) -> list[int]:
        return list(set(model.reader.read(text).ids.tolist()))

    counts: Counter[int] = Counter()
    total = 0
    for text in texts:
        counts.update(distinct_tokens(text))
        total += 1
    is_blank = len(counts) <= model.reader.wrapping  # only the start and end tokens
    if is_blank and not may_be_blank:
        raise EmbedScoreError("The IDF corpus has no text. Give it some, or leave IDF off.")
    if not is_blank and all(count == total for count in counts.values()):
        raise EmbedScoreError(
            f"IDF needs texts that differ, and got {total} with the same tokens: every one of "
            "those would weigh 0. Score more references together, take IDF from a larger corpus "
            "or a saved table, or leave IDF off."
        )
    return IdfTable(
        _model=model.info.name, _vocabulary=model.reader.vocabulary, _texts=total, _counts=counts
    )


class Weighting:
    """What each token weighs: its IDF, or 1 without a table. The start and end tokens weigh 0."""

    def __init__(self, table: IdfTable | None, model: Model) -> None:
        reader = model.reader
        if table and table._vocabulary != reader.vocabulary:
            raise EmbedScoreError(
                f"The IDF table was made for {table._model}, whose vocabulary differs from that "
                f"of {model.info.name}. Make a table with this model."
            )
        self.label = table._digest[:12] if table else "none"
        self.default = math.log(table._texts + 1) if table else 1.0
        ids, counts = np.array(table._counts if table else [], np.int64).reshape(-1, 2).T
        size = max([*reader.weightless, int(ids.max(initial=0))]) + 1
        self.by_id: NDArray[np.float64] = np.full(size, self.default)
        if table:
            self.by_id[ids] = np.log((table._texts + 1) / (counts + 1))
        self.by_id[reader.weightless] = 0.0
