"""Finds each token's best match in the other text, and the words that have none."""

import math
import unicodedata
from dataclasses import dataclass, field
from itertools import combinations
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from embedscore.engine.chunks import Chunk
from embedscore.metrics.base.model import Model
from embedscore.metrics.bertscore.baseline import Baseline
from embedscore.metrics.bertscore.idf import Weighting
from embedscore.metrics.bertscore.matching import FIELDS, Matcher, Matching
from embedscore.text.packed import Packed
from embedscore.text.tokenizers.offsets import Span, token_spans

WEAK = 0.4  # the strength under which a token counts as left out or added
_LARGEST_MATRIX = 1 << 22
# Their scores place "unrelated" on a model's scale, which differs widely between models.
_UNRELATED = (
    "Snow closed two mountain passes overnight, so lorries queued near Bergen.",
    "She whisked eggs with sugar before folding in some melted chocolate.",
    "Interest payments rose faster than revenue during the third quarter.",
    "My nephew collects fossils and wants a microscope for his birthday.",
)
_chance_levels: WeakKeyDictionary[Model, float] = WeakKeyDictionary()


@dataclass(frozen=True, slots=True, kw_only=True)
class Token:
    """One token, and its best match on the other side.

    Attributes:
        text, start, end: Its characters in the text as given. A start or end token has none.
        weight: A side's weights sum to 1.
        match: The index of the most similar token on the other side.
        similarity: To that token, rescaled if the scorer rescales. Weighted, these sum to the
            side's score.
        strength: The similarity from 0, as in unrelated texts, to 1.
    """

    text: str
    start: int
    end: int
    weight: float
    match: int
    similarity: float
    strength: float


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Alignment:
    """The candidate against one reference. With a blank side, there are no tokens.

    Attributes:
        added: The candidate's words that have only weak matches.
        left_out: The reference's.
        cosines: Raw, with a row for each candidate token. None past four million.
    """

    candidate: str
    reference: str
    precision: float
    recall: float
    f1: float
    candidate_tokens: list[Token]
    reference_tokens: list[Token]
    added: list[str]
    left_out: list[str]
    cosines: NDArray[np.float32] | None = field(repr=False)


class Aligner:
    """Text 0 is the candidate."""

    def __init__(self, matching: Matching, texts: list[str], tokens: Packed) -> None:
        self._model = matching.model
        self._texts = texts
        self._tokens = tokens
        self._baseline = matching.baseline or Baseline("none", (0.0, 0.0, 0.0))
        self._matcher = Matcher(Chunk(tokens), self._model, matching.weighting)
        self._chance = _chance(self._model)

    def align(self, index: int) -> Alignment:
        lengths = len(self._tokens[0]), len(self._tokens[index])
        values = np.zeros(len(FIELDS))
        candidate_tokens = []
        reference_tokens = []
        cosines = None
        if min(lengths) > self._model.reader.wrapping:
            [values] = self._matcher.scores(np.array([[0, index]]))
            candidate_tokens = self._matched(0, index)
            reference_tokens = self._matched(index, 0)
            if math.prod(lengths) <= _LARGEST_MATRIX:
                cosines = np.vstack(list(self._matcher.cosines(0, index)))
        precision, recall, f1 = self._baseline.apply(values).tolist()
        return Alignment(
            candidate=self._texts[0],
            reference=self._texts[index],
            precision=precision,
            recall=recall,
            f1=f1,
            candidate_tokens=candidate_tokens,
            reference_tokens=reference_tokens,
            added=_weak_words(self._texts[0], candidate_tokens, reference_tokens),
            left_out=_weak_words(self._texts[index], reference_tokens, candidate_tokens),
            cosines=cosines,
        )

    def _matched(self, index: int, other: int) -> list[Token]:
        text = self._texts[index]
        best = [(b.argmax(axis=1), b.max(axis=1)) for b in self._matcher.cosines(index, other)]
        matches, cosines = (np.concatenate(parts).tolist() for parts in zip(*best, strict=True))
        floor = self._baseline.values[FIELDS.index("recall" if index else "precision")]
        weights = self._tokens.split(self._matcher.weights)[index].tolist()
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
                self._spans(index), weights, matches, cosines, strict=True
            )
        ]

    def _spans(self, index: int) -> list[Span]:
        text = self._texts[index]
        reader = self._model.reader
        ids = self._tokens[index].tolist()
        inner = ids[len(reader.before) : len(ids) - len(reader.after)]
        spans = token_spans(self._model.bundle, reader.spec, text.strip(), inner)
        lead = len(text) - len(text.lstrip())
        end = len(text.rstrip())
        return (
            [(lead, lead)] * len(reader.before)
            + [(start + lead, stop + lead) for start, stop in spans]
            + [(end, end)] * len(reader.after)
        )


def _chance(model: Model) -> float:
    if model not in _chance_levels:
        chunk = Chunk(Packed.of([model.reader.read(text).ids for text in _UNRELATED]))
        pairs = np.array(list(combinations(range(len(_UNRELATED)), 2)))
        *_, f1 = Matcher(chunk, model, Weighting(None, model)).scores(pairs).T
        _chance_levels[model] = min(float(f1.mean()), 0.999)
    return _chance_levels[model]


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
