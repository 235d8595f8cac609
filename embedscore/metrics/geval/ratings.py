"""Reads a rating out of a language model's reply. Whatever is not plainly one rating is none."""

import re
from typing import NamedTuple

from embedscore.text.reasoning import without_reasoning

LOWEST = 1
HIGHEST = 5

# Every repeat in these patterns is bounded, so that a reply of any length takes linear time.
_LABEL = r"(?: ?\([a-z ]{1,20}\))?"
_SCALE = re.compile(
    rf"\(?(?<![\w.])1{_LABEL} ?(?:[-–]|to) ?5{_LABEL}(?!\.?\d)\)?"
    r"|(?<=[\d*]) ?(?:/|out of) ?5(?!\.?\d)",
    re.IGNORECASE,
)
_LIST_MARKER = re.compile(r"^[ *#]{0,4}\d[.)](?=[ *]{1,4}\S)", re.MULTILINE)
_NUMBER = re.compile(r"(?<![\w.])-?\d{1,9}(?:[.,]\d{1,9})?")
_MARKS = r"""[\s*_#`"'\[\](){}]{0,12}"""
_NAMES = "rating|score|coherence|consistency|fluency|relevance"
# What stands just before a rating.
_LEAD = re.compile(
    rf"(?:\b(?:{_NAMES}){_MARKS}(?::|=|\bis:?|\bof\b)"
    r"|\b(?:rate|give|score) (?:it|this|the)\b[a-z ]{0,24}"
    rf"|\A[\s*_]{{0,40}}:){_MARKS}(?:a )?\Z",
    re.IGNORECASE,
)
_DOUBT = re.compile(
    r"n[’']t\b|\b(?:not|cannot|never|no|if|unless|than|above|below|under|over|least|most|have)\b",
    re.IGNORECASE,
)
_MARKS_ONLY = re.compile(rf"{_MARKS}\.?{_MARKS}")
# What follows a rating that opens a reply. A word would be something that it counts.
_END_OF_OPENING = re.compile(rf"{_MARKS}(?:$|\n|[.,:;\-–—]|\([^()]{{1,40}}\){_MARKS}(?:$|\n|[.:]))")
_NOT_A_RATING = re.compile(r" ?(?:%|/|out of|\+)")


class Rating(NamedTuple):
    value: float
    place: int  # in the reply


def find_rating(reply: str, is_cut: bool = False) -> Rating | None:
    """Any reasoning is passed over. A reply that `is_cut` off might have gone on to another."""
    answer = without_reasoning(reply)
    text = _SCALE.sub(_blank, answer)
    found = _opening(text, is_cut) or _named(_LIST_MARKER.sub(_blank, text), is_cut)
    if not found or not re.fullmatch(r"\d(\.\d+)?", found[0]):
        return None
    later = {float(each.replace(",", ".")) for each in _NUMBER.findall(text, found.start())}
    if later != {float(found[0])} or _NOT_A_RATING.match(text, found.end()):
        return None
    value = later.pop()
    if not LOWEST <= value <= HIGHEST:
        return None
    return Rating(value, reply.rfind(answer) + found.start())


def _opening(text: str, is_cut: bool) -> re.Match[str] | None:
    found = _NUMBER.search(text)
    if not found or not _MARKS_ONLY.fullmatch(text[: found.start()].strip()):
        return None
    rest = text[found.end() :]
    may_start_a_list = found[0] == "1" and re.match(r"[*_]{0,2}[.):]", rest)
    if may_start_a_list and (is_cut or not _MARKS_ONLY.fullmatch(rest.strip())):
        return None
    is_alone_on_its_line = _MARKS_ONLY.fullmatch(rest.partition("\n")[0].strip())
    if is_cut and not is_alone_on_its_line:
        return None
    return found if is_alone_on_its_line or _END_OF_OPENING.match(rest) else None


def _named(text: str, is_cut: bool) -> re.Match[str] | None:
    """The first number that the reply calls its rating, unless it also doubts that."""
    for found in _NUMBER.finditer(text):
        before = text[max(0, found.start() - 80) : found.start()]
        if _LEAD.search(before):
            clause = re.split(r"[.,;\n]", before.rstrip())[-1]
            is_whole = not is_cut or text.lstrip().startswith("{")
            return found if is_whole and not _DOUBT.search(clause) else None
    return None


def _blank(found: re.Match[str]) -> str:
    return " " * len(found[0])
