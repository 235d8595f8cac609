"""BLEU, chrF, ROUGE-L and METEOR. They run no model, and need the `analysis` extra."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from typing import Any, ClassVar, Generic, cast

import numpy as np
from numpy.typing import NDArray

from embedscore.backends.base import Floats
from embedscore.engine import progress
from embedscore.errors import EmbedScoreError, needs_extra, one_of, warn
from embedscore.metrics.base.calls import score_rows
from embedscore.metrics.base.metric import Metric, Option, find_metric, metric_of, register
from embedscore.metrics.base.results import CorpusScore, Field, Result, Scores, indexed_as
from embedscore.metrics.base.scorer import Scorer
from embedscore.metrics.base.signatures import make_signature, reasoning_in, setting_in
from embedscore.metrics.lexical import libraries
from embedscore.support.migrations import migrated
from embedscore.text.normal_form import normalised, normalised_row
from embedscore.text.overflow import Place
from embedscore.text.reader import MOST_CHARACTERS
from embedscore.text.reasoning import check_rule, in_a_signature, only_answers
from embedscore.text.rows import Row, Texts, read_rows

_BLEU_TOKENIZERS = ("auto", "13a", "intl", "zh", "char", "none")  # the others need downloads
_ROUGE_TOKENIZERS = ("auto", "ascii", "unicode")
_MOST_WORD_PAIRS = 25_000_000
_MOSTLY_ASCII = 0.1
_BLOCK_ROWS = 4096


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class _Flagged(Scores):
    truncated: NDArray[np.bool_]
    empty: NDArray[np.bool_]
    signature: str


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class BLEUScores(_Flagged):
    """`bleu` has each candidate's score, from 0 to 100."""

    bleu: NDArray[np.float64]


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class ChrFScores(_Flagged):
    """`chrf` has each candidate's score, from 0 to 100."""

    chrf: NDArray[np.float64]


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class ROUGELScores(_Flagged):
    """`rouge_l` has each candidate's F1, from 0 to 1."""

    rouge_l: NDArray[np.float64]


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class METEORScores(_Flagged):
    """`meteor` has each candidate's score, from 0 to 1."""

    meteor: NDArray[np.float64]


@migrated
class _Overlap(Scorer, Generic[Result]):
    _library: ClassVar[str]
    _is_quadratic: ClassVar[bool] = False  # whether each word meets every word of the other side

    def __init__(self, strip_reasoning: bool | str, **settings: object) -> None:
        check_rule(strip_reasoning)
        self._strip_reasoning = strip_reasoning
        with needs_extra("analysis", metric_of(self).name):
            self._load()
        self._sign(**settings)

    def _sign(self, **settings: object) -> None:
        metric = metric_of(self)
        settings |= in_a_signature(self._strip_reasoning)
        library = f"{self._library}-{metadata.version(self._library)}"
        self._signature = make_signature(metric.name, metric.formula, **settings, library=library)

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        """The signature is that of this release and its libraries, which do the scoring."""
        vars(self).update(state)
        self._sign(**({"tokenize": state["_tokenize"]} if "_tokenize" in state else {}))

    @property
    def signature(self) -> str:
        """Every setting that moves a score."""
        return self._signature

    def score(self, candidates: Iterable[str], references: Texts) -> Result:
        """Score each candidate against its references.

        Args:
            candidates: The generated texts.
            references: For each candidate a text, or a list of texts.

        Raises:
            EmbedScoreError: The lists differ in length, an entry is no text, or a row is too long.
        """
        rows = only_answers(read_rows(candidates, references), self._strip_reasoning)
        metric = metric_of(self)
        for index, row in enumerate(rows):
            self._check_size(row, index, metric.name)
        values = []
        for row in rows:
            values.append(min(self._score(row), metric.field().high))  # rounding may pass it
            progress.report(1)
        flags = {"truncated": [False] * len(rows), "empty": [row.is_blank for row in rows]}
        scores = metric.result_from({metric.main: values, **flags}, self.signature)
        return cast(Result, indexed_as(candidates, scores))

    @abstractmethod
    def _load(self) -> None: ...

    @abstractmethod
    def _score(self, row: Row) -> float: ...

    def _check_size(self, row: Row, index: int, name: str) -> None:
        for number, text in [(None, row.candidate), *enumerate(row.references)]:
            if len(text) > MOST_CHARACTERS:
                raise Place(index, number).too_long(
                    f"has over {MOST_CHARACTERS:,} characters, the most that are read. Shorten it."
                )
        if not self._is_quadratic:
            return
        own = len(libraries.words(row.candidate))
        other = max(len(libraries.words(text)) for text in row.references)
        if own * other > _MOST_WORD_PAIRS:
            raise Place(index, None).too_long(
                f"has {own:,} words against {other:,}, and {name} compares at most "
                f"{_MOST_WORD_PAIRS:,} pairs of words. Shorten them, or choose another metric."
            )


