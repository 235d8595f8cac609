"""Which part of a text is its final answer, and which other parts may offer a rival to it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from embedscore.metrics.correctness.finding.reply import MOST_CHARACTERS
from embedscore.metrics.correctness.finding.sentences import (
    CALCULATION,
    closing_place,
    is_hedged,
    lead_up_to,
    opens_with,
    revision,
    sentences_of,
)
from embedscore.metrics.correctness.finding.statements import (
    BOX,
    FIELD,
    LABEL,
    OPEN_BOX,
    PHRASE,
    TAG,
    Statement,
    find_statements,
)
from embedscore.text.languages.language import Language, ending_in, whole

_ENDING = 2000  # characters, in which a closing sentence is
_FEW_WORDS = 5
_MANY_WORDS = 12
_MODULUS = re.compile(r"\A ?\\pmod ?\{?\w{1,9}\}?")
_STEP = re.compile(r"^[#* ]{0,9}step \d", re.IGNORECASE | re.MULTILINE)
# A word or two on a line of their own, or a word before a comma.
_OPENING = re.compile(
    r"[*#]{0,3}(?!1\.)(?:([^\s*]{1,20}(?: [^\s*]{1,12})?)\*{0,2} ?\n"
    r"|([^\W\d]{1,9})\*{0,2}[.,:!，。])"
)


class Reading(NamedTuple):
    """A passage that may hold the answer."""

    text: str
    is_marked: bool = False
    offers: Sequence[str] = ()  # other answers that are marked too, and were never taken back
    rivals: Sequence[str] = ()  # sentences that hedge, or that draw a conclusion of their own
    neighbours: Sequence[str] = ()  # short ones, which offer an answer if they say nothing else
    before: str = ""  # in its sentence
    after: str = ""  # to the end of the text
    is_enclosed: bool = False  # in a box, in tags or in a field, so that its end is certain


class FinalAnswer(NamedTuple):
    readings: list[Reading]  # the best first: a checker takes the first that has a value in it
    prose: str  # for the model: the answer, and all that follows it
    boxes: Sequence[str] = ()  # a problem in several parts may have one for each
    lead: str = ""  # what its sentence has before a marked answer
    has_calculations: bool = False
    is_cut_off: bool = False
    is_plain_prose: bool = False  # nothing but its length suggests that it ends in its answer
    enclosed: Reading | None = None  # the last box, tags or field, whole


def final_answer(text: str, language: Language, must_be_marked: bool = False) -> FinalAnswer:
    """If it `must_be_marked` by a box or by tags and is not, there are no readings."""
    ending = text[-MOST_CHARACTERS:]
    statements = [s for s in find_statements(ending, language) if not _opens_the_working(s, ending)]
    if must_be_marked:
        statements = [each for each in statements if each.kind in (BOX, OPEN_BOX, TAG)]
        if not statements:
            return FinalAnswer([], "")
    found = _marked(ending, statements, language) if statements else _unmarked(text, language)
    if must_be_marked:
        readings = [each for each in found.readings if each.is_enclosed]
        found = found._replace(readings=readings, prose=readings[0].text if readings else "")
    return found._replace(
        has_calculations=bool(CALCULATION.search(ending)),
        is_cut_off=any(each.kind == OPEN_BOX for each in statements),
    )


def _opens_the_working(statement: Statement, text: str) -> bool:
    """As "Answer: Let us add the two numbers" does, before the lines that add them."""
    is_wordy = statement.kind == LABEL and len(statement.answer.split()) > _FEW_WORDS
    return is_wordy and bool(CALCULATION.search(text, statement.end))


def _marked(text: str, statements: Sequence[Statement], language: Language) -> FinalAnswer:
    *earlier, last = statements
    readings = [_reading(text, statements, language)]
    enclosed = readings[0]._replace(text=last.answer) if readings[0].is_enclosed else None
    is_a_field = last.kind in (FIELD, TAG)
    after = re.sub(r"^(?:[\s$*.]|\\[)\]])+", " ", text[last.end :]) if not is_a_field else ""
    prose = last.answer.strip() + after
    if is_a_field and len(last.answer.split()) > _FEW_WORDS:  # it may be a whole solution
        inner = _unmarked(prose, language)
        outer = readings[0]
        readings = [
            each._replace(
                offers=outer.offers, after=f"{each.after}\n{outer.after}", is_enclosed=True
            )
            for each in inner.readings
        ]
        prose = inner.prose
    if earlier and not _corrects(text[earlier[-1].end : last.end], language):
        # The last may only remark on the one before it, as "The answer is an integer" does.
        former = _reading(text[: last.start] + text[last.end :], earlier, language)
        readings.append(former._replace(after=_after(text, earlier[-1])))
    tail = sentences_of(text[last.end :][-_ENDING:])
    if revised := revision(tail, language):
        readings = [*(_in_place(each, text) for each in reversed(revised)), *readings]
        prose, enclosed = " ".join(revised), None
    elif tail and last.kind != BOX:
        readings.append(_in_place(tail[closing_place(tail, language)], text))
    boxes = list(dict.fromkeys(each.answer for each in statements if each.kind == BOX))
    return FinalAnswer(
        readings, prose.strip(), boxes, lead_up_to(text, last.start), enclosed=enclosed
    )


def _in_place(sentence: str, text: str) -> Reading:
    """With all that follows it. Its white space may have changed."""
    words = sentence.split()[-_MANY_WORDS:]
    places = re.finditer(r"\s*".join(map(re.escape, words)), text[-_ENDING - 200 :])
    ends = [each.end() for each in places]
    return Reading(sentence, after=text[-_ENDING - 200 :][ends[-1] :] if ends else "")


def _before(text: str, statement: Statement) -> str:
    """A box on a line of its own belongs to the sentence that leads up to it."""
    opens_a_line = text[max(0, statement.start - 9) : statement.start].rstrip(" *#").endswith("\n")
    is_apart = statement.kind == FIELD or (statement.kind != BOX and opens_a_line)
    lead = "" if is_apart else lead_up_to(text, statement.start)
    if statement.kind not in (LABEL, PHRASE):
        return lead
    announcement = text[statement.start : statement.end].rpartition(statement.answer)[0]
    return " ".join([lead, *announcement.split()]).strip()


def _after(text: str, statement: Statement) -> str:
    """A record's other fields are no part of its answer."""
    rest = _MODULUS.sub("", text[statement.end :])
    if statement.kind == FIELD and "}" in rest:
        return rest.rpartition("}")[2]
    return rest if statement.kind in (BOX, TAG, FIELD) or not rest[:1].isspace() else f"\n{rest}"


