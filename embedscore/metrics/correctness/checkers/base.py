"""What a checker is."""

from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from embedscore.text.languages.language import Language


class Problem(NamedTuple):
    """All that a checker may know before it sees the candidate."""

    reference: str  # its final answer, in plain notation
    question: str  # as it was given
    language: Language
    tolerance: Fraction = Fraction(0)  # relative
    is_forced: bool = False  # whether the user has named the checker
    has_parts: bool = False  # whether the reference was labelled, as by "(a)" and "(b)"


class Mention(NamedTuple):
    """A value of the checker's kind, somewhere in a text."""

    start: int
    end: int
    matches: bool | None  # whether it is the reference's; None if the checker cannot tell
    is_weak: bool = False  # it may be only part of the wording, as a number from the question is
    objection: str = ""  # why it is no answer, though it has the right value
    choice: str = ""  # which of a question's options it is


class Checker(NamedTuple):
    name: str  # for `decided_by`
    mentions: Callable[[str, Language], list[Mention]]  # in a text in plain notation
    takes_lists: bool = False  # whether the reference has several parts
    spelt_out: str = ""  # the reference in other words, for an answer that has no mention
    choices: frozenset[str] = frozenset()  # the wrong options, where only one is right
