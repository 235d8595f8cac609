"""BLEURT (Sellam et al., 2020), and any other cross-encoder with one output."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from embedscore.bundles import names
from embedscore.bundles.contents import ModelInfo, Use
from embedscore.errors import EmbedScoreError
from embedscore.metrics.base.core import Core, ReferenceScorer
from embedscore.metrics.base.metric import Metric, register
from embedscore.metrics.base.model import open_model
from embedscore.metrics.base.results import Field, Scores
from embedscore.metrics.base.settings import Settings
from embedscore.text.overflow import Place, check_length
from embedscore.text.pairs import Pair
from embedscore.text.reader import Tokens
from embedscore.text.rows import Row

# BLEURT's checkpoints keep to about -2 to 1.2, and a model that ranks passages to -12 to 12.
_LARGEST = 20.0


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class BLEURTScores(Scores):
    """What `BLEURTScorer.score` returns. Each array has an entry for each candidate, in order.

    Attributes:
        bleurt: The model's output, with no sigmoid. With several references, the highest.
        truncated: Whether any text of the row was cut to the window.
        empty: Whether the candidate, or every reference, was blank. It gets the model's number.
        signature: Every setting that moves a score. Compare only scores with the same one.
    """

    bleurt: NDArray[np.float64]
    truncated: NDArray[np.bool_]
    empty: NDArray[np.bool_]
    signature: str


class _Regression(Core):
    def score(self, rows: Sequence[Row]) -> BLEURTScores:
        classifier = self.model.classifier
        rows = list(map(self._readable, self.model.answers(rows)))
        best = np.full(len(rows), -np.inf)
        truncated = np.zeros(len(rows), bool)
        for step in self.steps(rows):
            read = cache(classifier.reader.texts.read)
            groups = []
            for index, row in enumerate(rows[step], step.start):
                for number, text in row.real_references():
                    pairs, is_cut = self._pairs(read(text), read(row.candidate), index, number)
                    truncated[index] |= is_cut
                    groups.append((index, pairs))
            flat = [pair for _, pairs in groups for pair in pairs]
            outputs = iter(classifier.logits(flat, share=len(rows[step]))[:, 0].tolist())
            for index, pairs in groups:
                best[index] = max(best[index], sum(islice(outputs, len(pairs))) / len(pairs))
        empty = np.array([row.is_blank for row in rows], bool)
        return BLEURTScores(bleurt=best, truncated=truncated, empty=empty, signature=self.signature)

    def _readable(self, row: Row) -> Row:
        def known(text: str) -> str:
            return "" if self.model.cannot_read(self.model.reader.read(text)) else text

        if all(map(str.isascii, row.texts)):
            return row
        return Row(known(row.candidate), list(map(known, row.references)))

    def _pairs(
        self, reference: Tokens, candidate: Tokens, row: int, number: int
    ) -> tuple[list[Pair], bool]:
        """What the model reads, and whether anything is left out."""
        reader = self.model.classifier.reader
        overflow = self.model.settings.overflow
        rule = "truncate" if overflow == "truncate" else "window"
        check_length(candidate, rule, row, None)
        check_length(reference, rule, row, number)
        pair = Pair(reader.bare(reference), reader.bare(candidate))
        if overflow == "window":
            return reader.parts(*pair), False
        if overflow == "error":
            is_longer = len(pair.second) >= len(pair.first)
            reader.check_fits(pair, Place(row, None if is_longer else number))
        return [reader.cut(*pair)], pair.size > reader.room


class BLEURTScorer(ReferenceScorer[BLEURTScores]):
    """Scores texts by a model that reads the reference, then the candidate, and gives one number.

    One scorer may be called from many threads, pickled, and used after a fork.

    Args:
        model: A Hub name, a checkpoint folder or a bundle. There is no default.
        device, dtype, revision, threads, max_length, overflow, gpu_memory_mb: As for `BERTScorer`.
        strip_reasoning, unknown: Likewise.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        device: str = "auto",
        dtype: str = "auto",
        revision: str | None = None,
        threads: int | None = None,
        max_length: int | None = None,
        overflow: str = "window",
        gpu_memory_mb: int | None = None,
        strip_reasoning: bool | str = True,
        unknown: str = "blank",
    ) -> None:
        settings = Settings.among(locals())
        if model is None:
            raise EmbedScoreError(
                "BLEURT has no default model. Name one, such as lucadiliello/BLEURT-20, or any "
                "cross-encoder with one output."
            )
        place = names.locate(model, revision)
        self._core = _Regression(open_model(place, METRIC, settings, _last_layer))


def _last_layer(info: ModelInfo) -> int:
    if len(info.labels) != 1:
        raise EmbedScoreError(
            f"{info.name} has {len(info.labels)} outputs, and BLEURT needs a model with one. "
            "Choose another model, or another metric."
        )
    return info.layers


METRIC = Metric(
    name="bleurt",
    title="BLEURT",
    purpose="The rating of a trained model, which you name",
    scorer=BLEURTScorer,
    result=BLEURTScores,
    fields=(Field("bleurt", low=-_LARGEST, high=_LARGEST),),
    main="bleurt",
    use=Use.PAIRS,
    model_flag="bleurt_model",
)
register(METRIC)