def _reading(text: str, statements: Sequence[Statement], language: Language) -> Reading:
    last = statements[-1]
    offers = []
    for earlier, later in zip(statements[-2::-1], statements[::-1], strict=False):
        if _is_superseded(text, earlier, later, language):
            break
        offers.append(earlier.answer)
    tail = sentences_of(_MODULUS.sub("", text[last.end :][:_ENDING]))
    reading = _among(Reading(last.answer.strip(), True, offers), tail, language)
    lead = lead_up_to(text, last.start)
    rivals = [lead] if "=" not in lead and ending_in(language.or_).search(lead) else []
    if tail and last.kind != BOX and opens_with(language.conclusions, tail[-1]):
        rivals += [] if whole(language.rejections).search(tail[-1]) else tail[-1:]
    return reading._replace(
        rivals=[*reading.rivals, *rivals],
        before=_before(text, last),
        after=_after(text, last),
        is_enclosed=last.kind in (BOX, TAG, FIELD),
    )


def _among(reading: Reading, sentences: Sequence[str], language: Language) -> Reading:
    def is_refused(sentence: str) -> bool:
        return len(sentence.split()) > 1 and bool(ending_in(language.no).search(sentence[:-1]))

    short = (each for each in sentences if len(each.split()) <= _FEW_WORDS)
    return reading._replace(
        rivals=[each for each in sentences if is_hedged(each, language)],
        neighbours=[each for each in short if "=" not in each and not is_refused(each)],
    )


def _is_superseded(text: str, earlier: Statement, later: Statement, language: Language) -> bool:
    """By a correction, or by further working that leads to the later one."""
    if _corrects(text[earlier.end : later.end], language):
        return True
    gap = text[earlier.end : later.start]
    lead = lead_up_to(gap, len(gap))
    if is_hedged(lead, language):
        return False
    is_called_final = earlier.kind == BOX and "final" in text[earlier.end : later.end].lower()
    is_a_step = opens_with(language.conclusions, lead) and len(lead.split()) > 2
    is_a_step |= not gap and bool(ending_in(language.conclusions).search(earlier.answer[-30:]))
    has_working = (
        CALCULATION.search(text, earlier.end, later.start + 1) or len(gap.split()) > _MANY_WORDS
    )
    return bool(is_called_final or is_a_step or has_working)


def _corrects(text: str, language: Language) -> bool:
    return any(opens_with(language.corrections, each) for each in sentences_of(text[-_ENDING:]))


def _unmarked(text: str, language: Language) -> FinalAnswer:
    """A solution ends in its answer. Other prose may have it anywhere, and is read whole."""
    ending = text[-_ENDING:]
    sentences = sentences_of(ending)
    if len(sentences) < 2:
        return FinalAnswer([Reading(ending)], text)
    place = closing_place(sentences, language)
    concludes = opens_with(language.conclusions, sentences[place])
    revised = revision(sentences[1:], language)
    readings = [_in_place(each, text) for each in reversed(revised)]
    opening = _OPENING.match(text)
    leading = []
    if opening:
        first = Reading(opening[1] or opening[2], after=text[opening.end(opening.lastindex or 0) :])
        leading = [_among(first, sentences, language)]
    is_worked = concludes or CALCULATION.search(text[-MOST_CHARACTERS:]) or _STEP.search(ending)
    if not is_worked and len(text) <= _ENDING:
        return FinalAnswer([*readings, *leading, Reading(text)], " ".join(revised) or text)
    closing = _closing(sentences, place, language)
    closing = closing._replace(after=_in_place(closing.text, text).after)
    readings += [closing, *leading] if concludes else [*leading, closing]
    prose = " ".join(revised or sentences[place:])
    return FinalAnswer(readings, prose, is_plain_prose=not (is_worked or revised))


def _closing(sentences: Sequence[str], place: int, language: Language) -> Reading:
    sentence, before = sentences[place], sentences[:place][-1:]
    reading = _among(Reading(sentence), sentences[place + 1 :], language)
    if is_hedged(sentence, language):
        return reading._replace(rivals=[*reading.rivals, *before])
    is_short = len(sentence.split()) <= _FEW_WORDS
    shorter = _among(reading, before if is_short else [], language).neighbours
    return reading._replace(neighbours=[*reading.neighbours, *shorter])
