"""The blocks of an answer in Markdown, with their places in it."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

Kind = Literal["paragraph", "heading", "item", "row", "code"]
_MARKER = re.compile(r"(?:[\s>]|(?:[-*+]|\d{1,9}[.)]|#{1,6})\s)*")
_BULLET = re.compile(r"(?<=\n)( *)[•◦▪–](?= )|\A()[•◦▪–](?= )")
_FENCE = re.compile(r"[`~]{3,20}[\w+#-]{0,20}")
_BLOCK_TAG = re.compile(r"</?(?:p|br|div|ul|ol|li|h[1-6]|answer) ?/?>")
_INLINE_TAG = re.compile(r'</?(?:b|i|em|strong|span|cite)(?: index="[\d,:-]{1,40}")?>')
_LONGEST_NAME, _MOST_NAMES = 80, 64  # of a table's columns, which each row repeats
_BOLD_LINE = re.compile(r"(\*\*|__)[^*_\n.!?]{1,100}\1:?")


class Block(NamedTuple):
    kind: Kind
    start: int
    end: int
    depth: int = 0  # of the list that it is in
    columns: tuple[str, ...] = ()  # of a row's table


def blocks_of(text: str) -> list[Block]:
    """Every line with a letter or a digit is in one, but for a fence."""
    starts = [0, *(found.end() for found in re.finditer(r"\r\n?|\n", text)), len(text)]
    blocks, is_read = [], [False] * len(starts)
    for kind, (first, last), depth, columns in _parsed(_BULLET.sub(r"\1\2-", text)):
        is_read[first:last] = [True] * (last - first)
        blocks.append(Block(kind, starts[first], starts[last], depth, columns))
    for line, (start, end) in enumerate(pairwise(starts)):  # such as one that is nested too deep
        if not (is_read[line] or _FENCE.fullmatch(text[start:end].strip())):
            blocks.append(Block("paragraph", start, end))
    return sorted((_trimmed(each, text) for each in blocks), key=lambda each: each.start)


def plain_text(markdown: str) -> str:
    """Without emphasis, the addresses of links, or the commonest HTML tags."""
    [inline] = _parser().parseInline(_BLOCK_TAG.sub(" ", _INLINE_TAG.sub("", markdown)))
    pieces = (" " if "break" in each.type else each.content for each in inline.children or ())
    return " ".join(re.sub(r"\*\*|__|^\*|\*$", "", "".join(pieces)).split())


def _parsed(text: str) -> Iterator[tuple[Kind, list[int], int, tuple[str, ...]]]:
    depth, columns, last = 0, list[str](), ""
    is_header = False
    for token in _parser().parse(text):
        depth += token.nesting * token.type.startswith("list_item")
        if token.type.startswith("thead"):
            is_header = token.nesting > 0
            columns = [] if is_header else columns
        if token.type == "inline" and is_header:
            columns += [token.content[:_LONGEST_NAME]] if len(columns) < _MOST_NAMES else []
        elif token.map and token.type == "tr_open":
            yield "heading" if is_header else "row", token.map, depth, tuple(columns)
        elif token.map and token.type == "fence":
            first = token.map[0] + 1
            yield "code", [first, first + token.content.count("\n")], depth, ()
        elif token.map and token.type == "inline" and last != "td_open":
            is_heading = last == "heading_open" or (
                not depth and _BOLD_LINE.fullmatch(token.content)
            )
            yield (
                "heading" if is_heading else "item" if depth else "paragraph",
                token.map,
                depth,
                (),
            )
        last = token.type


def _trimmed(block: Block, text: str) -> Block:
    own = text[block.start : block.end].rstrip()
    marker = _MARKER.match(_BULLET.sub(r"\1\2-", own)) if block.kind != "code" else None
    skipped = marker.end() if marker else len(own) - len(own.lstrip())
    return block._replace(start=block.start + skipped, end=block.start + len(own))


@cache
def _parser() -> "MarkdownIt":
    """The rules that are off would hide text."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    return parser.disable(["code", "reference"])
