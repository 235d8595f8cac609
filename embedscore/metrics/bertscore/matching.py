"""Token matching: the inside of BERTScore, which explanations and fitting also use."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from embedscore.engine.chunks import Chunk, Tokenizing
from embedscore.engine.pairing import Comparator, PairScores, RowScores
from embedscore.errors import EmbedScoreError, describe
from embedscore.metrics.base.core import Core, core_of
from embedscore.metrics.base.model import Model
from embedscore.metrics.base.results import Scores
from embedscore.metrics.bertscore.baseline import Baseline
from embedscore.metrics.bertscore.idf import IdfTable, Weighting, count_corpus
from embedscore.text.packed import Indices
from embedscore.text.reader import Tokens
from embedscore.text.rows import Row

FIELDS = ("precision", "recall", "f1")
_MIRROR = (1, 0, 2)  # precision and recall swap with the sides


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class BERTScores(Scores):
    """What `BERTScorer.score` returns. Each array has an entry for each candidate, in order.

    Attributes:
        precision: How well the candidate's tokens are matched in the reference.
        recall: How well the reference's tokens are matched in the candidate.
        f1: Their harmonic mean. With several references, each of the three is its maximum.
        truncated: Whether any text of the row was cut to the window.
        empty: Whether the candidate, or every reference, had nothing to score. Its raw score is 0.
        signature: Every setting that moves a score. Compare only scores with the same one.
    """

    precision: NDArray[np.float64]
    recall: NDArray[np.float64]
    f1: NDArray[np.float64]
    truncated: NDArray[np.bool_]
    empty: NDArray[np.bool_]
    signature: str


class Matcher:
    """The vectors and weights of one chunk's texts."""

    def __init__(self, chunk: Chunk, model: Model, weighting: Weighting) -> None:
        self.weights, self.totals = weighting.of(chunk.texts)
        self._backend = model.backend
        self._vectors = model.encoder.token_vectors(chunk)

    def scores(self, pairs: Indices) -> NDArray[np.float64]:
        """Raw precision, recall and F1 for each pair of indices into the texts."""
        sums = self._backend.match(self._vectors, self.weights, pairs)
        values = np.zeros((len(sums), len(FIELDS)))
        values[:, :2] = np.clip(sums, -1.0, 1.0)  # rounding can lift a perfect match past 1
        precision, recall, f1 = values.T
        np.divide(2 * precision * recall, precision + recall, out=f1, where=precision + recall != 0)
        return values

    def cosines(self, left: int, right: int) -> Iterator[NDArray[np.float32]]:
        """Of each token on the left with each on the right, in blocks of rows."""
        return self._backend.cosines(self._vectors, left, right)


@dataclass(frozen=True, eq=False)
class Matching(Core):
    weighting: Weighting
    baseline: Baseline | None = None
    table: IdfTable | None = None  # that the weighting came from
    idf_from_call: bool = False

    @property
    def signature(self) -> str:
        return self._signature_at(self.model.layer)

    def _signature_at(self, layer: int) -> str:
        return self.model.signature(
            layer=layer,
            idf="references" if self.idf_from_call else self.weighting.label,
            baseline=self.baseline.label if self.baseline else "none",
        )

    def weighted_for(self, references: Iterable[str]) -> "Matching":
        """With fixed weights: its own, or else the IDF of these texts."""
        if not self.idf_from_call:
            return self
        table = count_corpus(references, self.model, may_be_blank=True)
        return replace(self, weighting=Weighting(table, self.model), idf_from_call=False)

    def read(self, text: str) -> Tokens | None:
        """None for a blank."""
        reader = self.model.reader
        tokens = reader.read(text)
        is_blank = tokens.full_length <= reader.wrapping and not tokens.truncated
        return None if is_blank or self.model.cannot_read(tokens) else tokens

    @property
    def _tokenizing(self) -> Tokenizing:
        return Tokenizing(self.read, self.model.reader.read_plain)

    def score(self, rows: Sequence[Row]) -> BERTScores:
        rows = self.model.answers(rows)
        fixed = self.weighted_for(text for row in rows for text in row.references)
        found = self.model.best_of_references(rows, fixed.comparator)
        _warn_of_weightless(found)
        return fixed.result(found, self.model.layer)

    def score_layers(
        self, rows: Sequence[Row], baselines: Mapping[int, Baseline | None]
    ) -> list[BERTScores]:
        """From one pass, the scores at each of these layers. The model must allow `with_layers`."""
        rows = self.model.answers(rows)
        fixed = self.weighted_for(text for row in rows for text in row.references)
        model = self.model.with_layers(list(baselines))
        count = len(baselines)

        def compare(chunk: Chunk) -> PairScores:
            matcher = Matcher(chunk, model, fixed.weighting)
            by_layer = np.split(matcher.scores(chunk.pairs), count)
            return PairScores(np.hstack(by_layer), matcher.totals > 0)

        mirror = tuple(len(FIELDS) * layer + field for layer in range(count) for field in _MIRROR)
        found = model.best_of_references(rows, Comparator(self._tokenizing, compare, mirror))
        _warn_of_weightless(found)
        parts = zip(baselines.items(), np.split(found.values, count, axis=1), strict=True)
        return [
            replace(fixed, baseline=baseline).result(found._replace(values=values), layer)
            for (layer, baseline), values in parts
        ]

    def all_pairs(self, texts: Sequence[str], corpus: Sequence[str]) -> BERTScores:
        fixed = self.weighted_for(corpus)
        return fixed.result(self.model.each_with_each(texts, fixed.comparator), self.model.layer)

    @property
    def comparator(self) -> Comparator:
        def compare(chunk: Chunk) -> PairScores:
            matcher = Matcher(chunk, self.model, self.weighting)
            return PairScores(matcher.scores(chunk.pairs), matcher.totals > 0)

        return Comparator(self._tokenizing, compare, _MIRROR)

    def result(self, found: RowScores, layer: int) -> BERTScores:
        values = self.baseline.apply(found.values) if self.baseline else found.values
        precision, recall, f1 = np.moveaxis(values, -1, 0).copy()
        return BERTScores(
            precision=precision,
            recall=recall,
            f1=f1,
            truncated=found.truncated,
            empty=found.empty,
            signature=self._signature_at(layer),
        )


def _warn_of_weightless(found: RowScores) -> None:
    if found.weightless:
        warnings.warn(
            f"In {found.weightless} of {len(found.empty)} rows, every token of one side weighs 0: "
            "each is a start or end token, or occurs in every text of the IDF corpus. That "
            "side and F1 score 0 before rescaling, and the row is flagged as empty.",
            stacklevel=4,
        )


def matching_of(scorer: object) -> Matching:
    core = core_of(scorer)
    if not isinstance(core, Matching):
        raise EmbedScoreError(
            f"Only BERTScore matches tokens. Give a BERTScorer, not {describe(scorer)}."
        )
    return core
