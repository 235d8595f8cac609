"""Notices a name that holds the reference and is another thing's, as Equatorial Guinea is."""

import re

from embedscore.text.languages.language import Language, whole

_NAME = re.compile(r"[A-ZÀ-Þ][\w'’]*(?: [A-ZÀ-Þ][\w'’]*){0,2}")
_BEFORE = re.compile(r"(?:[A-ZÀ-Þ][\w'’]+[ -])+$")
_AFTER = re.compile(r"(?:[ -][A-ZÀ-Þ][\w'’]+)+")
_MOST_CHARACTERS = 3000


def longer_name(answer: str, reference: str, question: str, language: Language) -> str:
    """The one that it gives, if it never gives the reference alone. A person has many names."""
    is_a_name = _NAME.fullmatch(reference) and not (reference.isupper() or answer.isupper())
    if not is_a_name or whole(language.asks_for_a_person).search(question):
        return ""
    text = answer[:_MOST_CHARACTERS]
    known = whole(
        f"{language.kinds_of_thing}|{language.harmless}|{language.connectives}|{language.yes}"
    )
    longer = ""
    for found in re.finditer(rf"(?<!\w){re.escape(reference)}(?!\w)", text):
        before = _BEFORE.search(text[max(0, found.start() - 60) : found.start()])
        after = _AFTER.match(text, found.end())
        sides = [each[0] if each else "" for each in (before, after)]
        further = re.findall(r"\w{2,}(?![\w'’])", known.sub("", " ".join(sides)))
        if all(word.lower() in question.lower() for word in further):
            return ""
        longer = reference.join(sides)
    return longer if question or text.strip(" .") == longer else ""
