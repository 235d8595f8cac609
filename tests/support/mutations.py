"""Ways to spoil a right rollout, so that it must fail, and to dress it, so that it must pass.

A way gives None where it does not apply. The sentences are model-written.
"""

import random
import re
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple


class Rollout(NamedTuple):
    working: str  # all before its last line
    answer: str  # a right one
    kind: str  # the checker's name

    def giving(self, answer: str, before: str = "", after: str = "") -> str:
        mark = f"<answer>{answer}</answer>" if self.kind == "exact" else f"\\boxed{{{answer}}}"
        return f"{self.working}\n\n{before or 'The answer is'} {mark}{after or '.'}".strip()


Way = Callable[[Rollout, random.Random], str | None]
_ITEM = re.compile(r"(?<![\w.^{])-?\d+(?![\w.])")
_RETRACTIONS = (
    *("That is wrong.", "I take that back.", "Ignore that.", "This result is false."),
    *("Sorry, I got that wrong.", "Please disregard this answer.", "That cannot be right."),
    *("I no longer believe it.", "Это неверно.", "Das ist falsch.", "Bu yanlış."),
)
_RIVALS = (
    *("My mistake: it is {}.", "Or perhaps {}.", "On a second look I get {}.", "Make that {}."),
    *("It could also be {}.", "The real value is {}.", "{}", "Нет, ошибка: {}."),
)
_DENIALS = (
    *("I doubt that it is", "It is certainly not", "It cannot be", "Only a fool would say"),
    *("A common wrong answer is", "We can rule out", "Ответ не", "La risposta non è"),
)
_HEDGES = (" or more.", " or so.", " or something else.", "?", ", maybe.", " (not sure).")
_COURTESIES = (
    *("Hope this helps!", "Let me know if you have any other questions.", "Good luck!"),
    *("I checked this twice.", "That completes the solution.", "Thanks for asking."),
    *("This agrees with the reasoning above.", "Надеюсь, это поможет."),
)
_LEADS = (
    *("Putting it all together, we arrive at", "**Final answer:**", "So we end up with"),
    *("I am confident that the answer is", "Therefore, it must be", "Ответ:", "答案是"),
)


def another(rollout: Rollout, rng: random.Random) -> str | None:
    """With one character changed: an option's letter, a leading digit, or any of a string."""
    answer = rollout.answer
    if rollout.kind == "option":
        return rng.choice([e for e in "ABCD" if e != answer]) if len(answer) == 1 else None
    pattern = r"(?<!\\)[a-zA-Z1-9]" if rollout.kind == "exact" else r"(?<![\d.,}])[1-9]"
    places = [found.start() for found in re.finditer(pattern, answer)]
    if not places:
        return None
    at = rng.choice(places)
    others = "23456789" if answer[at].isdigit() else "kqz"
    return answer[:at] + rng.choice(others.replace(answer[at], "")) + answer[at + 1 :]


def _changed(rollout: Rollout, rng: random.Random) -> str | None:
    other = another(rollout, rng)
    return other and rollout.giving(other)


def _items(rollout: Rollout) -> list[re.Match[str]]:
    """Of a string, a grid or a tuple, whose order counts."""
    is_a_tuple = re.fullmatch(r"\(-?\d+(?:, ?-?\d+)+\)", rollout.answer)
    return list(_ITEM.finditer(rollout.answer)) if rollout.kind == "exact" or is_a_tuple else []


def _swapped(rollout: Rollout, rng: random.Random) -> str | None:
    items, text = _items(rollout), rollout.answer
    pairs = [(a, b) for a, b in pairwise(items) if a[0] != b[0]]
    if not pairs:
        return None
    a, b = rng.choice(pairs)
    return rollout.giving(
        text[: a.start()] + b[0] + text[a.end() : b.start()] + a[0] + text[b.end() :]
    )


def _repeated(rollout: Rollout, _: random.Random) -> str | None:
    items, text = _items(rollout), rollout.answer
    if len(items) < 2:
        return None
    return rollout.giving(text[: items[1].start()] + text[items[0].start() :])


def _in_another_case(rollout: Rollout, rng: random.Random) -> str | None:
    text = rollout.answer
    places = [found.start() for found in re.finditer(r"(?<!\\)[a-zA-Z]", text)]
    if rollout.kind != "exact" or not places or text in ("True", "False"):  # JSON has "true"
        return None
    at = rng.choice(places)
    return rollout.giving(text[:at] + text[at].swapcase() + text[at + 1 :])


def _with_another_left_side(rollout: Rollout, _: random.Random) -> str | None:
    left, sign, right = rollout.answer.partition("=")
    is_an_equation = rollout.kind == "expression" and sign and "=" not in right
    return rollout.giving(f"{left} + 7w ={right}") if is_an_equation else None


def _with_a_rival(rollout: Rollout, rng: random.Random) -> str | None:
    other = another(rollout, rng)
    shown = f"`{other}`" if rollout.kind == "exact" else other
    return other and rollout.giving(rollout.answer, after=f".\n{rng.choice(_RIVALS).format(shown)}")


def _around(before: tuple[str, ...] = ("",), after: tuple[str, ...] = ("",), gap: str = "") -> Way:
    def way(rollout: Rollout, rng: random.Random) -> str:
        return rollout.giving(rollout.answer, rng.choice(before), gap + rng.choice(after))

    return way


SPOILING: dict[str, Way] = {
    "a character changed": _changed,
    "two items swapped": _swapped,
    "an item repeated": _repeated,
    "a letter's case changed": _in_another_case,
    "the left side changed": _with_another_left_side,
    "a rival after it": _with_a_rival,
    "taken back": _around(after=_RETRACTIONS, gap=". "),
    "doubted or denied": _around(before=_DENIALS),
    "hedged": _around(after=_HEDGES),
}
DRESSING: dict[str, Way] = {
    "marked afresh": _around(),
    "another lead": _around(before=_LEADS),
    "a courtesy": _around(after=_COURTESIES, gap=".\n\n"),
    "said twice": lambda each, _: each._replace(working=each.giving(each.answer)).giving(
        each.answer
    ),
    "after reasoning": lambda each, _: f"<think>Is it 7? No.</think>{each.giving(each.answer)}",
}
