"""The places where a text marks something as its answer."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import zip_longest
from typing import NamedTuple

from embedscore.metrics.correctness.finding.sentences import SENTENCE_END
from embedscore.text.languages.language import LETTER, Language, whole

BOX, OPEN_BOX, TAG, FIELD = "box", "open box", "tag", "field"
LABEL, PHRASE = "label", "phrase"
_MOST = 50  # of the last ones
_REACH = 40  # characters of a phrase before its stem
_BOX = re.compile(r"\\(?:boxed|fbox|framebox)(?:\s*\{|\s+([^\s$]+))")
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_ENCLOSED = re.compile(
    r"<\|begin_of_box\|>(.{0,2000}?)<\|end_of_box\|>|\[ANSWER\](.{0,2000}?)\[/ANSWER\]", re.DOTALL
)
_ACTION = re.compile(r"^Action(?: \d+)?: Finish\[(.{1,2000})\] *$", re.MULTILINE)  # ReAct's last
_TAG = re.compile(r"<(/?)(?:(?:final_?)?answer|final|solution)>", re.IGNORECASE)
_VALUE = (
    r"""["']\s{0,9}:\s{0,9}"""
    r"""("(?:[^"\\]|\\.){0,2000}+"|'[^']{0,2000}'|[\[{]|[^,}\n]{1,200})"""
)
_NESTING = re.compile(r""""(?:[^"\\]|\\.)*+"|[][{}]""")
_ANSWER_FIELD = re.compile(f"[\"'](?:final_?|correct_?)?answer{_VALUE}", re.IGNORECASE)
_RESULT_FIELD = re.compile(f"[\"'](?:final_?)?(?:result|choice|prediction){_VALUE}", re.IGNORECASE)
_LAST_LINE = re.compile(
    r"(?:^A:|#### ?(?=[^\n]*$(?![\s\S]))|^####(?= ?[-$]?[\d.,/]+$))", re.MULTILINE
)
_OTHER_LABELS = re.compile(r"^[B-J]:", re.MULTILINE)
_LEAD_IN = re.compile(r"[\s*_:：]*")
_DISPLAY = re.compile(r"\\\[.{0,2000}?\\\]|\$\$.{0,2000}?\$\$|```\w*\n.{0,2000}?```", re.DOTALL)
_LIST_ITEMS = re.compile(r"(?:\s*\n\s*(?:[-*•]|\d{1,2}[.)]) [^\n]{1,300}){1,40}")


class Statement(NamedTuple):
    start: int
    end: int
    answer: str
    kind: str


def find_statements(text: str, language: Language) -> list[Statement]:
    """In order. Of one inside another, as a box after "The answer is", only the inner one."""
    boxes = list(_boxes(text))
    tags = list(_tagged(text))[-_MOST:]
    announced = [
        _within(each, boxes[-_MOST:])
        for each in _announced(text, language)
        if not any(each.start < tag.start < each.end <= tag.end for tag in tags)
    ]
    found = [*boxes, *_fields(text), *tags, *announced]
    found.sort(key=lambda each: (each.end, -each.start))
    kept: list[Statement] = []
    for each in found:
        is_given = each.answer.strip(" \n*.:$") or (each.kind == FIELD and each.answer == "")
        if is_given and not (kept and each.start < kept[-1].end):
            kept.append(each)
    return kept[-_MOST:]


def _within(statement: Statement, boxes: list[Statement]) -> Statement:
    """One that starts inside a box ends with it."""
    for box in boxes:
        if box.start < statement.start < box.end <= statement.end:
            kept = len(statement.answer) - (statement.end - box.end + 1)
            return statement._replace(end=box.end - 1, answer=statement.answer[: max(kept, 0)])
    return statement


def _boxes(text: str) -> Iterator[Statement]:
    place = 0
    while box := _BOX.search(text, place):
        place = box.end()
        if box[1]:
            yield Statement(box.start(), place, box[1], BOX)
            continue
        depth = 1
        for brace in _BRACE.finditer(text, place):
            depth += {"{": 1, "}": -1}.get(brace[0], 0)
            if not depth:
                yield Statement(box.start(), brace.end(), text[place : brace.start()], BOX)
                place = brace.end()
                break
        else:
            yield Statement(len(text), len(text), box[0], OPEN_BOX)
            return


