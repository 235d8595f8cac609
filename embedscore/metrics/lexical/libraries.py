"""The metrics of overlap, as sacrebleu, rouge-score and NLTK compute them."""

import re
import threading
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import zip_longest
from types import SimpleNamespace
from typing import Any

from embedscore.errors import EmbedScoreError
from embedscore.support.forks import PerProcess
from embedscore.text.rows import Row

_CHINESE = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0002fa1f"
# Thai, Lao, Tibetan, Burmese, Khmer and kana. They too have no spaces between words.
_OTHER_UNSPACED = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\uff66-\uff9f"
_UNSPACED = _CHINESE + _OTHER_UNSPACED
_WORD = re.compile(
    f"[{_UNSPACED}]|(?:(?![{_UNSPACED}_])[\\w\u0300-\u036f\u0900-\u0963\u0970-\u0dff])+"
)
_reading_wordnet = PerProcess(threading.Lock)  # NLTK seeks in files that all threads share


class NoWordNetError(EmbedScoreError):
    """METEOR's data is not installed."""


def words(text: str) -> list[str]:
    """A text with none, such as one of emoji, has its characters instead."""
    return _WORD.findall(text.lower()) or list("".join(text.split()))


def is_unspaced(text: str, but_for_chinese: bool = False) -> bool:
    script = _OTHER_UNSPACED if but_for_chinese else _UNSPACED
    return not text.isascii() and len(re.findall(f"[{script}]", text)) > len(text) / 4


def foreign_share(text: str) -> float:
    """Of its characters, the letters outside ASCII. rouge-score's tokenizer drops them."""
    if text and not re.search("[A-Za-z0-9]", text):
        return 1.0  # it would drop all
    return sum(char.isalpha() and not char.isascii() for char in text) / max(len(text), 1)


def new_sacrebleu(tokenize: str | None, for_sentences: bool) -> Any:
    """BLEU with this tokenizer, or else chrF."""
    from sacrebleu import BLEU, CHRF

    return (
        BLEU(effective_order=for_sentences, tokenize=tokenize, force=True) if tokenize else CHRF()
    )


def corpus_score(metric: Any, blocks: Iterable[Sequence[Row]]) -> tuple[float, str]:
    """With sacrebleu's signature. Its own `corpus_score` would hold every n-gram at once."""
    totals: list[int] = []
    counts = set()
    for rows in filter(None, blocks):
        # None marks a reference that a row lacks.
        streams = list(zip_longest(*(row.references for row in rows)))
        found = metric._extract_corpus_statistics([row.candidate for row in rows], streams)
        totals = [sum(column) for column in zip(*found, *([totals] if totals else []), strict=True)]
        counts.add(metric.num_refs)
    if not totals:
        raise EmbedScoreError("A corpus score needs at least one pair.")
    metric.num_refs = counts.pop() if len(counts) == 1 else -1
    return float(metric._compute_score_from_stats(totals).score), str(metric.get_signature())


@cache
def rouge_l(any_script: bool) -> Any:
    from rouge_score.rouge_scorer import RougeScorer
    from rouge_score.tokenizers import DefaultTokenizer

    tokenizer = SimpleNamespace(tokenize=words) if any_script else DefaultTokenizer()
    return RougeScorer(["rougeL"], tokenizer=tokenizer)


def load_wordnet() -> None:
    from nltk.corpus import wordnet

    try:
        with _reading_wordnet.get():
            wordnet.ensure_loaded()
    except LookupError as error:
        raise NoWordNetError(
            "METEOR needs WordNet. Install it with: python -m nltk.downloader wordnet"
        ) from error
    except OSError as error:
        raise NoWordNetError(
            f"NLTK cannot read WordNet, which METEOR needs: {error}. Install it again with: "
            "python -m nltk.downloader wordnet"
        ) from error


def meteor(row: Row) -> float:
    from nltk.translate.meteor_score import meteor_score

    with _reading_wordnet.get():
        return float(meteor_score(list(map(words, row.references)), words(row.candidate)))
