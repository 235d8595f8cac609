"""The metrics of overlap, as sacrebleu, rouge-score and NLTK compute them."""

import re
import threading
from collections.abc import Sequence
from functools import cache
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


def tokenizer_for(row: Row, tokenize: str | None) -> str | None:
    """What "auto" stands for in this row."""
    if tokenize != "auto":
        return tokenize
    texts = [text[:200] for text in row.references]
    if any(is_unspaced(text, but_for_chinese=True) for text in texts):
        return "char"
    return "zh" if any(map(is_unspaced, texts)) else "13a"


def _new_sacrebleu(tokenize: str | None, for_sentences: bool) -> Any:
    """BLEU with this tokenizer, or else chrF."""
    from sacrebleu import BLEU, CHRF

    return (
        BLEU(effective_order=for_sentences, tokenize=tokenize, force=True) if tokenize else CHRF()
    )


sacrebleu = cache(_new_sacrebleu)


class Corpus:
    """sacrebleu's corpus score, in parts. Its own would hold every n-gram at once."""

    def __init__(self, tokenize: str) -> None:
        self._tokenize = tokenize
        self._metrics: dict[str | None, Any] = {}  # by tokenizer
        self._reference_counts: set[int] = set()

    def statistics(self, rows: Sequence[Row]) -> list[list[int]]:
        """Each row's counts, whose sums make the score."""
        found = []
        for row in rows:
            name = tokenizer_for(row, self._tokenize)
            if name not in self._metrics:
                self._metrics[name] = _new_sacrebleu(name, for_sentences=False)
            streams = [[text] for text in row.references]
            found += self._metrics[name]._extract_corpus_statistics([row.candidate], streams)
            self._reference_counts.add(len(streams))
        return found

    def score(self, totals: list[int]) -> float:
        return float(next(iter(self._metrics.values()))._compute_score_from_stats(totals).score)

    @property
    def signature(self) -> str:
        counts = self._reference_counts
        for metric in self._metrics.values():
            metric.num_refs = min(counts) if len(counts) == 1 else -1
        return " ".join(str(metric.get_signature()) for metric in self._metrics.values())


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
