"""Chooses the sentences of a source that a claim is checked against."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from embedscore.backends.base import Floats
from embedscore.metrics.entailment.anaphora import subject_of
from embedscore.metrics.entailment.passages import Place, Source, SourceSentence, with_context
from embedscore.text.languages.detection import language_of

_NARROW_SENTENCES = 3
_NARROW_GAIN = 0.03  # in the mean match of the claim's tokens, for which a further one is taken
_WIDE_SENTENCES = 12
_WIDE_TOKENS = 300
# After a long premise, a model overlooks that a near copy has joined two facts wrongly.
_NEAR_COPY = 0.8


class Premises(NamedTuple):
    """Each has its sentences' context, and is in the order of the source."""

    narrow: list[Place]
    wide: list[Place]  # for a claim that sums up in its own words; otherwise the same
    best: Place


def about_the_same(claim: str, source: Source) -> list[Place]:
    """Without the sentences that go on about another subject than the claim's.

    A model takes the "It" of one subject for any other that its premise has.
    """
    subject = subject_of(claim, language_of(claim))
    is_a_rival = bool(subject) and any(each.subject == subject for its in source for each in its)
    naming = [
        [any(name in each.sentence.text for name in subject.split()) for each in its]
        for its in source
    ]
    passages_naming = list(map(any, naming))
    is_named = any(passages_naming)

    def is_about_another(passage: int, each: SourceSentence) -> bool:
        if any(naming[passage][at] for at in each.context):
            return False
        if any(word in claim for word in each.topic.split()):
            return False
        if is_named and not passages_naming[passage]:
            return bool(each.topic) or each.has_pronoun
        return is_a_rival and bool(each.topic)

    return [
        Place(passage, at)
        for passage, its in enumerate(source)
        for at, each in enumerate(its)
        if not is_about_another(passage, each)
    ]


def choose_premises(best: Floats, places: Sequence[Place], source: Source, room: int) -> Premises:
    """`best` has each place's best cosine for each token of the claim."""
    order, gains = _most_covering(best)
    chosen = [places[row] for row in order]

    def fitting(count: int) -> int:
        sizes = (_size(with_context(chosen[:each], source), source) for each in range(2, count + 1))
        return 1 + sum(size <= min(room, _WIDE_TOKENS) for size in sizes)

    few = fitting(1 + sum(gain >= _NARROW_GAIN for gain in gains[1:_NARROW_SENTENCES]))
    is_near_copy = best[order[:few]].max(axis=0).mean() >= _NEAR_COPY
    many = few if is_near_copy else fitting(len(chosen))
    narrow, wide = (with_context(chosen[:count], source) for count in (few, many))
    if _size(narrow, source) > room:
        narrow = wide = chosen[:1]
    return Premises(narrow, wide, chosen[0])


def _size(places: Sequence[Place], source: Source) -> int:
    return sum(len(source[passage][at].sentence.tokens.ids) - 1 for passage, at in places)


def _most_covering(best: Floats) -> tuple[list[int], list[float]]:
    """Rows, each of which adds most to those before it, and what each adds."""
    order: list[int] = []
    added = []
    covered = np.zeros(best.shape[1])
    for _ in range(min(_WIDE_SENTENCES, len(best))):
        gains = np.maximum(best, covered).mean(axis=1) - covered.mean()
        # Where rows add little, the one that is most alike by itself comes next.
        merits = gains + 0.1 * best.mean(axis=1)
        merits[order] = -1
        order.append(int(merits.argmax()))
        added.append(float(gains[order[-1]]))
        covered = np.maximum(covered, best[order[-1]])
    return order, added
