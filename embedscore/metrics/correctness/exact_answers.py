"""Judges an answer to a reference that must be matched character for character."""

import re
from collections.abc import Iterator

from embedscore.metrics.correctness.checkers.strings import ExactString
from embedscore.metrics.correctness.closing import ANSWER, RIVAL, Closing
from embedscore.metrics.correctness.finding.final_answer import FinalAnswer, Reading
from embedscore.metrics.correctness.finding.reply import MOST_CHARACTERS
from embedscore.metrics.correctness.finding.sentences import lead_up_to
from embedscore.metrics.correctness.judgement import Verdict, several

EXACT = "exact"
_DIFFERS = "It is not exactly the reference."
_WRAPPING = re.compile(
    r"```(?:\w*\n)?(.*)```|`(.*)`|\*\*(.*)\*\*|\$\$?([^$]*)\$\$?|\\(?:text\w{0,2}|mathrm|boxed)\{(.*)\}"
    r"|(?:assert )?\w+\(.*\) ?== ?(.+)",
    re.DOTALL,
)
_QUOTED = re.compile(
    r"```(?:\w*\n)?.*?```|`[^`]{1,2000}`|\*\*[^*\n]+\*\*|(?<!\w)'[^'\n]*'(?!\w)|\"[^\"\n]*\"|“[^”\n]*”",
    re.DOTALL,
)
_LEAD = re.compile(r"^|\n|:[*\s]+|== ?|\b(?:is|are|be|prints|returns|outputs) ", re.IGNORECASE)
_MOST_PLACES = 60  # the last ones, at which an answer may start
_MOST_WRAPPINGS = 4
_ALIKE = 0.7  # the share of a line's characters or words that the reference has


def judge_exactly(text: str, found: FinalAnswer, expected: ExactString, question: str) -> Verdict:
    if expected.equals(text):
        return Verdict(True, EXACT, text, "It is the reference.")
    if found.enclosed:
        return _enclosed(found.enclosed, expected, question)
    reading = found.readings[0]
    ending = text[-MOST_CHARACTERS:]
    spans = (span for span in _spans(ending, expected) if _is(expected, ending[slice(*span)]))
    start, end = max(spans, key=lambda span: (span[1], -span[0]), default=(0, 0))
    if not end:
        return Verdict(False, EXACT, reading.text, _DIFFERS)
    before = lead_up_to(ending, start)
    earlier = ending[:start].rstrip().rpartition("\n")[2] if ending[:start][-1:] == "\n" else ""
    if earlier and _looks_like(expected, earlier):
        return several(f"{earlier} | {ending[start:end]}")
    given = reading._replace(text=ending[start:end], before=before, after=ending[end:])
    return _with_its_closing(given, expected, question)


def _enclosed(reading: Reading, expected: ExactString, question: str) -> Verdict:
    if not _is(expected, reading.text):
        return Verdict(False, EXACT, reading.text, _DIFFERS)
    return _with_its_closing(reading, expected, question)


def _with_its_closing(reading: Reading, expected: ExactString, question: str) -> Verdict:
    """The model cannot tell one such string from another, so a rival never goes to it."""
    around = f"{reading.before}\n{reading.after}"
    quoted = [each for each in _QUOTED.findall(around) if not _is(expected, each)]
    others = [each for each in quoted if each.strip("`*'\"“”") not in question]
    others = [each for each in others if not each.rstrip("*").endswith(":")]  # a label in bold
    others += (each for each in reading.after.splitlines() if _looks_like(expected, each))
    offers = [each for each in reading.offers if not expected.text.startswith(each.strip(" .`'\""))]
    others += (each for each in offers if expected.text not in each and not _is(expected, each))
    if others:
        return several(" | ".join([reading.text, *others[:3]]))
    before = _QUOTED.sub(" ", reading.before)
    after = _QUOTED.sub(lambda each: ANSWER if _is(expected, each[0]) else RIVAL, reading.after)
    closing = Closing(f"{before} {ANSWER} {after}")
    return Verdict(True, EXACT, reading.text, "It is the reference.", closing=closing)


def _is(expected: ExactString, answer: str) -> bool:
    for _ in range(_MOST_WRAPPINGS):
        if expected.equals(answer) or expected.equals(answer.strip()):
            return True
        if not (wrapped := _WRAPPING.fullmatch(answer.strip())):
            break
        answer = wrapped[wrapped.lastindex or 0]
    return False


def _spans(text: str, expected: ExactString) -> Iterator[tuple[int, int]]:
    """Stretches that quotes, lines or a sentence's end set apart."""
    yield from (each.span() for each in list(_QUOTED.finditer(text))[-_MOST_PLACES:])
    lines = expected.text.count("\n") + 1
    for lead in list(_LEAD.finditer(text))[-_MOST_PLACES - lines :]:
        rest = text[lead.end() : lead.end() + 2 * len(expected.text) + 40]
        for stop in list(re.finditer(r"\.?[ \t]*(?:\n|\Z)|\. ", rest))[: lines + 2]:
            ends = {stop.start(), stop.end() - stop[0].endswith("\n")}
            is_cut = stop.end() == len(rest) < len(text) - lead.end()
            yield from ((lead.end(), lead.end() + end) for end in ends if not is_cut)


def _looks_like(expected: ExactString, line: str) -> bool:
    """As another row of a grid does, or another guess at a word."""
    own, its = line.strip(" .`*-"), expected.text.rpartition("\n")[2]
    if not own or own.endswith(":") or _is(expected, own):
        return False
    if " " not in its or expected.has_cells:
        shared = sum(char in expected.text for char in own)
        return len(own.split()) <= len(its.split()) + 1 and shared > _ALIKE * len(own)
    return len(set(own.split()) & set(its.split())) > _ALIKE * len(own.split())
