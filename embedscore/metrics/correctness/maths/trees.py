"""A parsed formula."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

CONSTANTS = ("π", "e", "i")


class Node(NamedTuple):
    kind: str
    parts: tuple["Node", ...] = ()
    detail: Any = None  # a number's `Numeral`, a name, a pair of brackets, or a relation's signs


def walk(tree: Node) -> Iterator[Node]:
    yield tree
    for part in tree.parts:
        yield from walk(part)


def variables(tree: Node) -> set[str]:
    return {node.detail for node in walk(tree) if node.kind == "symbol"} - set(CONSTANTS)


def renamed(tree: Node, names: Mapping[str, str]) -> Node:
    if tree.kind == "symbol":
        return tree._replace(detail=names.get(tree.detail, tree.detail))
    return tree._replace(parts=tuple(renamed(part, names) for part in tree.parts))


def outline(tree: Node) -> str:
    """The same for two formulas that differ only in brackets, or in the order of terms."""
    if tree.kind == "number":
        return f"{tree.detail.value.numerator:x}/{tree.detail.value.denominator:x}"
    if tree.kind == "group":
        return outline(tree.parts[0])
    parts = list(map(outline, tree.parts))
    parts = sorted(parts) if tree.kind in ("sum", "product") else parts
    return f"{tree.kind}{tree.detail or ''}({','.join(parts)})"
