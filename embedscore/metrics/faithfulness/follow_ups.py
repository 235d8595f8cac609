"""What earlier turns mean for a question and its answer. They are never evidence."""

import re

from embedscore.metrics.entailment.wording import stems_of
from embedscore.text.conversation import USER, History
from embedscore.text.languages.language import Language, opening, whole

_SENTENCE_END = re.compile(r"(?<=[.!?]) (?=\w)")
_SUBJECT = re.compile(r"[A-Z]\S*(?: [A-Z]\S*)*|(?:the|an?|this|my|your) \S+|\S+")
_TOPIC = re.compile(r"\b(?:the|my|your|our) [a-z]\w+|(?<=\w )[A-Z]\w+(?: [A-Z]\w+)*")


def as_a_statement(question: str, history: History, language: Language) -> str:
    """The model says little of a question, even with "Yes" after it. "" if its sense is unknown."""
    asked = _in_full(
        _last_sentence(question), [text for role, text in history if role == USER], language
    )
    verb = opening(language.auxiliaries).match(asked)
    rest = asked[verb.end() :].strip() if verb else asked
    subject = _SUBJECT.match(rest)
    if not (verb and subject):
        return rest and f"{rest}."
    name, predicate = subject[0], rest[subject.end() :]
    if whole(language.subject_pronouns).fullmatch(name):
        topics = (
            each for role, text in history if role == USER for each in _TOPIC.findall(text)[:1]
        )
        name = [name, *topics][-1]
    if verb["words"].lower() in ("do", "does", "did"):
        return f"{name}{predicate}."
    return f"{name} {verb['words'].lower()}{predicate}."


def _last_sentence(text: str) -> str:
    return _SENTENCE_END.split(" ".join(text.split()))[-1].strip("¿?？吗 ")


def _in_full(asked: str, earlier: list[str], language: Language) -> str:
    """ "And on Sundays?" changes a part of the question before it."""
    lead = opening(language.follow_ups).match(asked)
    change = asked[lead.end() :].strip(" ,") if lead else ""
    if not lead or opening(language.auxiliaries).match(change):
        return change or asked
    last = _in_full(_last_sentence(earlier[-1]), earlier[:-1], language) if earlier else ""
    verb = opening(language.auxiliaries).match(last)
    if not (verb and change):
        return ""
    subject = _SUBJECT.match(last, verb.end() + 1)
    phrases = list(whole(language.prepositions).finditer(last))
    if preposition := opening(language.prepositions).match(change):
        alike = [each for each in phrases if each[0].lower() == preposition["words"].lower()]
        start = (alike or phrases)[-1].start() if phrases else len(last)
        return f"{last[:start].rstrip()} {change}"
    ending = last[phrases[-1].end() :].strip() if phrases else ""
    if ending and _shape(ending) == _shape(change) != "word":
        return f"{last[: phrases[-1].end()]} {change}"
    return f"{last[: verb.end()]} {change}{last[subject.end() :]}" if subject else ""


def _shape(phrase: str) -> str:
    return "number" if phrase[0].isdigit() else "name" if phrase[0].isupper() else "word"


def repeats_the_user(claim: str, question: str, history: History, language: Language) -> bool:
    """Whether it only says back to the user what they have said of themselves."""
    if not whole(language.second_person).search(claim):
        return False
    own = set(stems_of(whole(language.small_talk).sub(" ", claim), language))
    said = [*(text for role, text in history if role == USER), question]
    return any(
        whole(language.first_person).search(sentence)
        and not sentence.endswith(("?", "？"))
        and not whole(language.conditions).search(sentence)
        and bool(whole(language.denials).search(sentence))
        == bool(whole(language.denials).search(claim))
        and own <= set(stems_of(sentence, language))
        for text in said
        for sentence in _SENTENCE_END.split(" ".join(text.split()))
    )
