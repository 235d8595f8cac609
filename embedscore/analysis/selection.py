"""The best of several candidates, with no reference: minimum Bayes risk."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from embedscore.analysis.samples import Floats
from embedscore.errors import EmbedScoreError
from embedscore.metrics.bertscore import BERTScorer
from embedscore.metrics.chunks import Chunk, check_length
from embedscore.metrics.matching import Matcher
from embedscore.metrics.pairs import clean_text, ordered
from embedscore.metrics.results import Scores, from_columns
from embedscore.metrics.scorers import SCORE_NAMES, Scorer, main_scores, metric_of


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Selection:
    index: int
    text: str
    agreement: Floats
    """Each candidate's mean F1, or similarity, with the others."""
    signature: str


def all_pairs(scorer: Scorer, texts: Iterable[str]) -> Scores:
    """Scores as square arrays: [i, j] is text i as the candidate and text j as the reference.

    Each distinct text is encoded once, and all their vectors are in memory together.
    """
    texts = [clean_text(text, f"texts[{i}]") for i, text in enumerate(ordered(texts, "texts"))]
    chunk, seen = Chunk(), dict[bytes, int]()
    codes, is_cut = np.full(len(texts), -1), np.zeros(len(texts), bool)  # -1 is a blank
    overflow = scorer._model.settings.overflow
    for index, tokens in enumerate(map(scorer._read, texts)):
        if tokens is None:
            continue
        check_length(tokens, overflow, index, None)
        codes[index], is_cut[index] = (
            seen.setdefault(tokens.ids.tobytes(), len(seen)),
            tokens.truncated,
        )
        if len(seen) > len(chunk.texts):
            chunk.texts.append(tokens.ids)

    names, count = SCORE_NAMES[metric_of(scorer)], len(chunk.texts)
    values, is_blank = np.zeros((count + 1, count + 1, len(names))), np.arange(count + 1) == count
    if isinstance(scorer, BERTScorer):
        weighting = scorer._weighting_for(texts)
        signature = scorer._signature(weighting.label)
        if count:
            matcher, (left, right) = (
                Matcher(chunk, scorer._model, weighting),
                np.triu_indices(count),
            )
            values[left, right] = matcher.scores(np.stack([left, right], axis=1).tolist())
            values[right, left] = values[left, right][:, [1, 0, 2]]
            is_blank[:count] = matcher.totals == 0
        values = scorer._baseline.apply(values) if scorer._baseline else values
    else:
        signature, units = scorer.signature, scorer._embed(chunk)
        if count:
            rows = np.array([units[index] for index in range(count)])
            values[:count, :count, 0] = np.clip(np.einsum("ik,jk->ij", rows, rows), -1, 1)
    columns = dict(zip(names, np.moveaxis(values[np.ix_(codes, codes)], 2, 0), strict=True))
    flags = {"truncated": is_cut, "empty": is_blank[codes]}
    return from_columns(columns | {k: v[:, None] | v for k, v in flags.items()}, signature)


def select(scorer: Scorer, candidates: Iterable[str]) -> Selection:
    """The candidate that agrees most with the others. Repeats count, and a tie goes to the first.

    A blank is chosen only if all are blank.
    """
    candidates = list(ordered(candidates, "candidates"))  # type: ignore[arg-type]
    if not candidates:
        raise EmbedScoreError("There are no candidates to select from. Give at least one.")
    scores = all_pairs(scorer, candidates)
    values, others = main_scores(scores), ~np.eye(len(candidates), dtype=bool)
    agreement = values.mean(axis=1, where=others | (len(candidates) == 1))
    eligible = np.where(np.diag(scores.empty), -np.inf, agreement)
    index = int(np.argmax(eligible >= eligible.max() - 1e-9))
    return Selection(
        index=index, text=candidates[index], agreement=agreement, signature=scores.signature
    )
