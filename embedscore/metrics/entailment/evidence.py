"""Sets each sentence of a text against the sentences of its sources that are most like it."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from embedscore.backends.base import Floats, Placed
from embedscore.engine.chunks import Chunk, Distinct
from embedscore.metrics.base.model import Model
from embedscore.metrics.entailment.inference import PLAIN, Frame, infer
from embedscore.metrics.entailment.sentences import Sentence, split_sentences
from embedscore.text.overflow import Place
from embedscore.text.pairs import Pair
from embedscore.text.reader import MOST_CHARACTERS, MOST_TOKENS

MOST_COMPARISONS = 100_000  # of a claim with a sentence of its sources, in one row
# After a long premise, a model finds entailment too readily. So a claim gets one only if two
# sentences match it less well than this, as when it sums up several in its own words. The
# probability that it then gets is squared.
_NEAR_COPY = 0.85
_FEW_SENTENCES = 2
_WEAKEST_TOKENS = 3  # one made-up name or number is enough to make a claim false
_MOST_SENTENCES = 8
_NEARLY_AS_GOOD = 0.1  # then the shorter passage is the evidence


class Case(NamedTuple):
    """A text, and the sources that it is held to."""

    text: str
    sources: Sequence[str]
    text_place: Place
    source_place: Place
    frame: Frame = PLAIN


class Finding(NamedTuple):
    claim: Sentence
    entailment: float  # by the passage that gives the most
    contradiction: float  # by the passage that gives the least
    likeness: float  # how well its least matched tokens are matched, anywhere in the sources
    evidence: str


class _Passage(NamedTuple):
    """A sentence of a source."""

    source: int
    sentence: Sentence


class _Split(NamedTuple):
    case: Case
    claims: list[Sentence]
    passages: list[_Passage]
    room: int  # for the tokens of a claim and its premise


class _Search(NamedTuple):
    likeness: float
    premises: list[list[_Passage]]  # the shortest first


class ClaimChecker:
    """Keeps the sentences of the texts that it has seen, so it serves one step of one call."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._reader = model.classifier.reader
        self._sentences = cache(self._split_text)

    def check(self, cases: Sequence[Case], share: float = 0.0) -> list[list[Finding]]:
        """A finding for each claim of each case. Reports `share` rows of progress."""
        splits = [self._split(case) for case in cases]  # so that a refusal comes at once
        findings = []
        for group in self._groups(splits):
            findings += self._check(group, share * len(group) / len(cases))
        return findings

    def check_size(self, case: Case) -> None:
        """Refuses what `check` would, before any work."""
        self._split(case)

    def _split(self, case: Case) -> _Split:
        room = self._reader.room - 2 * len(self._reader.ids(case.frame.around("")))
        most = max(room // 3, 1) + self._reader.texts.wrapping
        claims = [each.sentence for each in self._read([case.text], most, case.text_place)]
        passages = self._read(case.sources, most, case.source_place)
        if len(claims) * len(passages) > MOST_COMPARISONS:
            raise case.text_place.too_long(
                f"has {len(claims):,} sentences to check against {len(passages):,}, and the limit "
                f"is {MOST_COMPARISONS:,} for the two multiplied. Split the row."
            )
        return _Split(case, claims, passages, room)

    def _read(self, texts: Sequence[str], most: int, place: Place) -> list[_Passage]:
        if sum(map(len, texts)) <= MOST_CHARACTERS:
            found = [
                _Passage(index, sentence)
                for index, text in enumerate(texts)
                for sentence in self._sentences(text, most)
            ]
            if sum(len(each.sentence.tokens.ids) for each in found) <= MOST_TOKENS:
                return found
        raise place.too_long(
            f"goes past the limit of {MOST_TOKENS:,} tokens or {MOST_CHARACTERS:,} characters for "
            "one side of a row. Shorten it."
        )

    def _split_text(self, text: str, most: int) -> list[Sentence]:
        sentences = split_sentences(text, self._reader.texts.read, most)
        return list(islice(sentences, MOST_TOKENS))

    def _groups(self, splits: Sequence[_Split]) -> Iterator[list[_Split]]:
        """The vectors of one group are in memory at a time."""
        group: list[_Split] = []
        seen: set[str] = set()
        size = 0
        for split in splits:
            sentences = [*split.claims, *(each.sentence for each in split.passages)]
            sizes = {each.text: len(each.tokens.ids) for each in sentences}
            shared = sum(count for text, count in sizes.items() if text in seen)
            if size - shared > self._model.backend.capacity.chunk_tokens:
                yield group
                group, seen, size, shared = [], set(), 0, 0
            group.append(split)
            seen.update(sizes)
            size += sum(sizes.values()) - shared
        if group:
            yield group

    def _check(self, group: Sequence[_Split], share: float) -> list[list[Finding]]:
        searches = self._search_all(group, share / 3)
        ids = cache(self._reader.ids)
        pairs: dict[tuple[str, str], int] = {}
        places = []
        for split, its_searches in zip(group, searches, strict=True):
            around = split.case.frame.around
            for claim, search in zip(split.claims, its_searches, strict=True):
                texts = (" ".join(each.sentence.text for each in p) for p in search.premises)
                keys = [(around(text), around(claim.text)) for text in texts]
                places.append([pairs.setdefault(key, len(pairs)) for key in keys])
        verdicts = infer(self._model, [Pair(ids(a), ids(b)) for a, b in pairs], share * 2 / 3)
        in_order = iter(places)

        def finding(case: Case, claim: Sentence, search: _Search) -> Finding:
            own = next(in_order)
            if not own:
                return Finding(claim, 0.0, 0.0, 0.0, "")
            powers = [1 if len(premise) <= _FEW_SENTENCES else 2 for premise in search.premises]
            entailments = verdicts.entailment[own] ** powers
            shortest = int(np.argmax(entailments >= entailments.max() - _NEARLY_AS_GOOD))
            return Finding(
                claim,
                entailment=float(entailments.max()),
                contradiction=float(verdicts.contradiction[own].min()),
                likeness=search.likeness,
                evidence=_quoted(search.premises[shortest], case.sources),
            )

        return [
            [finding(split.case, *each) for each in zip(split.claims, its_searches, strict=True)]
            for split, its_searches in zip(group, searches, strict=True)
        ]

    def _search_all(self, group: Sequence[_Split], share: float) -> list[list[_Search]]:
        distinct = Distinct()
        claims = [[distinct.add(each.tokens) for each in split.claims] for split in group]
        passages = [
            {distinct.add(each.sentence.tokens): each for each in reversed(split.passages)}
            for split in group
        ]
        kept = list({index for its in passages for index in its})
        chunk = Chunk(distinct.packed(), references=kept, share=share)
        vectors = self._model.encoder.token_vectors(chunk)
        searches = []
        for split, its_claims, its_passages in zip(group, claims, passages, strict=True):
            found = {
                index: self._search(vectors, index, its_passages, split.room)
                for index in dict.fromkeys(its_claims)
            }
            searches.append([found[index] for index in its_claims])
        return searches

    def _search(
        self, vectors: Placed[Any], claim: int, passages: dict[int, _Passage], room: int
    ) -> _Search:
        if not passages:
            return _Search(0.0, [])
        reader = self._reader.texts
        own = slice(len(reader.before), -len(reader.after) or None)
        indices = list(reversed(passages))
        blocks = self._model.backend.cosines_with_each(vectors, claim, np.array(indices))
        best = np.array([block[own, own].max(axis=1, initial=0) for block in blocks], np.float64)
        if not best.size:  # the tokenizer has dropped all of the claim
            return _Search(0.0, [])
        order = _most_covering(best)
        chosen = [passages[indices[place]] for place in order]
        sizes = np.cumsum([len(each.sentence.tokens.ids) for each in chosen])
        fitting = max(1, int((sizes <= room - best.shape[1]).sum()))
        is_near_copy = best[order[:_FEW_SENTENCES]].max(axis=0).mean() >= _NEAR_COPY
        counts = {1, min(_FEW_SENTENCES, fitting), *([] if is_near_copy else [fitting])}
        premises = [sorted(chosen[:count], key=_position) for count in sorted(counts)]
        return _Search(float(np.sort(best.max(axis=0))[:_WEAKEST_TOKENS].mean()), premises)


def _most_covering(best: Floats) -> list[int]:
    """Rows, each of which adds most to those before it. `best` has a column for each token."""
    order: list[int] = []
    covered = np.zeros(best.shape[1])
    for _ in range(min(_MOST_SENTENCES, len(best))):
        # Where no row adds anything, the one that is most alike by itself comes next.
        gains = np.maximum(best, covered).mean(axis=1) + 1e-3 * best.mean(axis=1)
        gains[order] = -1
        order.append(int(gains.argmax()))
        covered = np.maximum(covered, best[order[-1]])
    return order


def _position(passage: _Passage) -> tuple[int, int]:
    return passage.source, passage.sentence.start


def _quoted(premise: Sequence[_Passage], sources: Sequence[str]) -> str:
    """As the sources have it, with an ellipsis wherever something is left out."""
    quoted = premise[0].sentence.text
    for before, passage in pairwise(premise):
        gap = sources[passage.source][before.sentence.end : passage.sentence.start]
        is_next = passage.source == before.source and not gap.strip()
        quoted += (gap if is_next else " … ") + passage.sentence.text
    return quoted
