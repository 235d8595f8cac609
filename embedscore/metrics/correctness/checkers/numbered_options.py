"""A multiple-choice question whose options have numbers."""

import re
from collections.abc import Mapping
from functools import partial

from embedscore.metrics.correctness.checkers.base import Checker, Mention, Problem
from embedscore.metrics.correctness.checkers.options import option_key, quoted_options
from embedscore.text.languages.language import Language, whole

_LABEL = re.compile(r"(?:^|(?<=\s))(?:\((\d\d?)\)|(\d\d?)[.):]) ")
_NUMBER = re.compile(r"(?<![\w.,/^-])\d+(?![\w/^]|[.,]\d)")
_MOST_WORDS = 15  # of an option
_MOST_CHARACTERS = 3000


def pick(problem: Problem) -> Checker | None:
    options = _options_in(problem.question[-_MOST_CHARACTERS:], problem.language)
    reference = whole(problem.language.option).sub("", problem.reference).strip(" ()")
    by_text = [
        number for number, text in options.items() if option_key(text) == option_key(reference)
    ]
    right = next(iter(by_text), reference)
    if right not in options or (by_text and reference in options):  # that would be ambiguous
        return None
    mentions = partial(_mentions, right, options)
    return Checker(
        "option", mentions, spelt_out=options[right], choices=frozenset(options) - {right}
    )


def _options_in(question: str, language: Language) -> dict[str, str]:
    """Numbered steps, facts and rules are no options, so these must follow what asks to choose."""
    run: list[re.Match[str]] = []
    for label in _LABEL.finditer(question):
        number = int(label[1] or label[2])
        run = [label] if number == 1 else [*run, label] if number == len(run) + 1 else run
    if len(run) < 2:
        return {}
    lead = question[: run[0].start()].rstrip()[-200:]
    ends = [*(label.start() for label in run[1:]), len(question)]
    texts = [question[label.end() : end].strip() for label, end in zip(run, ends, strict=True)]
    texts[-1], _, rest = texts[-1].partition("\n")
    is_a_choice = lead.endswith("?") or whole(language.asks_to_choose).search(lead)
    is_counting = whole(language.asks_for_a_count).search(question)
    if not is_a_choice or is_counting or "?" in rest + "".join(texts):
        return {}
    are_short = all(len(text.split()) <= _MOST_WORDS for text in texts)
    return {str(number): text for number, text in enumerate(texts, 1)} if are_short else {}


def _mentions(right: str, options: Mapping[str, str], text: str, _: Language) -> list[Mention]:
    quoted = list(quoted_options(options, text))
    numbers = [
        (*found.span(), found[0])
        for found in _NUMBER.finditer(text)
        if not any(start <= found.start() < end for start, end, _ in quoted)
    ]
    texts = {option_key(each): number for number, each in options.items()}
    chosen = [(a, b, own if own in options else texts.get(own, own)) for a, b, own in numbers]
    return sorted(Mention(a, b, own == right, choice=own) for a, b, own in [*quoted, *chosen])
