"""What a language's record holds."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

LETTER = "a-zß-öø-ÿœ"  # of the languages that put spaces between words


@dataclass(frozen=True, kw_only=True, eq=False)
class Language:
    """Each text is a regular expression, in lower case, and mostly a list of alternatives."""

    code: str  # as the sentence splitter knows it
    signs: str  # show that a text is in this language
    small_words: str  # might be taken for a product of variables
    articles: str
    pronouns: str  # open a sentence that goes on from the one before it
    question_words: str  # and others that say nothing of a question's topic
    answer_stems: str  # every label and phrase has one; they are quick to find
    answer_labels: str  # stand before a colon, or as a heading
    answer_phrases: str  # lead up to an answer within a sentence
    no_answers: str  # follow such a phrase, and only comment on the answer
    conditions: str
    conclusions: str  # open a sentence
    corrections: str  # open a sentence that takes back what was said
    asides: str  # open a sentence that follows the answer: a check, a note or a courtesy
    or_: str
    and_: str
    hedges: str  # offer a further answer
    negations: str  # stand just before what is denied
    rejections: str  # stand after it
    affirmations: str  # stand after the one value of several that is meant
    bounds: str  # stand just before a value that is only a limit
    operations: str  # a step of the working, up to where its result follows
    qualifiers: str  # follow a formula, and say where it holds
    option: str
    after_letters: str  # show that "A" or "I" before them is an option
    yes: str
    no: str
    asks_for_a_year: str
    asks_for_rounding: str
    asks_for_a_ratio: str
    asks_for_a_version: str
    asks_for_all: str  # the solutions, in any order
    asks_for_an_order: str
    asks_for_an_estimate: str
    asks_for_a_person: str
    asks_for_a_count: str
    asks_to_choose: str
    harmless: str  # near an answer, they cast no doubt on it, and so spare it the model
    kinds_of_thing: str = "(?!)"  # and titles: with them, a name is still of the same thing
    estimates: str = "(?!)"  # stand before a number that is not exact
    rankings: str = "(?!)"  # pick one answer of several, and express no doubt
    offers_of_help: str = "(?!)"  # whole sentences
    asks_for_a_limit: str = "(?!)"
    of_the_working: str = "(?!)"  # a number beside them is no answer
    small_talk: str = "(?!)"  # a sentence with no other content asserts nothing
    sympathies: str = "(?!)"  # every such sentence has one of these, or is a courtesy
    follow_ups: str = "(?!)"  # open a question that changes a part of the last one
    prepositions: str = "(?!)"
    first_person: str = "(?!)"
    second_person: str = "(?!)"
    asks_for_a_time: str = "(?!)"
    asks_for_a_price: str = "(?!)"
    takes_an_operand: str = "(?!)"  # words that are harmless, except just before the answer
    asks_for_a_scale: str = "(?!)"
    asks_for_a_string: str = "(?!)"  # one that must be exact
    months: tuple[str, ...]
    minus: str
    percent: str
    point: str  # the decimal one
    empty_set: str
    numbers: Mapping[str, int]
    denominators: Mapping[str, int]
    units: Mapping[str, str]  # a pattern, and the unit's English name
    # These are for reading claims and their sources.
    abbreviations: str  # end no sentence, though the splitter thinks so
    subject_pronouns: str
    possessives: str
    personal_pronouns: str  # of both kinds, that stand only for a person
    determiners: str  # open a phrase for something that was named before
    auxiliaries: str
    function_words: str
    denials: str
    connectives: str  # open a sentence, and add nothing to what it states
    contrasts: str  # open a further clause
    sources: str  # what an answer calls its sources
    attributions: str  # stand before those
    reports: str  # stand after them
    abstentions: str  # say that something is not known; "{sources}" stands for those
    courtesies: str
    announcements: str  # of a list
    outline_words: str  # in a heading, they name no topic
    retractions: str  # take back a sentence near them
    has_decimal_comma: bool = False


@cache
def whole(words: str) -> re.Pattern[str]:
    """A pattern that finds them only as whole words, in any case."""
    return re.compile(rf"(?<![{LETTER}\\])(?:{words})(?![{LETTER}])", re.IGNORECASE)


@cache
def ending_in(words: str) -> re.Pattern[str]:
    """A pattern that finds them at the end of a text, before any opening marks."""
    return re.compile(rf"(?<![{LETTER}])(?:{words})[ ($\"]{{0,9}}$", re.IGNORECASE)


def counted(words: str, start: int = 0, step: int = 1) -> dict[str, int]:
    return {word: start + index * step for index, word in enumerate(words.split())}


@cache
def opening(words: str) -> re.Pattern[str]:
    """A pattern whose `match` finds them at the start of a text, after any marks."""
    return re.compile(rf"\W{{0,4}}(?P<words>{words})(?![{LETTER}])", re.IGNORECASE)
