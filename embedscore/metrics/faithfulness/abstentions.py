"""Whether the sources do say what an answer says that they do not."""

import re

from embedscore.metrics.entailment.passages import Source
from embedscore.metrics.entailment.wording import stems_of
from embedscore.text.languages.language import Language, whole

_DIGIT = re.compile(r"\d")
_MONEY = re.compile(r"[$€£¥]\s?\d|\d\s?(?:[$€£]|euro|dollar|pound|cent|usd|eur|gbp)", re.IGNORECASE)
_NAME = re.compile(r"\w [A-Z]\w")
_TIME = re.compile(r"\b(?:1[5-9]|20)\d\d\b|\d:\d\d|\d ?[ap]\.?m\b|[a-z]days?\b")
# A model cannot infer from "when it opened", so these are the kinds that the words alone settle.
_OPEN_ENDED = re.compile(
    r"\b(?:how|why|what|which|specific\w*|exact\w*|detail\w*|other|further|more)\b", re.I
)
_NO_TOPIC = (
    "say|state|mention\\w*|specif\\w+|provided?|information|"
    "explicitly|regarding|whether|anything|afraid|sorry"
)


def said_after_all(unknown: str, source: Source, language: Language) -> tuple[str, int] | None:
    """The sentence that says it, and its passage."""
    kinds = (
        (language.asks_for_a_price, _MONEY),
        (language.asks_for_a_count, _DIGIT),
        (language.asks_for_a_time, _TIME),
        ("who|whom|where", _NAME),
    )
    words, value = next((each for each in kinds if whole(each[0]).search(unknown)), ("(?!)", None))
    rest = whole(f"{words}|{_NO_TOPIC}|{language.sources}").sub(" ", unknown)
    topic = set(stems_of(rest, language))
    if not topic or _OPEN_ENDED.search(rest):
        return None
    for passage, sentences in enumerate(source):
        for each in sentences:
            text = each.sentence.text
            context = " ".join(sentences[at].sentence.text for at in each.context)
            own = topic & set(stems_of(text, language))
            is_on_it = (own or each.sentence.goes_on) and topic <= set(stems_of(context, language))
            if is_on_it and not text.endswith(("?", ":")) and (not value or value.search(text)):
                return text, passage
    return None
