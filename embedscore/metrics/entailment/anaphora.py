"""Sentences that go on about what an earlier one has named."""

import re
from functools import cache
from typing import NamedTuple

from embedscore.text.languages.language import Language, opening, whole

_NAME = re.compile(
    r"[A-ZÀ-ÞА-Я][\w&'’.-]{0,40}(?: (?:(?:of|de|von|van|al|&) )?[A-ZÀ-ÞА-Я0-9][\w&'’.-]{0,40}){0,8}"
)
_LONGEST_NAME = 6  # words
_LEAD = re.compile(r"[^,:.]{1,40}[,:] ")  # as in "In 2019, "
_IMPERSONAL = re.compile(
    r"(?i)it(?: is|['’]s| was| seems| appears)(?: \w+){0,3} (?:that|to|whether) "
)


class Antecedents(NamedTuple):
    """What a pronoun in the next sentence stands for."""

    thing: str = ""
    person: str = ""


@cache
def empty_words(language: Language) -> re.Pattern[str]:
    """Those that name nothing."""
    kinds = "small_words articles pronouns question_words auxiliaries function_words determiners"
    kinds += " subject_pronouns possessives and_ or_ conditions"
    return whole("|".join(filter(None, (getattr(language, kind) for kind in kinds.split()))))


def subject_of(sentence: str, language: Language) -> str:
    """The name that opens it, perhaps after a short phrase. "" if there is none."""
    lead = _LEAD.match(sentence)
    for place in (0, *([lead.end()] if lead else [])):
        name = _NAME.match(sentence, place)
        words = name[0].split() if name else []
        if len(words) > 1 and whole(language.determiners).fullmatch(words[0]):
            words = words[1:]
        if name and words and _is_a_subject(words, sentence[name.end() + 1 :], language):
            return re.sub(r"['’]s?$|\.$", "", " ".join(words))
    return ""


def _is_a_subject(words: list[str], rest: str, language: Language) -> bool:
    """Any word may have a capital at the start of a sentence. "Take the" has no subject."""
    empty = empty_words(language)
    no_names = whole(f"{language.connectives}|{'|'.join(language.months)}|\\d.*")
    if len(words) > _LONGEST_NAME or empty.match(words[0]) or no_names.match(words[0]):
        return False
    may_follow = whole(f"{language.auxiliaries}|{language.and_}|{language.connectives}").match(rest)
    return len(words) > 1 or bool(may_follow) or not empty.match(rest)


def opening_pronoun(sentence: str, language: Language) -> re.Match[str] | None:
    """One that stands for something, at the start or after a short phrase."""
    pronouns = opening(f"{language.subject_pronouns}|{language.possessives}")
    lead = _LEAD.match(sentence)
    found = pronouns.match(sentence)
    if not found and lead and not subject_of(sentence, language):
        found = pronouns.match(sentence, lead.end())
    return None if found and _IMPERSONAL.match(sentence, found.start("words")) else found


def opens_with_a_description(sentence: str, language: Language) -> bool:
    """Such as "The drug", which may stand for a name."""
    return bool(opening(language.determiners).match(sentence)) and not subject_of(
        sentence, language
    )


def antecedents(sentence: str, language: Language) -> Antecedents:
    """A person's pronoun is resolved only where the sentence names nobody else."""
    subject = subject_of(sentence, language)
    others = [name for name in _NAME.findall(sentence.replace(subject, "", 1)) if " " in name]
    is_a_person = sentence.startswith(subject) and len(subject.split()) <= 3 and not others
    return Antecedents(subject, subject if is_a_person else "")


def resolved(sentence: str, names: Antecedents, language: Language) -> str:
    """With a name in place of any pronoun that opens it."""
    pronoun = opening_pronoun(sentence, language)
    is_personal = pronoun and whole(language.personal_pronouns).fullmatch(pronoun["words"])
    subject = names.person if is_personal else names.thing
    if not (pronoun and subject):
        return sentence
    is_possessive = whole(language.possessives).fullmatch(pronoun["words"])
    before, after = sentence[: pronoun.start("words")], sentence[pronoun.end() :]
    return before + (f"{subject}'s" if is_possessive else subject) + after
