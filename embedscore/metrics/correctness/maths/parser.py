"""Tokens -> a tree. LaTeX and plain text may be mixed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from embedscore.metrics.correctness.maths.numerals import TooLargeError
from embedscore.metrics.correctness.maths.tokens import FUNCTION, NUMBER, SYMBOL, Token
from embedscore.metrics.correctness.maths.trees import Node, outline

MOST_TOKENS = 600
MOST_DEPTH = 20
RELATIONS = ("=", "≈", "<", "≤", ">", "≥", "≠", "∈")
_FACTOR_STARTS = (SYMBOL, FUNCTION, "(", "[", "{", "⌊", "⌈")
_ROUNDINGS = {"⌊": ("floor", "⌋"), "⌈": ("ceil", "⌉")}


class UnreadableError(Exception):
    """The tokens are no formula that we know."""


def parse(tokens: Sequence[Token]) -> Node:
    if len(tokens) > MOST_TOKENS:
        raise TooLargeError
    if len(tokens) == 1 and tokens[0].kind == NUMBER:  # most answers
        return Node("number", detail=tokens[0].numeral)
    parser = _Parser(tokens)
    tree = parser.alternatives()
    parser.expect("")
    return tree


class _Parser:
    """Each method reads what binds more tightly than the one before it."""

    def __init__(self, tokens: Sequence[Token]) -> None:
        self._tokens = [*tokens, *[Token("", "", 0, 0)] * 3]
        self._place = 0
        self._depth = 0
        self._is_in_bars = False

    def alternatives(self) -> Node:
        return self._joined("or", ("or",), self._list)

    def _list(self) -> Node:
        return self._joined("list", (",", ";", "and"), self._relation)

    def _relation(self) -> Node:
        parts = [self._sets()]
        signs = []
        while sign := self._take(*RELATIONS):
            signs.append(sign)
            parts.append(self._sets())
        return Node("relation", tuple(parts), tuple(signs)) if signs else parts[0]

    def _sets(self) -> Node:
        parts = [self._joined("ratio", (":",), self._sum)]
        signs = []
        while sign := self._take("∪", "∩", "∖"):
            signs.append(sign)
            parts.append(self._sum())
        return Node("sets", tuple(parts), tuple(signs)) if signs else parts[0]

    def _sum(self) -> Node:
        terms = [self._signed(self._product)]
        while self._next() in ("+", "-", "±", "∓"):
            terms.append(self._signed(self._product))
        return _of("sum", terms)

    def _signed(self, read: Callable[[], Node]) -> Node:
        sign = self._take("+", "-", "±", "∓")
        if not sign:
            return read()
        with self._deeper():
            inner = self._signed(read)
        return inner if sign == "+" else Node(sign, (inner,))

    def _product(self) -> Node:
        factors = [self._power()]
        while True:
            if sign := self._take("*", "/"):
                factor = self._signed(self._power)
                factors.append(factor if sign == "*" else Node("inverse", (factor,)))
            elif self._starts_a_factor():
                factors.append(self._power())
            else:
                return _of("product", factors)

    def _starts_a_factor(self) -> bool:
        is_after_brackets = self._next(-1) in (")", "}", "!")
        if self._next() == NUMBER:
            return is_after_brackets
        return self._next() in _FACTOR_STARTS or (self._next() == "|" and not self._is_in_bars)

    def _power(self) -> Node:
        with self._deeper():
            base = self._primary()
            if sign := self._take("!", "%", "°"):
                base = Node(sign, (base,))
            if not self._take("^"):
                return base
            exponent = self._argument() if self._next() == "{" else self._signed(self._power)
            return Node("power", (base, exponent))

    def _primary(self) -> Node:
        token = self._tokens[self._place]
        self._place += bool(token.kind)
        match token.kind:
            case "number":
                return self._number(token)
            case "symbol":
                index = f"_{outline(self._argument())}" if self._take("_") else ""
                if [self._next(ahead) for ahead in range(3)] == ["(", NUMBER, ")"]:  # as in f(0)
                    index += f"({outline(self._primary())})"
                return Node("symbol", detail=token.text + index)
            case "function":
                return self._function(token.text)
            case "∞" | "∅" | "ℝ":
                return Node(token.kind)
            case "…":
                return Node("symbol", detail="…")
            case "(" | "[":
                parts = self._items()
                brackets = token.kind + self.expect(")", "]")
                return Node("group" if len(parts) == 1 else "sequence", parts, brackets)
            case "{" | "\\{":
                return self._braces(token.kind)
            case "|":
                self._is_in_bars = True
                inner = self._sum()
                self._is_in_bars = False
                return self._closed(Node("call", (inner,), "abs"), "|")
            case "⌊" | "⌈":
                name, closing = _ROUNDINGS[token.kind]
                return self._closed(Node("call", (self._sum(),), name), closing)
            case "begin" if "vmatrix" not in token.text and "cases" not in token.text:
                return self._matrix()
        raise UnreadableError

    def _number(self, token: Token) -> Node:
        """With any fraction that makes it a mixed number."""
        number = Node("number", detail=token.numeral)
        kinds = [each.kind for each in self._tokens[self._place : self._place + 7]]
        is_latex = kinds == [FUNCTION, "{", NUMBER, "}", "{", NUMBER, "}"]
        if is_latex and self._tokens[self._place].text == "frac":
            top, bottom, length = 2, 5, 7
        elif kinds[:3] == [NUMBER, "/", NUMBER]:
            top, bottom, length = 0, 2, 3
        else:
            return number
        above, below = (self._tokens[self._place + at].numeral for at in (top, bottom))
        if not (above and below and above.value < below.value and token.text.isdigit()):
            return number
        self._place += length
        fraction = _quotient(Node("number", detail=above), Node("number", detail=below))
        return Node("sum", (number, fraction), "mixed")

    def _function(self, name: str) -> Node:
        if name in ("frac", "binom"):
            parts = self._argument(), self._argument()
            return _quotient(*parts) if name == "frac" else Node("call", parts, "binomial")
        if name == "sqrt":
            degree = (self._closed(self._sum(), "]"),) if self._take("[") else ()
            return Node("call", (self._argument(), *degree), "sqrt")
        base = (self._argument(),) if self._take("_") else ()
        exponent = self._argument() if self._take("^") else None
        if self._take("("):
            arguments = self._items()
            self.expect(")")
        else:
            factors = [self._signed(self._power)]
            while self._next() == SYMBOL:
                factors.append(self._power())
            arguments = (_of("product", factors),)
        if exponent and exponent.kind == "-":
            return Node("call", arguments, f"arc{name}")
        call = Node("call", (*arguments, *base), name)
        return Node("power", (call, exponent)) if exponent else call

    def _argument(self) -> Node:
        with self._deeper():
            if self._take("{"):
                return self._closed(self._sum(), "}")
            token = self._tokens[self._place]
            if self._take(NUMBER):
                return Node("number", detail=token.numeral)
            return self._primary()

    def _braces(self, opening: str) -> Node:
        """A set, or in LaTeX only a group."""
        closing = opening.replace("{", "}")
        if self._take(closing):
            return Node("∅")
        if self._next() == SYMBOL and self._next(1) in ("|", ":", "∈"):
            self._place += 4 if self._next(1) == "∈" and self._next(2) == "ℝ" else 2
            return self._closed(self.alternatives(), closing)
        parts = self._items()
        is_group = opening == "{" and len(parts) == 1
        return self._closed(parts[0] if is_group else Node("set", parts), closing)

    def _matrix(self) -> Node:
        rows = [self._joined("sequence", ("&",), self._sum)]
        while self._take("\\\\") and self._next() != "end":
            rows.append(self._joined("sequence", ("&",), self._sum))
        return self._closed(_of("sequence", rows), "end")

    def _items(self) -> tuple[Node, ...]:
        was_in_bars, self._is_in_bars = self._is_in_bars, False
        items = [self._relation()]
        while self._take(",", ";"):
            items.append(self._relation())
        self._is_in_bars = was_in_bars
        return tuple(items)

    def _joined(self, kind: str, joiners: Sequence[str], read: Callable[[], Node]) -> Node:
        parts = [read()]
        while True:
            if self._next() == "," and self._next(1) in ("or", "and"):
                self._place += 1
            if not self._take(*joiners):
                return _of(kind, parts)
            parts.append(read())

    def _closed(self, inner: Node, closing: str) -> Node:
        self.expect(closing)
        return inner

    def _next(self, ahead: int = 0) -> str:
        return self._tokens[min(self._place + ahead, len(self._tokens) - 1)].kind

    def _take(self, *kinds: str) -> str | None:
        kind = self._next()
        if kind not in kinds:
            return None
        self._place += 1
        return kind

    def expect(self, *kinds: str) -> str:
        kind = self._take(*kinds)
        if kind is None:
            raise UnreadableError
        return kind

    @contextmanager
    def _deeper(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MOST_DEPTH:
            raise TooLargeError
        yield
        self._depth -= 1


def _of(kind: str, parts: Sequence[Node]) -> Node:
    return parts[0] if len(parts) == 1 else Node(kind, tuple(parts))


def _quotient(above: Node, below: Node) -> Node:
    return Node("product", (above, Node("inverse", (below,))))
