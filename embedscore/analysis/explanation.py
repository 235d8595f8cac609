"""Why this BERTScore?"""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from embedscore.engine.spans import token_spans
from embedscore.engine.tokens import Ids
from embedscore.errors import EmbedScoreError, describe
from embedscore.metrics.bertscore import BERTScorer
from embedscore.metrics.chunks import Chunk, check_length
from embedscore.metrics.idf import Weighting
from embedscore.metrics.matching import Matcher
from embedscore.metrics.pairs import is_list, read_rows
from embedscore.metrics.scorers import SCORE_NAMES

WEAK = 0.4  # the strength under which a token counts as left out or added
_LARGEST_MATRIX = 1 << 22
# Their scores place "unrelated" on a model's scale, which differs widely between models.
_UNRELATED = (
    "Snow closed two mountain passes overnight, so lorries queued near Bergen.",
    "She whisked eggs with sugar before folding in some melted chocolate.",
    "Interest payments rose faster than revenue during the third quarter.",
    "My nephew collects fossils and wants a microscope for his birthday.",
)
_chance_levels: "WeakKeyDictionary[BERTScorer, float]" = WeakKeyDictionary()


@dataclass(frozen=True, slots=True, kw_only=True)
class Token:
    text: str
    start: int
    end: int
    """Its characters in the text as it was given. A start or end token has none."""
    weight: float
    """A side's weights sum to 1."""
    match: int
    """The index of the most similar token on the other side."""
    similarity: float
    """To that token, rescaled if the scorer rescales. Weighted, these sum to the side's score."""
    strength: float
    """The similarity from 0, as in unrelated texts, to 1."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Alignment:
    """The candidate against one reference. With a blank side, there are no tokens."""

    candidate: str
    reference: str
    precision: float
    recall: float
    f1: float
    candidate_tokens: list[Token]
    reference_tokens: list[Token]
    added: list[str]
    """The candidate's words that have only weak matches."""
    left_out: list[str]
    """The reference's."""
    cosines: NDArray[np.float32] | None = field(repr=False)
    """Raw, with a row for each candidate token. None past four million."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Explanation:
    precision: float
    recall: float
    f1: float
    winners: dict[str, int]
    """For each of the three, the index of the reference that gave it."""
    alignments: list[Alignment]
    """One for each reference."""
    truncated: bool
    signature: str

    @property
    def best(self) -> Alignment:
        """That of the reference which gave the F1."""
        return self.alignments[self.winners["f1"]]


def explain(scorer: BERTScorer, candidate: str, reference: str | Iterable[str]) -> Explanation:
    """Each token's best match. `reference` is a text, or a list of texts."""
    if not isinstance(scorer, BERTScorer):
        raise EmbedScoreError(
            f"Only BERTScore matches tokens. Give a BERTScorer, not {describe(scorer)}."
        )
    given = list(reference) if is_list(reference) else [reference]
    [row], model = read_rows([candidate], [given]), scorer._model
    texts = [model.reader.read(text) for text in (row.candidate, *row.references)]
    for index, tokens in enumerate(texts):
        check_length(tokens, model.settings.overflow, 0, index - 1 if index else None)
    weighting = scorer._weighting_for(row.references)
    aligner = _Aligner(scorer, [candidate, *map(str, given)], [t.ids for t in texts], weighting)
    alignments = [aligner.align(index) for index in range(1, len(texts))]
    table = {
        name: [getattr(each, name) for each in alignments] for name in SCORE_NAMES["bertscore"]
    }
    return Explanation(
        **{name: max(values) for name, values in table.items()},
        winners={name: int(np.argmax(values)) for name, values in table.items()},
        alignments=alignments,
        truncated=any(tokens.truncated for tokens in texts),
        signature=scorer._signature(weighting.label),
    )


