"""BARTScore (Yuan et al., 2021)."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from embedscore.backends.base import Floats
from embedscore.bundles import catalog, names
from embedscore.bundles.contents import Use
from embedscore.errors import one_of
from embedscore.metrics.base.core import Core, ReferenceScorer
from embedscore.metrics.base.metric import Metric, Option, register
from embedscore.metrics.base.model import open_model
from embedscore.metrics.base.results import Field, Scores
from embedscore.metrics.base.settings import Settings
from embedscore.text.overflow import check_length
from embedscore.text.packed import Ids
from embedscore.text.rows import Row

_FIELDS = ("precision", "recall", "f1")
_DIRECTIONS = ("both", "precision", "recall")
_LOWEST = -20.0  # a uniform guess over BART's words gets -10.8


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class BARTScores(Scores):
    """What `BARTScorer.score` returns. Each array has an entry for each candidate, in order.

    The scores are mean log-probabilities, so 0 is the highest. One that was not asked for is NaN.

    Attributes:
        precision: That of the candidate's tokens, given the reference.
        recall: That of the reference's tokens, given the candidate.
        f1: Their arithmetic mean. With several references, each of the three is its maximum.
        truncated: Whether any text of the row was cut to the window.
        empty: Whether the candidate, or every reference, was blank. It gets the model's number.
        signature: Every setting that moves a score. Compare only scores with the same one.
    """

    precision: NDArray[np.float64]
    recall: NDArray[np.float64]
    f1: NDArray[np.float64]
    truncated: NDArray[np.bool_]
    empty: NDArray[np.bool_]
    signature: str


@dataclass(frozen=True, eq=False)
class _Likelihood(Core):
    direction: str

    @property
    def signature(self) -> str:
        return self.model.signature(direction=self.direction)

    def score(self, rows: Sequence[Row]) -> BARTScores:
        rows = self.model.answers(rows)
        best = np.full((len(rows), len(_FIELDS)), np.nan)
        truncated = np.zeros(len(rows), bool)
        read = cache(self.model.reader.read)
        pairs = []
        owners = []
        for index, row in enumerate(rows):
            for number, reference in row.real_references():
                sides = read(row.candidate), read(reference)
                for tokens, place in zip(sides, (None, number), strict=True):
                    check_length(tokens, self.model.settings.overflow, index, place)
                    truncated[index] |= tokens.truncated
                pairs.append((sides[1].ids, sides[0].ids))
                owners.append(index)
        values = np.full((len(pairs), len(_FIELDS)), np.nan)
        if self.direction == "both":
            found = self._likelihoods([*pairs, *((b, a) for a, b in pairs)], len(rows))
            values[:, :2] = found.reshape(2, -1).T
        elif self.direction == "precision":
            values[:, 0] = self._likelihoods(pairs, len(rows))
        else:
            values[:, 1] = self._likelihoods([(b, a) for a, b in pairs], len(rows))
        values[:, 2] = values[:, :2].mean(axis=1)
        np.fmax.at(best, np.array(owners, np.int64), values)
        return BARTScores(
            **dict(zip(_FIELDS, best.T.copy(), strict=True)),
            truncated=truncated,
            empty=np.array([row.is_blank for row in rows], bool),
            signature=self.signature,
        )

    def _likelihoods(self, pairs: Sequence[tuple[Ids, Ids]], share: float) -> Floats:
        """Of each target, given its source. Each part of a long one takes its best source part."""
        parts = [list(self._aligned(source, target)) for source, target in pairs]
        flat = [(source, target) for its in parts for sources, target in its for source in sources]
        found = iter(self.model.decoder.likelihoods(flat, share).tolist())
        values = np.empty(len(pairs))
        for index, its in enumerate(parts):
            best = [max(next(found) for _ in sources) for sources, _ in its]
            values[index] = np.average(best, weights=[len(target) for _, target in its])
        return values

    def _aligned(self, source: Ids, target: Ids) -> Iterator[tuple[list[Ids], Ids]]:
        """Each part of the target, with the parts of the source that lie as far into their text."""
        sources, targets = map(self.model.reader.parts, (source, target))
        for index, part in enumerate(targets):
            first = index * len(sources) // len(targets)
            last = -(-(index + 1) * len(sources) // len(targets))
            yield sources[first:last], part


class BARTScorer(ReferenceScorer[BARTScores]):
    """Scores texts by how likely BART finds each, given the other, which may be a source.

    One scorer may be called from many threads, pickled, and used after a fork.

    Args:
        model: A BART, as a Hub name, a checkpoint folder or a bundle. By default, bart-large-cnn.
        direction: "precision" or "recall" computes only that field, in half the time.
        device, dtype, revision, threads, max_length, overflow, gpu_memory_mb: As for `BERTScorer`.
        strip_reasoning: Likewise.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        direction: str = "both",
        device: str = "auto",
        dtype: str = "auto",
        revision: str | None = None,
        threads: int | None = None,
        max_length: int | None = None,
        overflow: str = "window",
        gpu_memory_mb: int | None = None,
        strip_reasoning: bool | str = True,
    ) -> None:
        settings = Settings.among(locals())
        one_of("direction", direction, _DIRECTIONS)
        place = names.locate(catalog.LIKELIHOOD_MODEL if model is None else model, revision)
        self._core = _Likelihood(open_model(place, METRIC, settings, lambda i: i.layers), direction)


METRIC = Metric(
    name="bartscore",
    title="BARTScore",
    purpose="How likely is one text, given the other?",
    scorer=BARTScorer,
    result=BARTScores,
    fields=tuple(Field(name, low=_LOWEST, high=0.0) for name in _FIELDS),
    main="f1",
    narrowed_by="direction",
    use=Use.LIKELIHOOD,
    model_flag="bart_model",
    options=(
        Option(
            "direction",
            "precision or recall, to compute only that (default: both)",
            choices=_DIRECTIONS,
        ),
    ),
)
register(METRIC)
