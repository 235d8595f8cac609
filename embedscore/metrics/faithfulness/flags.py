"""Holds a claim to each yes, no or null of a record that it mentions.

Among a premise's other facts, a model overlooks one wrong flag. So it is asked the other way
round, for each flag by itself: does the claim say that this is so?
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from embedscore.metrics.base.model import Model
from embedscore.metrics.entailment.inference import infer
from embedscore.metrics.entailment.passages import Source
from embedscore.metrics.entailment.records import Flag, sentence_for
from embedscore.metrics.entailment.wording import stems_of
from embedscore.text.languages.detection import language_of
from embedscore.text.pairs import Pair

_SURE = 0.9  # of what the claim says of a flag
_MOST_FLAGS = 12  # that one claim is held to


class Mention(NamedTuple):
    claim: str
    affirmed: str  # the sentence that says that the flag is set
    value: bool | None
    evidence: str
    passage: int


class Conflict(NamedTuple):
    certainty: float
    mention: Mention


class _Stated(NamedTuple):
    flag: Flag
    evidence: str
    passage: int


class Flags:
    """Of a row's sources."""

    def __init__(self, source: Source) -> None:
        sentences = [(passage, each) for passage, its in enumerate(source) for each in its]
        self._stated = [
            _Stated(flag, each.sentence.text, passage)
            for passage, each in sentences
            for flag in each.flags
        ]
        self._by_stem: dict[str, list[int]] = {}
        if not self._stated:
            return
        self._keys = Counter(each.flag.key for each in self._stated)
        names = {each.flag.name: _stems(each.flag.name) for each in self._stated}
        uses = Counter(stem for stems in names.values() for stem in stems)
        elsewhere = _stems(" ".join(each.sentence.text for _, each in sentences if not each.flags))
        for index, (flag, *_) in enumerate(self._stated):
            telling = {stem for stem in names[flag.name] if uses[stem] == 1} or names[flag.name]
            if flag.value is not None or not telling <= elsewhere:  # other text may fill a null
                for stem in telling:
                    self._by_stem.setdefault(stem, []).append(index)

    def mentioned_in(self, claim: str) -> list[Mention]:
        if not self._by_stem:
            return []
        indices = {index for stem in _stems(claim) for index in self._by_stem.get(stem, ())}
        return list(self._mentions(claim, sorted(indices)))[:_MOST_FLAGS]

    def _mentions(self, claim: str, indices: list[int]) -> Iterator[Mention]:
        """Where several records have a flag, the claim must name the one that it is about."""
        for flag, evidence, passage in (self._stated[index] for index in indices):
            is_named = bool(flag.subject) and _names(claim, flag.subject)
            if is_named or self._keys[flag.key] == 1:
                affirmed = sentence_for(flag.key, True, flag.subject if is_named else "")
                yield Mention(claim, affirmed, flag.value, evidence, passage)


def conflicts(model: Model, claims: Sequence[Sequence[Mention]]) -> list[Conflict | None]:
    """For each claim's mentions, the surest one that its record does not bear out."""
    reader = model.classifier.reader
    pairs = [Pair(reader.ids(e.claim), reader.ids(e.affirmed)) for its in claims for e in its]
    if not pairs:
        return [None] * len(claims)
    stances = zip(*(each.tolist() for each in infer(model, pairs)), strict=True)

    def conflict(mention: Mention) -> Conflict:
        affirms, denies = next(stances)
        against = {True: denies, False: affirms, None: max(affirms, denies)}
        return Conflict(against[mention.value], mention)

    surest = [max(map(conflict, its), key=lambda e: e.certainty, default=None) for its in claims]
    return [each if each and each.certainty > _SURE else None for each in surest]


def _names(claim: str, subject: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(subject)}(?!\w)", claim, re.IGNORECASE))


def _stems(text: str) -> set[str]:
    """A compound counts whole too, since a key and a claim may part it differently."""
    language, neighbours = language_of(text), text.replace("-", " ").split()
    joined = " ".join(map(str.__add__, neighbours, neighbours[1:]))
    return {*stems_of(text, language), *stems_of(joined, language)}
