"""Finds the completion in one of OpenRLHF's queries, which is a prompt and its completion."""

import unicodedata
from functools import lru_cache

from embedscore.errors import EmbedScoreError

# Characters that a query and its prompt have in common.
_SURE = 24
_LEAST = 4
_MOST_COMPARED = 100_000  # one by one; of a longer prompt, its end is searched for
_BLOCK = 4096


def after_prompt(query: str, prompt: str, place: str) -> str:
    """The completion in a query that was decoded from the prompt's tokens and its own.

    The prompt may be cut on the left, and decoding may change spaces or compose accents.
    """
    if query.startswith(prompt):
        return query[len(prompt) :]
    bare_query = _bare(query)
    bare_prompt = _bare(prompt)
    if not bare_prompt:
        return query
    overlap = _overlap(bare_prompt, bare_query)
    tail = bare_prompt[-_SURE:]
    if overlap < len(tail) and tail in bare_query:  # tokens were added, as for an image
        earlier = min(bare_prompt[: -len(tail)].count(tail), bare_query.count(tail) - 1)
        overlap = len(bare_query) - len(bare_query.split(tail, earlier + 1)[-1])
    if overlap < min(_LEAST, len(tail)):
        raise EmbedScoreError(
            f"{place} does not start with its prompt, or with the end of it, so the completion "
            "cannot be told apart. Send the prompt exactly as it was tokenised."
        )
    return query[_end_of(query, overlap) :]


@lru_cache(maxsize=1 << 14)
def _bare_character(char: str) -> str:
    return "" if char == "\ufffd" else "".join(unicodedata.normalize("NFKD", char).split())


def _bare(text: str) -> str:
    """With no spaces, and with accents apart. In blocks, so that other threads get their turns."""
    blocks = (text[start : start + _BLOCK] for start in range(0, len(text), _BLOCK))
    return "".join("".join(map(_bare_character, block)) for block in blocks)


def _end_of(text: str, count: int) -> int:
    """Where the first `count` bare characters of the text end."""
    end = 0
    for step in (_BLOCK, 1):
        while (size := len(_bare(text[end : end + step]))) < count:
            count -= size
            end += step
    return end + 1


def _overlap(left: str, right: str) -> int:
    """The longest end of `left` that starts `right`, by Knuth, Morris and Pratt's table."""
    if right.startswith(left):
        return len(left)
    left = left[-_MOST_COMPARED:]
    joined = f"{right[: len(left)]} {left}"  # neither holds a space
    table = [0] * len(joined)
    for index in range(1, len(joined)):
        length = table[index - 1]
        while length and joined[index] != joined[length]:
            length = table[length - 1]
        table[index] = length + (joined[index] == joined[length])
    return table[-1]
