"""Sets each claim against the sentences of its sources that are most like it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from embedscore.backends.base import Placed
from embedscore.engine import progress
from embedscore.engine.chunks import Chunk, Distinct
from embedscore.metrics.base.model import Model
from embedscore.metrics.entailment.inference import PLAIN, Frame, infer
from embedscore.metrics.entailment.passages import (
    Place,
    Source,
    SourceSentence,
    joined,
    read_passage,
)
from embedscore.metrics.entailment.premises import Premises, about_the_same, choose_premises
from embedscore.metrics.entailment.sentences import Sentence, split_sentences
from embedscore.text import overflow
from embedscore.text.pairs import Pair
from embedscore.text.reader import MOST_CHARACTERS, MOST_TOKENS

MOST_COMPARISONS = 100_000  # of a claim with a sentence of its sources, in one row
_SURE = 0.9  # of entailment by a narrow premise, after which no wide one is tried


class Case(NamedTuple):
    """Some claims, and the source that they are held to."""

    claims: Sequence[str]
    source: Source
    frame: Frame = PLAIN


class Finding(NamedTuple):
    entailment: float = 0.0
    contradiction: float = 0.0
    evidence: str = ""  # none if the source is blank
    passage: int = 0
    is_a_copy: bool = False  # then the model was not asked


class ClaimChecker:
    """Keeps the sentences of the texts that it has seen, so it serves one step of one call."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._reader = model.classifier.reader
        self._read = cache(self._reader.texts.read)
        self._passage = cache(lambda text, frame: read_passage(text, self.splitter(frame)))

    def splitter(self, frame: Frame = PLAIN) -> Callable[[str], list[Sentence]]:
        """It gives a sentence that is over a third of the window in parts."""
        most = max(self._room(frame) // 3, 1) + self._reader.texts.wrapping
        return lambda text: list(islice(split_sentences(text, self._read, most), MOST_TOKENS))

    def read_source(
        self, passages: Sequence[str], place: overflow.Place, frame: Frame = PLAIN
    ) -> Source:
        check_characters(passages, place)
        source: list[list[SourceSentence]] = [self._passage(text, frame) for text in passages]
        if sum(len(each.sentence.tokens.ids) for its in source for each in its) > MOST_TOKENS:
            raise _past_the_limit(place)
        return source

    def case(
        self, claims: Sequence[str], place: overflow.Place, source: Source, frame: Frame = PLAIN
    ) -> Case:
        """Refuses one that is too large, before any work."""
        if sum(len(self._read(claim).ids) for claim in claims) > MOST_TOKENS:
            raise _past_the_limit(place)
        count = sum(map(len, source))
        if len(claims) * count > MOST_COMPARISONS:
            raise place.too_long(
                f"has {len(claims):,} sentences to check against {count:,}, and the limit "
                f"is {MOST_COMPARISONS:,} for the two multiplied. Split the row."
            )
        return Case(claims, source, frame)

    def check(self, cases: Sequence[Case], share: float = 0.0) -> list[list[Finding]]:
        """A finding for each claim of each case. Reports `share` rows of progress."""
        copies = list(map(_copies, cases))
        others = [
            case._replace(claims=[each for each in dict.fromkeys(case.claims) if each not in its])
            for case, its in zip(cases, copies, strict=True)
        ]
        found = (
            its
            for group in self._groups(others)
            for its in self._check(group, share * len(group) / len(cases))
        )
        return [
            [copied.get(claim) or checked[claim] for claim in case.claims]
            for case, copied, checked in zip(cases, copies, found, strict=True)
        ]

    def _room(self, frame: Frame) -> int:
        """For the tokens of a claim and its premise."""
        return self._reader.room - 2 * len(self._reader.bare(self._read(frame.around(""))))

    def _groups(self, cases: Sequence[Case]) -> Iterator[list[Case]]:
        """The vectors of one group are in memory at a time."""
        group: list[Case] = []
        seen: set[str] = set()
        size = 0
        for case in cases:
            texts = {*case.claims, *(each.sentence.text for its in case.source for each in its)}
            shared = sum(len(self._read(text).ids) for text in texts & seen)
            if size - shared > self._model.backend.capacity.chunk_tokens:
                yield group
                group, seen, size = [], set(), 0
            group.append(case)
            size += sum(len(self._read(text).ids) for text in texts - seen)
            seen |= texts
        if group:
            yield group

    def _check(self, group: Sequence[Case], share: float) -> list[dict[str, Finding]]:
        searched = self._search_all(group, share / 4)
        waiting = [
            (case, claim, premises)
            for case, its in zip(group, searched, strict=True)
            for claim, premises in its.items()
        ]
        narrow = self._infer([(c, claim, p.narrow) for c, claim, p in waiting], share / 2)
        unsure = [
            index
            for index, (_, _, premises) in enumerate(waiting)
            if narrow[index].entailment < _SURE and premises.wide != premises.narrow
        ]
        again = self._infer([(*waiting[i][:2], waiting[i][2].wide) for i in unsure], share / 4)
        wide = dict(zip(unsure, again, strict=True))
        findings = (
            _better(own, wide.get(index, own))._replace(passage=waiting[index][2].best.passage)
            for index, own in enumerate(narrow)
        )
        return [
            {claim: next(findings) if claim in its else Finding() for claim in case.claims}
            for case, its in zip(group, searched, strict=True)
        ]

    def _infer(self, tasks: Sequence[tuple[Case, str, list[Place]]], share: float) -> list[Finding]:
        pairs = [
            Pair(
                *(
                    self._reader.bare(self._read(case.frame.around(text)))
                    for text in (joined(places, case.source), claim)
                )
            )
            for case, claim, places in tasks
        ]
        entailments, contradictions = (each.tolist() for each in infer(self._model, pairs, share))
        evidence = (joined(places, case.source, " … ") for case, _, places in tasks)
        return list(map(Finding, entailments, contradictions, evidence))

    def _search_all(self, group: Sequence[Case], share: float) -> list[dict[str, Premises]]:
        distinct = Distinct()
        claims = [{text: distinct.add(self._read(text)) for text in case.claims} for case in group]
        sources = [
            {
                Place(passage, at): distinct.add(each.sentence.tokens)
                for passage, its in enumerate(case.source if case.claims else ())
                for at, each in enumerate(its)
            }
            for case in group
        ]
        if not any(sources):
            progress.report(share)
            return [{} for _ in group]
        kept = list({index for its in sources for index in its.values()})
        vectors = self._model.encoder.token_vectors(
            Chunk(distinct.packed(), references=kept, share=share)
        )
        searched = []
        for case, its_claims, its_source in zip(group, claims, sources, strict=True):
            search = partial(self._search, vectors, case, its_source)
            found = {claim: search(claim, index) for claim, index in its_claims.items()}
            searched.append({claim: premises for claim, premises in found.items() if premises})
        return searched

    def _search(
        self, vectors: Placed[Any], case: Case, indices: dict[Place, int], claim: str, index: int
    ) -> Premises | None:
        places = about_the_same(claim, case.source)
        reader = self._reader.texts
        own = slice(len(reader.before), -len(reader.after) or None)
        others = np.array([indices[place] for place in places], np.int64)
        blocks = self._model.backend.cosines_with_each(vectors, index, others) if places else ()
        best = np.array([block[own, own].max(axis=1, initial=0) for block in blocks], np.float64)
        if not best.size:  # the source is blank, or the tokenizer has dropped all of the claim
            return None
        return choose_premises(best, places, case.source, self._room(case.frame) - best.shape[1])


def _better(narrow: Finding, wide: Finding) -> Finding:
    """A contradiction counts only as far as both premises show it."""
    best = wide if wide.entailment > narrow.entailment else narrow
    is_supported = best.entailment > 0.5
    shown = best if is_supported else narrow  # the shorter, where neither supports the claim
    return Finding(best.entailment, min(narrow.contradiction, wide.contradiction), shown.evidence)


def _copies(case: Case) -> dict[str, Finding]:
    """For the claims that are a whole sentence of the source, which no context can change."""
    stated = {
        _bare(each.plain): Finding(1.0, 0.0, each.plain, passage, is_a_copy=True)
        for passage, its in reversed(list(enumerate(case.source)))
        for each in its
        if each.plain
    }
    return {claim: stated[_bare(claim)] for claim in case.claims if _bare(claim) in stated}


def _bare(sentence: str) -> str:
    return " ".join(sentence.casefold().split()).rstrip(".!。 ")


def check_characters(texts: Sequence[str], place: overflow.Place) -> None:
    if sum(map(len, texts)) > MOST_CHARACTERS:
        raise _past_the_limit(place)


def _past_the_limit(place: overflow.Place) -> Exception:
    return place.too_long(
        f"goes past the limit of {MOST_TOKENS:,} tokens or {MOST_CHARACTERS:,} characters for "
        "one side of a row. Shorten it."
    )
