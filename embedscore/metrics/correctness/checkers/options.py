"""The options of a multiple-choice question, by letter or by text."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from string import ascii_uppercase

from embedscore.metrics.correctness.checkers.base import Checker, Mention, Problem
from embedscore.metrics.correctness.maths.notation import plain
from embedscore.text.languages.language import LETTER, Language, whole

_USUAL_LETTERS = ascii_uppercase[:10]
_LABEL = re.compile(
    r"(?<![A-Za-z\d])(?:[(（\[]([A-Za-z])[)）\]]|([A-Z])\s?[.．)、:：]|(?<![^\n])([a-z])[.)])(?:\s?\})?"
)
_BULLET = re.compile(r"\n {0,8}[-*•] (?=\(?[A-Za-z][.):])")
_ONLY_LETTERS = re.compile(r"(?:[(\[]?[A-Za-z][)\].]?(?:, ?| and | |(?<=[A-Z])(?=[A-Z])|$))+")
_LETTERS = re.compile(
    rf"(?<![A-Z\d{LETTER}'°\\^_])(?:[A-Z]+|(?<=\()[a-z](?=\)))(?![\d{LETTER}'^_])"
)
_LABELLED = re.compile(r"\(([A-J])\) ([^()]+)")
_MAY_HAVE_OPTIONS = re.compile(r"[Bb]\s?[.．)）\]、:：]")
_QUOTES_ONE = re.compile(r"\(?[A-Z][).:]+ [a-z]{3}")
_IN_A_FORMULA = re.compile(r"\(| ?[=+*<>]|-\w|\.[A-Z]\.")
_MOST_CHARACTERS = 6000  # at the end of a question, in which options are looked for


def pick(problem: Problem) -> Checker | None:
    options = options_in(problem.question) if _MAY_HAVE_OPTIONS.search(problem.question) else {}
    if not options and (labelled := _LABELLED.fullmatch(problem.reference)):
        mentions = partial(_mentions, frozenset(labelled[1]), {})
        return Checker("option", mentions, spelt_out=labelled[2])
    right = _right_letters(problem, options)
    if not right:
        return None
    text = options.get(min(right), "") if len(right) == 1 else ""
    mentions = partial(_mentions, right, options)
    wrong = frozenset(options.keys() - right if len(right) == 1 else ())
    return Checker("option", mentions, len(right) > 1, spelt_out=text, choices=wrong)


def options_in(question: str) -> dict[str, str]:
    """The last run of labels that starts with A, with the text of each as it was written."""
    question = _BULLET.sub("\n", question[-_MOST_CHARACTERS:])
    labels = [(found[found.lastindex or 0].upper(), found) for found in _LABEL.finditer(question)]
    on_own_lines = [each for each in labels if question[: each[1].start()][-1:] in "\n"]
    runs: list[list[re.Match[str]]] = []
    for candidates in (labels, on_own_lines):
        runs.append([])
        for letter, found in candidates:
            if letter == "A" and len(runs[-1]) < 2:
                runs[-1] = [found]
            elif letter == "A":
                runs.append([found])
            elif letter == ascii_uppercase[len(runs[-1]) % 26]:
                runs[-1].append(found)
    run = max(reversed(runs), key=len)[:26]
    ends = [*(found.start() for found in run[1:]), len(question)]
    texts = [question[found.end() : end].strip() for found, end in zip(run, ends, strict=False)]
    if len(texts) < 2:
        return {}
    texts[-1] = texts[-1].partition("\n")[0]  # an instruction may follow
    return dict(zip(ascii_uppercase, texts, strict=False))


def _right_letters(problem: Problem, options: Mapping[str, str]) -> frozenset[str]:
    reference = problem.reference
    if lead := whole(problem.language.option).match(reference):
        reference = reference[lead.end() :].strip()
    if len(reference) < 40 and _ONLY_LETTERS.fullmatch(reference):
        letters = re.findall("[A-Z]", reference.replace(" and ", " ").upper())
        is_a_capital = (len(letters) == 1 and not reference.islower()) or problem.is_forced
        if set(letters) <= set(options or _USUAL_LETTERS) and (options or is_a_capital):
            return frozenset(letters)
    for letter, text in options.items():
        if option_key(reference) in (
            option_key(text),
            *(option_key(f"{letter}{mark} {text}") for mark in ".):"),
        ):
            return frozenset(letter)
    return frozenset()


def option_key(text: str) -> str:
    return plain(text).strip(" .,;").removeprefix("(").lower()


def _mentions(
    right: frozenset[str], options: Mapping[str, str], text: str, language: Language
) -> list[Mention]:
    if len(bare := text.strip(" .()[]")) == 1 and bare.isascii() and bare.isalpha():
        return [Mention(text.index(bare), text.index(bare) + 1, {bare.upper()} == right)]
    quoted = list(quoted_options(options, text))
    lettered = [
        found
        for found in _LETTERS.finditer(text)
        if _is_an_option(found, options, len(right), language)
        and not any(start <= found.start() < end for start, end, _ in quoted)
    ]
    if len(right) > 1:
        chosen = {*"".join(found[0].upper() for found in lettered)} or {each[2] for each in quoted}
        ends = [found.span() for found in lettered] or [each[:2] for each in quoted]
        is_open = whole(language.or_).search(text)
        return [Mention(ends[0][0], ends[-1][1], chosen == right and not is_open)] if ends else []
    if _QUOTES_ONE.match(text):  # a capital in its words is no further option
        lettered = [each for each in lettered if text[each.end() :][:1] in ").:"]
    spans = [(*found.span(), found[0].upper(), False) for found in lettered]
    spans += [(*each, bool(lettered)) for each in quoted]
    mentions = [Mention(a, b, {own} == right, is_weak, choice=own) for a, b, own, is_weak in spans]
    return sorted(mentions)


def _is_an_option(
    found: re.Match[str], options: Mapping[str, str], wanted: int, language: Language
) -> bool:
    letters = found[0].upper()
    before, after = found.string[: found.start()][-12:], found.string[found.end() :][:12]
    if not set(letters) <= set(options or _USUAL_LETTERS) or _IN_A_FORMULA.match(after):
        return False
    if len(letters) > 1:
        return list(letters) == sorted(set(letters)) or (wanted > 1 and len(set(letters)) == wanted)
    if re.search(rf"(?i)(?:{language.option}) ?$|\($", before):
        return True
    if re.search(r"[\d=*] ?$|[a-z]/$", before):  # a unit, or a variable
        return False
    may_be_a_word = letters in "AI" and re.match(f" [{LETTER}\\d]", after)
    return not may_be_a_word or bool(whole(language.after_letters).match(after, 1))


def quoted_options(options: Mapping[str, str], text: str) -> Iterator[tuple[int, int, str]]:
    """Where the text has an option's words. One option's may be part of another's."""
    if len(text) < 4 and text.strip("(). ").isupper():
        return
    lower = text.lower()
    alone = option_key(re.sub(r"^\(?[A-Z][.):]", "", text))
    keys = sorted(
        ((option_key(own), letter) for letter, own in options.items()), key=lambda k: -len(k[0])
    )
    for key, letter in keys:
        has_words = re.search(r"[^\W\d]{2}", re.sub(r"\\\w+", "", key))
        if key and key in lower and (has_words or key == alone):
            edge = rf"[\d{LETTER}]"
            pattern = rf"(?<!{edge})(?<!\d[.,])(?<!-){re.escape(key)}(?!{edge}|[.,]\d)"
            for found in re.finditer(pattern, lower):
                yield *found.span(), letter
            lower = re.sub(pattern, " " * len(key), lower)