class _Sacrebleu(_Overlap[Result]):
    _library = "sacrebleu"
    _tokenize: str | None = None

    def corpus_score(self, candidates: Iterable[str], references: Texts) -> CorpusScore:
        """The score of all the texts together, which papers report. It is not the rows' mean."""
        rows = read_rows(candidates, references)
        starts = range(0, len(rows), _BLOCK_ROWS)
        return _of_corpus(self, (rows[start : start + _BLOCK_ROWS] for start in starts))

    def _load(self) -> None:
        libraries.sacrebleu(None, for_sentences=True)

    def _score(self, row: Row) -> float:
        texts = [text[:200] for text in (row.candidate, *row.references)]
        needs_char = any(libraries.is_unspaced(text, but_for_chinese=True) for text in texts)
        is_split = self._tokenize in (None, "auto", "char", "none") or (
            self._tokenize == "zh" and not needs_char
        )
        if not is_split and any(map(libraries.is_unspaced, texts)):
            warn(
                "A text has no spaces between its words, so BLEU takes whole clauses for words. "
                f"Set tokenize to {'char' if needs_char else 'zh'!r}."
            )
        metric = libraries.sacrebleu(
            libraries.tokenizer_for(row, self._tokenize), for_sentences=True
        )
        return float(metric.sentence_score(row.candidate, row.references).score)


def _of_corpus(scorer: Scorer, blocks: Iterable[Sequence[Row]]) -> CorpusScore:
    corpus = libraries.Corpus(setting_in(scorer.signature, "tokenize"))
    totals: list[int] = []
    for rows in filter(None, blocks):
        found = corpus.statistics(only_answers(rows, reasoning_in(scorer.signature)))
        totals = np.sum([*found, totals] if totals else found, axis=0).tolist()
    if not totals:
        raise EmbedScoreError("A corpus score needs at least one pair.")
    return CorpusScore(corpus.score(totals), corpus.signature)


def _corpus_shares(signature: str, rows: Sequence[Row]) -> Floats:
    """The jackknife's pseudo-values, moved so that their mean is the corpus score."""
    corpus = libraries.Corpus(setting_in(signature, "tokenize"))
    found = np.array(corpus.statistics(only_answers(rows, reasoning_in(signature))))
    totals = found.sum(axis=0)
    without_each = np.array([corpus.score(rest) for rest in (totals - found).tolist()])
    shares: Floats = (len(rows) - 1) * (without_each.mean() - without_each)
    return corpus.score(totals.tolist()) + shares


class BLEUScorer(_Sacrebleu[BLEUScores]):
    """BLEU (Papineni et al., 2002), by sacrebleu.

    Args:
        tokenize: sacrebleu's "13a", "intl", "zh", "char" or "none". "auto" is "13a", but "zh" for
            a Chinese reference and "char" for another with no spaces between its words.
        strip_reasoning: As for `BERTScorer`.
    """

    def __init__(self, *, tokenize: str = "auto", strip_reasoning: bool | str = True) -> None:
        one_of("tokenize", tokenize, _BLEU_TOKENIZERS)
        self._tokenize = tokenize
        super().__init__(strip_reasoning, tokenize=tokenize)


class ChrFScorer(_Sacrebleu[ChrFScores]):
    """chrF (Popović, 2015), by sacrebleu."""

    def __init__(self, *, strip_reasoning: bool | str = True) -> None:
        super().__init__(strip_reasoning)


