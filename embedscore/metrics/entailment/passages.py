"""The sentences of a source, each with those that it cannot be read without."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from embedscore.metrics.entailment import anaphora
from embedscore.metrics.entailment.records import Flag, statements_of
from embedscore.metrics.entailment.sentences import Sentence
from embedscore.text.languages.detection import language_of
from embedscore.text.languages.language import whole

_ITEM = re.compile(r"(?:[-*+•]|\d{1,3}[.)]) ")
_FEW_WORDS = 12  # of a sentence that only comments on its neighbour
_FURTHEST_ANTECEDENT = 6  # sentences
_MOSTLY = 0.75


class SourceSentence(NamedTuple):
    sentence: Sentence
    gap: str  # the space before it
    context: tuple[int, ...]  # the places of the sentences that go with it, and its own
    topic: str  # the name that it goes on about, if it has none of its own
    plain: str  # what it states whatever its context; "" if that could change its meaning
    subject: str
    has_pronoun: bool
    flags: tuple[Flag, ...] = ()
    is_of_data: bool = False  # of a record that is mostly fields, and wraps no document


class Place(NamedTuple):
    passage: int
    sentence: int


Source = Sequence[Sequence[SourceSentence]]  # for each passage


def read_passage(text: str, split: Callable[[str], list[Sentence]]) -> list[SourceSentence]:
    statements = statements_of(text)
    if statements is None:
        return list(_of_prose(text, split(text)))
    facts = sum(each.is_a_fact for each in statements)
    is_data = facts > _MOSTLY * len(statements) and not any(e.is_a_document for e in statements)
    found: list[SourceSentence] = []
    for statement in statements:
        first = len(found)
        for place, each in enumerate(_of_prose(statement.text, split(statement.text))):
            context = tuple(first + at for at in each.context)
            subject = statement.subject if statement.is_a_fact else each.subject
            each = each._replace(context=context, subject=subject, is_of_data=is_data)
            found.append(each if place else each._replace(gap=" ", flags=statement.flags))
    return found


def _of_prose(text: str, sentences: list[Sentence]) -> Iterator[SourceSentence]:
    language = language_of(text[:200], text)
    retractions = whole(language.retractions)
    is_doubting = [
        bool(retractions.search(each.text)) and len(each.text.split()) <= _FEW_WORDS
        for each in sentences
    ]
    antecedent, subject, lead_in, last_end = 0, "", -1, 0
    for place, each in enumerate(sentences):
        gap, last_end = text[last_end : each.start], each.end
        is_item = bool(_ITEM.match(each.text))
        own = anaphora.subject_of(each.text.lstrip("# "), language)
        has_pronoun = bool(anaphora.opening_pronoun(each.text, language))
        is_near = 0 < place - antecedent <= _FURTHEST_ANTECEDENT
        is_described = anaphora.opens_with_a_description(each.text, language) and "\n" not in gap
        refers_back = is_near and (has_pronoun or (is_described and bool(subject)))
        neighbours = [at for at in (place - 1, place + 1) if 0 <= at < len(sentences)]
        needed = [at for at in neighbours if is_doubting[at]]
        if lead_in >= 0 and (is_item or lead_in == place - 1):
            needed.append(lead_in)
        if each.goes_on:
            needed.append(place - 1)
        is_whole = not (place + 1 < len(sentences) and sentences[place + 1].goes_on)
        is_quoted = text.count('"', max(0, each.start - 1000), each.start) % 2 == 1
        is_plain = is_whole and not (needed or is_quoted or has_pronoun or refers_back)
        context = tuple(sorted({place, *needed, *([antecedent] if refers_back else [])}))
        topic = subject if refers_back else ""
        yield SourceSentence(
            each, gap, context, topic, each.text if is_plain else "", own, has_pronoun
        )
        if not (refers_back or is_item):
            antecedent, subject = place, own
        if not is_item:
            lead_in = place if each.text.endswith(":") or each.text.startswith("#") else -1


def with_context(places: Sequence[Place], source: Source) -> list[Place]:
    """In the order of the source."""
    contexts = ((passage, source[passage][at].context) for passage, at in places)
    return sorted({Place(passage, at) for passage, context in contexts for at in context})


def joined(places: Sequence[Place], source: Source, gap: str = " ") -> str:
    """`gap` stands wherever something is left out."""
    parts = []
    for before, (passage, at) in pairwise([Place(-1, 0), *places]):
        each = source[passage][at]
        is_next = before == (passage, at - 1) and not each.gap.strip()
        parts += [each.gap if is_next else gap, each.sentence.text]
    return "".join(parts[1:])
