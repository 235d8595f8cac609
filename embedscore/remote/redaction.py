"""Keeps an API key out of what an endpoint echoes, however it has shortened or masked the key."""

_MASKS = ("*", "•", "…", "..", "xxx", "XXX")
_SURELY_THE_KEY = 6  # characters in a row
_AS_A_WORD = 4
_BESIDE_A_MASK = 2


def without_any_part(text: str, key: str) -> str:
    """A short part is taken for the key only where it is no part of a longer word."""
    pieces = []
    start = 0
    while start < len(text):
        end = start
        while end < len(text) and text[start : end + 1] in key:
            end += 1
        is_secret = _is_secret(text, start, end)
        pieces.append("[key]" if is_secret else text[start])
        start = end if is_secret else start + 1
    return "".join(pieces)


def _is_secret(text: str, start: int, end: int) -> bool:
    before, after = text[max(0, start - 3) : start], text[end : end + 3]
    if before.endswith(_MASKS) or after.startswith(_MASKS):
        return end - start >= _BESIDE_A_MASK
    is_word = not (before[-1:].isalnum() or after[:1].isalnum())
    return end - start >= (_AS_A_WORD if is_word else _SURELY_THE_KEY)
