"""What a question says of how its answer is laid out: the order of values, and their names."""

import re
from contextlib import suppress

from embedscore.metrics.correctness.checkers.base import Problem
from embedscore.metrics.correctness.maths.formulas import find_formulas
from embedscore.metrics.correctness.maths.notation import plain
from embedscore.metrics.correctness.maths.numerals import TooLargeError
from embedscore.metrics.correctness.maths.tokens import Context
from embedscore.metrics.correctness.maths.trees import Node, outline, variables
from embedscore.metrics.correctness.maths.values import has_two_signs
from embedscore.text.languages.language import whole

_MOST_CHARACTERS = 2000  # at the end of a question
_NAMES = re.compile(r"(?<![\w\\])[^\W\d](?:(?: ?, ?| ?,? and )[^\W\d](?![\w(]))+")


def is_ordered(tree: Node, problem: Problem) -> bool:
    """Unless the reference is a set of solutions, or the question asks for one."""
    language, question = problem.language, problem.question[-_MOST_CHARACTERS:]
    subjects = {_subject(each) for each in tree.parts} if tree.kind == "list" else {""}
    is_of_one_name = len({name[:1] for name in subjects}) == 1 and "" not in subjects
    if tree.kind in ("or", "set") or has_two_signs(tree) or is_of_one_name:
        return False
    if whole(language.asks_for_an_order).search(question) or problem.has_parts:
        return True
    are_points = tree.kind == "list" and all(each.kind == "sequence" for each in tree.parts)
    is_one_name = len(subjects) == 2 and bool(_subject(tree.parts[0])) and "" in subjects
    is_joined = are_points or is_one_name or whole(language.and_).search(problem.reference)
    return not (is_joined or whole(language.asks_for_all).search(question))


def in_asked_order(tree: Node, question: str, keeps_its_own: bool = False) -> Node:
    """Values that have names, as the question lists those or else by the alphabet."""
    match tree:
        case Node("relation", [Node("sequence", names), Node("sequence", values)], ("=",)):
            if len(names) == len(values):
                pairs = zip(names, values, strict=True)
                tree = Node("list", tuple(Node("relation", each, ("=",)) for each in pairs))
        case Node("group", [Node("list") as inner]):
            tree = inner
    subjects = list(map(_subject, tree.parts)) if tree.kind in ("list", "sequence") else []
    if "" in subjects or len(set(subjects)) < max(2, len(subjects)):
        return tree
    text = plain(question[-_MOST_CHARACTERS:])
    runs = (re.findall(r"\b\w\b", found[0]) for found in _NAMES.finditer(text))
    order = [
        subjects if keeps_its_own else sorted(subjects),
        *(run for run in runs if sorted(run) == sorted(subjects)),
    ][-1]
    return Node("list", tuple(tree.parts[subjects.index(name)] for name in order))


def _subject(tree: Node) -> str:
    is_named = tree.kind == "relation" and tree.parts[0].kind == "symbol"
    return str(tree.parts[0].detail) if is_named and tree.detail[0] == "=" else ""


def asked_side(tree: Node, question: str, context: Context) -> Node | None:
    """The 5 of "x + y = 5", if the question asks what x + y is."""
    if tree.kind != "relation" or tree.detail != ("=",) or variables(tree.parts[1]):
        return None
    if tree.parts[0].kind == "symbol":  # then the value alone is an answer already
        return None
    with suppress(TooLargeError):
        asked = find_formulas(plain(question[-_MOST_CHARACTERS:]), context, keeps_lists=False)
        if outline(tree.parts[0]) in (outline(each.tree) for each in asked if each.tree):
            return tree.parts[1]
    return None


def scale_asked_for(problem: Problem) -> int:
    """As by "in USD millions"."""
    found = whole(problem.language.asks_for_a_scale).search(problem.question[-_MOST_CHARACTERS:])
    words = found[0].lower() if found else ""
    numbers = problem.language.numbers.items()
    return max((size for word, size in numbers if size > 100 and word in words), default=1)
