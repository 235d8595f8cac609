"""The usual metrics of overlap, for comparison with ours."""

import re
from collections.abc import Callable, Iterable
from types import SimpleNamespace

import numpy as np

from embedscore.analysis.samples import Floats
from embedscore.errors import EmbedScoreError, needs_extra, one_of
from embedscore.text.rows import Row, read_rows

NAMES = ("bleu", "chrf", "rouge-l", "meteor")
_MOST_WORD_PAIRS = 25_000_000
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Chinese characters
_WORD = re.compile(
    f"[{_UNSPACED}]|(?:(?![{_UNSPACED}_])[\\w\u0300-\u036f\u0900-\u0963\u0970-\u0dff])+"
)


class NoWordNetError(EmbedScoreError):
    """METEOR's data is not installed."""


def lexical_scores(
    metric: str, candidates: Iterable[str], references: Iterable[str | Iterable[str]]
) -> Floats:
    """Score each candidate by the words or characters that it shares with its references.

    Args:
        metric: "bleu" or "chrf", from 0 to 100; or "rouge-l" (its F1) or "meteor", from 0 to 1.
        candidates: The generated texts.
        references: For each candidate a text, or a list of texts.
    """
    one_of("metric", metric, NAMES)
    rows = read_rows(candidates, references)
    if metric in ("rouge-l", "meteor"):
        _check_sizes(metric, rows)
    with needs_extra("analysis", metric):
        score = _scorer(metric, "".join(row.references[0][:200] for row in rows[:500]))
    return np.array([score(row) for row in rows], np.float64)


def _check_sizes(metric: str, rows: list[Row]) -> None:
    """These two set each word against every word of the other side."""
    for index, row in enumerate(rows):
        own = len(_words(row.candidate))
        other = max(len(_words(text)) for text in row.references)
        if own * other > _MOST_WORD_PAIRS:
            raise EmbedScoreError(
                f"Row {index + 1} has {own:,} words against {other:,}, and {metric} compares at "
                f"most {_MOST_WORD_PAIRS:,} pairs of words. Shorten them, or choose another metric."
            )


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _scorer(metric: str, sample: str) -> Callable[[Row], float]:
    if metric == "rouge-l":
        from rouge_score.rouge_scorer import RougeScorer

        # Its own tokenizer drops every letter outside ASCII.
        is_english = sum(c.isalpha() and not c.isascii() for c in sample) <= len(sample) / 200
        rouge = RougeScorer(
            ["rougeL"], tokenizer=None if is_english else SimpleNamespace(tokenize=_words)
        )
        return lambda row: rouge.score_multi(row.references, row.candidate)["rougeL"].fmeasure
    if metric == "meteor":
        from nltk.corpus import wordnet
        from nltk.translate.meteor_score import meteor_score

        try:
            wordnet.ensure_loaded()
        except LookupError as error:
            raise NoWordNetError(
                "METEOR needs WordNet. Install it with: python -m nltk.downloader wordnet"
            ) from error
        return lambda row: meteor_score(list(map(_words, row.references)), _words(row.candidate))
    from sacrebleu import BLEU, CHRF

    is_unspaced = len(re.findall(f"[{_UNSPACED}]", sample)) > len(sample) / 4
    bleu = BLEU(effective_order=True, tokenize="char" if is_unspaced else "13a")
    chosen = bleu if metric == "bleu" else CHRF()
    return lambda row: chosen.sentence_score(row.candidate, row.references).score
