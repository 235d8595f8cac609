"""A baseline or an IDF table from the user's own corpus."""

import heapq
from collections.abc import Iterable
from dataclasses import replace

import xxhash

from embedscore.errors import EmbedScoreError, whole_number
from embedscore.metrics.base.scorer import Scorer
from embedscore.metrics.bertscore.baseline import FittedBaseline
from embedscore.metrics.bertscore.fitted_files import identity
from embedscore.metrics.bertscore.idf import IdfTable, count_corpus
from embedscore.metrics.bertscore.matching import matching_of
from embedscore.text.overflow import TooLongError
from embedscore.text.rows import Row, clean_each


def fit_idf(scorer: Scorer, texts: Iterable[str]) -> IdfTable:
    """Count in how many texts each token occurs.

    Args:
        scorer: One that matches tokens. Any other model or tokenizer refuses the table.
        texts: The corpus. It is read once, so it may be of any size.

    Returns:
        A table to pass as `idf`, or to `save`.
    """
    model = matching_of(scorer).model
    return count_corpus(
        clean_each(texts, "texts"), model, may_be_blank=False, fitted_on=identity(model)
    )


def fit_baseline(
    scorer: Scorer, texts: Iterable[str], *, pairs: int = 1000, seed: int = 0
) -> FittedBaseline:
    """Find the mean raw scores of random pairs of different texts.

    Args:
        scorer: One that matches tokens, with the IDF that you will score with.
        texts: The corpus. Repeats and blanks are left out.
        pairs: How many to score.
        seed: Chooses them.

    Returns:
        A baseline to pass as `rescale`, or to `save`.
    """
    whole_number("pairs", pairs, 1)
    whole_number("seed", seed, 0)
    raw = replace(matching_of(scorer), baseline=None)
    sample = [
        text for text in _sample(clean_each(texts, "texts"), pairs + 1, seed) if raw.read(text)
    ]
    size = len(sample)
    if size < 2:
        raise EmbedScoreError(f"A baseline needs at least 2 different texts, and got {size}.")
    # The sample is in random order. Each text meets the next, then the one after, and so on.
    count = min(pairs, size * (size - 1))
    rows = [Row(sample[i % size], (sample[(i + 1 + i // size) % size],)) for i in range(count)]
    try:
        scores = raw.weighted_for(sample).score(rows)
    except TooLongError as error:
        raise EmbedScoreError(error.at("A text of the corpus")) from error
    baseline = FittedBaseline(
        precision=float(scores.precision.mean()),
        recall=float(scores.recall.mean()),
        f1=float(scores.f1.mean()),
        pairs=count,
        layer=raw.model.layer,
        _fitted_on=identity(raw.model),
    )
    if max(baseline.precision, baseline.recall, baseline.f1) > 1 - 1e-4:
        raise EmbedScoreError("The corpus's texts are all alike to this model. Give varied ones.")
    return baseline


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
