"""Fields inside fields, named by a path such as response.choices.0.text."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

_DEEPEST_SHOWN = 8


def with_paths(fields: dict[str, Any], paths: Iterable[str]) -> dict[str, Any]:
    """The row, with a field more for each path that leads somewhere in it."""
    found = dict(fields)
    for path in paths:
        if path not in fields:
            with suppress(LookupError):
                found[path] = at_path(fields, path)
    return found


def at_path(fields: dict[str, Any], path: str) -> Any:
    """Raises LookupError where it leads nowhere."""
    return _follow(fields, re.sub(r"\[(-?\d+)\]", r".\1", path).split("."))


def is_path(name: str) -> bool:
    return "." in name or "[" in name


def _follow(value: Any, steps: list[str]) -> Any:
    """Past a null lies null. A name after a list is looked up in each of its items."""
    if not steps or value is None:
        return value
    if isinstance(value, list):
        if re.fullmatch(r"-?[0-9]{1,9}", steps[0]):
            return _follow(value[int(steps[0])], steps[1:])
        return [_follow(item, steps) for item in value]
    if isinstance(value, dict):
        for length in range(1, len(steps) + 1):  # a name may hold a dot
            name = ".".join(steps[:length])
            if name in value:
                return _follow(value[name], steps[length:])
    raise KeyError(steps[0])


def texts_inside(value: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, int]]:
    """The path and the length of each text, or list of texts. A list's first item stands for it."""
    if isinstance(value, str):
        yield path, len(value)
    elif depth >= _DEEPEST_SHOWN:
        return
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from texts_inside(inner, f"{path}.{name}" if path else str(name), depth + 1)
    elif isinstance(value, list) and value:
        inner_path = path if isinstance(value[0], str) else f"{path}.0"
        yield from texts_inside(value[0], inner_path, depth + 1)