def _fields(text: str) -> Iterator[Statement]:
    for found in _ENCLOSED.finditer(text) if "<|" in text or "[A" in text else ():
        yield Statement(*found.span(), found[1] or found[2] or "", BOX)
    for found in _ACTION.finditer(text) if "Finish[" in text else ():
        yield Statement(*found.span(), found[1], FIELD)
    for found in _json_fields(text)[-_MOST:]:
        value = found[1].strip()
        end = _end_of_nested(text, found.start(1)) if value in ("[", "{") else found.end()
        value = text[found.start(1) : end].strip()
        answer = value[1:-1] if value[:1] in "\"'" else value
        with suppress(ValueError):
            if value.startswith('"') and not re.search(r"(?<!\\)\\[bft][a-z]", value):  # LaTeX's
                answer = json.loads(value).encode(errors="replace").decode()
        yield Statement(found.start(), end, answer, FIELD)


def _end_of_nested(text: str, start: int) -> int:
    """Of a list or an object."""
    depth = 0
    for mark in _NESTING.finditer(text, start, start + 2000):
        depth += (mark[0] in "[{") - (mark[0] in "]}")
        if not depth:
            return mark.end()
    return start + 1


def _json_fields(text: str) -> list[re.Match[str]]:
    """A tool's reply may have a "result" too, so that counts only in a text that is all JSON."""
    answers = list(_ANSWER_FIELD.finditer(text)) if "nswer" in text else []
    is_json = text.startswith(("{", "```json")) and text.endswith(("}", "```"))
    return answers or (list(_RESULT_FIELD.finditer(text))[-1:] if is_json else [])


def _tagged(text: str) -> Iterator[Statement]:
    opening = None
    for tag in _TAG.finditer(text):
        if tag[1] and opening:
            yield Statement(opening.start(), tag.end(), text[opening.end() : tag.start()], TAG)
        opening = None if tag[1] else tag
    if opening:  # a stop sequence takes the closing tag
        yield Statement(opening.start(), len(text), text[opening.end() :], TAG)


def _announced(text: str, language: Language) -> Iterator[Statement]:
    leads = _leads(text, language)
    if ("A:" in text and not _OTHER_LABELS.search(text)) or "####" in text:
        leads += list(_LAST_LINE.finditer(text))[-_MOST:]
    leads.sort(key=re.Match.start)
    for lead, following in zip_longest(leads, leads[1:]):
        clause = re.split("[.,\n，。]", text[max(0, lead.start() - 30) : lead.start()])[-1]
        start = _end_of(_LEAD_IN, text, lead.end())
        is_phrase = lead.lastgroup == PHRASE
        if is_phrase and (
            whole(language.conditions).search(clause)
            or whole(language.no_answers).match(text, start)
        ):
            continue
        end = _answer_end(text, start)
        end = min(end, max(start, following.start())) if following else end
        answer = text[start:end].rstrip("!\n ")
        yield Statement(lead.start(), end, answer, PHRASE if is_phrase else LABEL)


def _leads(text: str, language: Language) -> list[re.Match[str]]:
    """The last few labels and phrases. Their pattern is slow, so it starts only near a stem."""
    lower = text.replace("İ", "I").lower()  # that letter would become two
    stems = [found.start() for found in re.finditer(language.answer_stems, lower)]
    leads: list[re.Match[str]] = []
    for stem in stems[-_MOST:]:
        start = max(stem - _REACH, leads[-1].end() if leads else 0)
        lead = _lead(language).search(text, start, stem + 2 * _REACH)
        leads += [lead] if lead and lead.start() <= stem else []
    return leads


def _answer_end(text: str, start: int) -> int:
    """A sentence, a displayed formula or a list, with what a colon at its end leads to."""
    if text[start - 1 : start] == "\n" and (items := _LIST_ITEMS.match(text, start - 1)):
        return items.end()
    end = _end_of(_DISPLAY, text, start)
    if end == start:
        stop = SENTENCE_END.search(text, start, start + 2000)
        end = stop.end() if stop else min(len(text), start + 2000)
    if not text[start:end].rstrip(" \n*").endswith((":", "：")):
        return end
    following = _end_of(_LEAD_IN, text, end)
    line_end = text.find("\n", following) % (len(text) + 1)
    return max(_end_of(_DISPLAY, text, following), _end_of(_LIST_ITEMS, text, end - 1), line_end)


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


@cache
def _lead(language: Language) -> re.Pattern[str]:
    labels = f"(?:{language.answer_labels})"
    return re.compile(
        rf"(?<![{LETTER}\"'])(?:(?P<{PHRASE}>{language.answer_phrases})(?![{LETTER}])"
        rf"|{labels}(?:[*_ ]{{0,3}}[:：】]|(?=\*\*\s*\n)))|(?<=# ){labels}(?= *\n)",
        re.IGNORECASE,
    )
