"""A baseline or an IDF table from the user's own corpus."""

import heapq
from collections.abc import Iterable, Iterator

import numpy as np
import xxhash

from embedscore.errors import EmbedScoreError, describe, whole_number
from embedscore.metrics.baseline import FittedBaseline
from embedscore.metrics.bertscore import BERTScorer
from embedscore.metrics.chunks import TooLongError
from embedscore.metrics.idf import IdfTable, count_corpus
from embedscore.metrics.pairs import Row, clean_text, ordered
from embedscore.metrics.stored import identity


def fit_idf(scorer: BERTScorer, texts: Iterable[str]) -> IdfTable:
    """Count the corpus with the scorer's tokenizer. Any other model refuses the table."""
    table = count_corpus(_checked(scorer, texts), scorer._model, may_be_blank=False)
    table._fitted_on = identity(scorer._model)
    return table


def fit_baseline(
    scorer: BERTScorer, texts: Iterable[str], *, pairs: int = 1000, seed: int = 0
) -> FittedBaseline:
    """The mean raw scores of random pairs of different texts. Repeats and blanks are left out."""
    whole_number("pairs", pairs, 1)
    whole_number("seed", seed, 0)
    texts, model = _checked(scorer, texts), scorer._model
    sample = [text for text in _sample(texts, pairs + 1, seed) if scorer._read(text)]
    if (size := len(sample)) < 2:
        raise EmbedScoreError(f"A baseline needs at least 2 different texts, and got {size}.")
    # The sample is in random order. Each text meets the next, then the one after, and so on.
    count = min(pairs, size * (size - 1))
    rows = [Row(sample[i % size], (sample[(i + 1 + i // size) % size],)) for i in range(count)]
    try:
        scores = scorer._score(rows, scorer._weighting_for(sample), None)
    except TooLongError as error:
        raise EmbedScoreError(error.at("A text of the corpus")) from error
    precision, recall, f1 = (
        float(np.mean(v)) for v in (scores.precision, scores.recall, scores.f1)
    )
    if max(precision, recall, f1) > 1 - 1e-4:
        raise EmbedScoreError("The corpus's texts are all alike to this model. Give varied ones.")
    return FittedBaseline(
        precision=precision,
        recall=recall,
        f1=f1,
        pairs=count,
        layer=model.layer,
        _fitted_on=identity(model),
    )


def _checked(scorer: object, texts: Iterable[str]) -> Iterator[str]:
    if not isinstance(scorer, BERTScorer):
        raise EmbedScoreError(
            f"Only BERTScore has this. Give a BERTScorer, not {describe(scorer)}."
        )
    return (clean_text(text, f"texts[{i}]") for i, text in enumerate(ordered(texts, "texts")))


def _sample(texts: Iterable[str], size: int, seed: int) -> list[str]:
    """The distinct texts with the highest hashes: a fair sample, from one pass in any order."""
    heap: list[tuple[int, str]] = []
    kept: set[str] = set()
    for text in texts:
        if text and text not in kept:
            kept.add(text)
            heapq.heappush(heap, (xxhash.xxh3_64_intdigest(text.encode(), seed), text))
            if len(heap) > size:
                kept.remove(heapq.heappop(heap)[1])
    return [text for _, text in sorted(heap)]