class _Aligner:
    """Text 0 is the candidate."""

    def __init__(
        self, scorer: BERTScorer, texts: list[str], ids: list[Ids], weighting: Weighting
    ) -> None:
        self._model, self._texts, self._ids = scorer._model, texts, ids
        self._floors = scorer._baseline.values if scorer._baseline else (0.0, 0.0, 0.0)
        self._matcher, self._chance = Matcher(Chunk(ids), self._model, weighting), _chance(scorer)

    def align(self, index: int) -> Alignment:
        values, sides, cosines = np.zeros(3), (list[Token](), list[Token]()), None
        if min(len(self._ids[0]), len(self._ids[index])) > self._model.reader.wrapping:
            [values] = self._matcher.scores([(0, index)])
            sides = self._tokens(0, index), self._tokens(index, 0)
            if len(self._ids[0]) * len(self._ids[index]) <= _LARGEST_MATRIX:
                [cosines] = self._matcher.cosines(0, index)
        precision, recall, f1 = ((values - self._floors) / (1 - np.array(self._floors))).tolist()
        candidate, reference = self._texts[0], self._texts[index]
        return Alignment(
            candidate=candidate,
            reference=reference,
            precision=precision,
            recall=recall,
            f1=f1,
            candidate_tokens=sides[0],
            reference_tokens=sides[1],
            added=_weak_words(candidate, *sides),
            left_out=_weak_words(reference, *sides[::-1]),
            cosines=cosines,
        )

    def _tokens(self, index: int, other: int) -> list[Token]:
        text, ids, model = self._texts[index], self._ids[index].tolist(), self._model
        before, after = len(model.reader.before), len(model.reader.after)
        lead, end = len(text) - len(text.lstrip()), len(text.rstrip())
        inner = token_spans(
            model.bundle, model.tokenizer, text.strip(), ids[before : len(ids) - after]
        )
        spans = (
            [(lead, lead)] * before
            + [(a + lead, b + lead) for a, b in inner]
            + [(end, end)] * after
        )
        best = [(b.argmax(axis=1), b.max(axis=1)) for b in self._matcher.cosines(index, other)]
        matches, cosines = (np.concatenate(parts).tolist() for parts in zip(*best, strict=True))
        floor, weights = self._floors[index > 0], self._matcher.weights[index].tolist()
        return [
            Token(
                text=text[start:stop],
                start=start,
                end=stop,
                weight=weight,
                match=match,
                similarity=(min(cosine, 1.0) - floor) / (1 - floor),
                strength=min(1.0, max(0.0, (cosine - self._chance) / (1 - self._chance))),
            )
            for (start, stop), weight, match, cosine in zip(
                spans, weights, matches, cosines, strict=True
            )
        ]


def _chance(scorer: BERTScorer) -> float:
    if scorer not in _chance_levels:
        model = scorer._model
        chunk = Chunk([model.reader.read(text).ids for text in _UNRELATED])
        pairs = [(left, right) for right in range(len(_UNRELATED)) for left in range(right)]
        level = Matcher(chunk, model, Weighting(None, model)).scores(pairs)[:, 2].mean()
        _chance_levels[scorer] = min(float(level), 0.999)
    return _chance_levels[scorer]


def _weak_words(text: str, tokens: list[Token], others: list[Token]) -> list[str]:
    """Runs of words whose tokens are weak on average, and did not match their own like."""
    words: list[list[Token]] = []
    for token in (token for token in tokens if token.text.strip()):
        last = words[-1][-1] if words else None
        if last and (last.end > token.start or _is_inside_word(text, token.start)):
            words[-1].append(token)
        else:
            words.append([token])
    runs: list[list[int]] = []
    follows = False
    for word in words:
        is_weak = (
            any(t.weight for t in word)
            and np.mean([t.strength for t in word]) < WEAK
            and any(t.text.casefold() != others[t.match].text.casefold() for t in word)
        )
        if is_weak and follows:
            runs[-1][1] = word[-1].end
        elif is_weak:
            runs.append([word[0].start, word[-1].end])
        follows = bool(is_weak)
    phrases = (" ".join(text[start:end].split()).strip(" ,.;:，。") for start, end in runs)
    return list(filter(None, phrases))


def _is_inside_word(text: str, at: int) -> bool:
    """In Thai, Chinese and Japanese, which have no spaces, each token is taken for a word."""
    return all(
        unicodedata.category(char)[0] in "LMN" and char < "\u0e00" for char in text[at - 1 : at + 1]
    )
