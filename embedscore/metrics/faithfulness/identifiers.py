"""Links, addresses and codes, which are right only to the letter."""

import re
from collections.abc import Iterator, Sequence

_IDENTIFIER = re.compile(
    r"(?:https?://|\bwww\.)[^\s<>\"'()\[\]]{1,2000}|\b[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,4}"
    r"|\b[A-Z]{3,20}\d{1,8}[A-Z\d]{0,12}\b|(?<=[Cc]ode )[A-Z]{4,20}\b"
)


def invented(answer: str, known: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The places of those that none of the known texts has."""
    found = list(_IDENTIFIER.finditer(answer))
    text = " ".join(known).replace("\\/", "/") if found else ""
    given = {_key(each) for each in _IDENTIFIER.findall(text)}
    given |= {_key(each) for each in re.findall(r"[^\s\"'()<>\[\]]+", text)}
    for each in found:
        if _key(each[0]) not in given:
            yield each.start(), each.start() + len(each[0].rstrip(".,;:!?*"))


def _key(identifier: str) -> str:
    bare = re.sub(r"^(?:https?://)?(?:www\.)?", "", identifier.lower()).rstrip("/.,;:!?*")
    return bare if "." in bare else bare.replace("-", "")