class ROUGELScorer(_Overlap[ROUGELScores]):
    """ROUGE-L (Lin, 2004), by rouge-score, with no stemming.

    Args:
        tokenize: "ascii" is rouge-score's own, which drops every other letter, and "unicode" keeps
            them. "auto" keeps them against a reference that is over a tenth such letters.
        strip_reasoning: As for `BERTScorer`.
    """

    _library = "rouge-score"
    _is_quadratic = True

    def __init__(self, *, tokenize: str = "auto", strip_reasoning: bool | str = True) -> None:
        one_of("tokenize", tokenize, _ROUGE_TOKENIZERS)
        self._tokenize = tokenize
        super().__init__(strip_reasoning, tokenize=tokenize)

    def _load(self) -> None:
        libraries.rouge_l(False)

    def _score(self, row: Row) -> float:
        row = row if self._tokenize == "ascii" else normalised_row(row)
        return max(self._against(text, row.candidate) for text in row.references)

    def _against(self, reference: str, candidate: str) -> float:
        any_script = self._tokenize == "unicode"
        if self._tokenize == "auto":
            any_script = libraries.foreign_share(reference) > _MOSTLY_ASCII
        return float(libraries.rouge_l(any_script).score(reference, candidate)["rougeL"].fmeasure)


class METEORScorer(_Overlap[METEORScores]):
    """METEOR (Banerjee and Lavie, 2005), by NLTK, whose WordNet must be installed."""

    _library = "nltk"
    _is_quadratic = True

    def __init__(self, *, strip_reasoning: bool | str = True) -> None:
        super().__init__(strip_reasoning)

    def _load(self) -> None:
        libraries.load_wordnet()

    def _score(self, row: Row) -> float:
        return libraries.meteor(normalised_row(row))


_PURPOSES = {
    "bleu": "Shared runs of words, as in papers on translation",
    "chrf": "Shared runs of characters, in any language",
    "rouge-l": "The longest sequence of shared words, as in papers on summaries",
    "meteor": "Shared words, stems and synonyms",
}


def _describe(
    name: str, title: str, scorer: type[Scorer], result: type[Scores], high: float
) -> Metric:
    text = f"for BLEU, {', '.join(_BLEU_TOKENIZERS)}; for ROUGE-L, {', '.join(_ROUGE_TOKENIZERS)}"
    tokenizes = scorer in (BLEUScorer, ROUGELScorer)
    return Metric(
        name=name,
        title=title,
        purpose=_PURPOSES[name],
        scorer=scorer,
        result=result,
        fields=(Field(name, low=0.0, high=high),),
        main=name,
        is_usual=True,
        formula=1 if issubclass(scorer, _Sacrebleu) else 3,
        options=(Option("tokenize", text),) if tokenizes else (),
        of_corpus=_of_corpus if issubclass(scorer, _Sacrebleu) else None,
        corpus_shares=_corpus_shares if issubclass(scorer, _Sacrebleu) else None,
        suited_to=_rouge_for if scorer is ROUGELScorer else None,
    )


def _rouge_for(rows: Sequence[Row]) -> dict[str, str]:
    sample = normalised("".join(row.references[0][:200] for row in rows[:500]))
    return {"tokenize": "auto" if libraries.foreign_share(sample) <= 1 / 200 else "unicode"}


METRICS = [
    register(_describe("bleu", "BLEU", BLEUScorer, BLEUScores, high=100.0)),
    register(_describe("chrf", "chrF", ChrFScorer, ChrFScores, high=100.0)),
    register(_describe("rouge-l", "ROUGE-L", ROUGELScorer, ROUGELScores, high=1.0)),
    register(_describe("meteor", "METEOR", METEORScorer, METEORScores, high=1.0)),
]


def lexical_scores(
    metric: str, candidates: Iterable[str], references: Iterable[str | Iterable[str]]
) -> Floats:
    """Score each candidate by the words or characters that it shares with its references.

    Args:
        metric: "bleu" or "chrf", from 0 to 100; or "rouge-l" (its F1) or "meteor", from 0 to 1.
        candidates: The generated texts.
        references: For each candidate a text, or a list of texts.
    """
    one_of("metric", metric, [each.name for each in METRICS])
    described = find_metric(metric)
    rows = read_rows(candidates, references)
    return described.values(score_rows(described.open(**described.settings_for(rows)), rows))
