"""Bytes -> text. Any judgement of the encoding is chardet's."""

import codecs
import io
import re
from collections.abc import Iterator

from embedscore.errors import EmbedScoreError, warn
from embedscore.files.streams import name_of, unreadable

_PIECE = 1 << 20
_SAMPLE = 200_000  # bytes
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_UNDECODED = re.compile("[\udc80-\udcff]")  # stands for a byte that is not UTF-8
_WESTERN = "cp1252"
# Among all the encodings that it knows, chardet takes short Western texts for rare ones.
_ENCODINGS = (
    *("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *(_WESTERN, "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp874", "cp932", "cp949", "gb18030", "big5hkscs"),
)
_TIE = 0.005  # a lead in confidence that one borrowed word, such as "naïve", can give


def decode(file: str, raw: io.BufferedReader, encoding: str | None) -> Iterator[str]:
    """The text, in pieces that end at a line feed or are a megabyte long. Read it to its end.

    With no encoding given or marked, it is UTF-8, or else Windows-1252 if chardet then agrees.
    """
    encoding = _declared(raw.peek(256)[:256], encoding)
    sample = bytearray()  # only lines that are not UTF-8, or English would drown them
    first_place = ""
    has_utf8 = False
    for number, piece in _pieces(file, raw, encoding or "utf-8"):
        if not piece.isascii() and _UNDECODED.search(piece):
            place = _place(file, number)
            if encoding or has_utf8:
                raise _not_text(place, f"is not {(encoding or 'utf-8').upper()} text")
            data = piece.encode("utf-8", "surrogateescape")
            sample += data[: _SAMPLE - len(sample)]
            first_place = first_place or place
            has_utf8 = not _UNDECODED.sub("", piece).isascii()
            piece = data.decode(_WESTERN, "replace")
        else:
            has_utf8 |= not piece.isascii()
        if sample and (has_utf8 or "\ufffd" in piece):
            problem = "is not UTF-8 text, or the file mixes UTF-8 with another encoding"
            raise _not_text(first_place, problem, _detect(sample))
        yield piece
    if sample:
        if (likely := _detect(sample)) != _WESTERN:
            raise _not_text(first_place, "is not UTF-8 text", likely)
        warn(
            f"{first_place} is not UTF-8, so the file is read as Windows-1252. If it has another "
            "encoding, set --encoding."
        )


def _place(file: str, line: int) -> str:
    return f"{name_of(file)}, line {line},"


def _pieces(file: str, raw: io.BufferedReader, encoding: str) -> Iterator[tuple[int, str]]:
    """Each piece, after the number of its line."""
    text = io.TextIOWrapper(raw, encoding, "surrogateescape", newline="\n")
    number = 1
    try:
        while piece := text.readline(_PIECE):
            if "\0" in piece:
                raise _not_text(_place(file, number), "holds a NUL character")
            yield number, piece
            number += piece.endswith("\n")
    except UnicodeError as error:
        raise _not_text(name_of(file), f"is not {encoding} text") from error
    except OSError as error:
        raise unreadable(file, error) from error
    finally:
        if not raw.closed:
            text.detach()  # or it would close standard input


def _declared(start: bytes, given: str | None) -> str | None:
    """The encoding, unless it is UTF-8 or a code page. A byte order mark wins over `given`."""
    try:
        "a".encode(given or "utf-8")
    except LookupError as error:
        raise EmbedScoreError(
            f"Unknown encoding {given!r}. Give a name such as utf-8, cp1250 or shift_jis."
        ) from error
    found = _detect(start) if start.startswith(_MARKS) or (b"\0" in start and not given) else ""
    return found if found.startswith("utf") else given


def _detect(sample: bytes | bytearray) -> str:
    """chardet's choice; or Windows-1252, if that gives the same text as one that ties with it."""
    import chardet

    guesses = chardet.detect_all(sample, True, include_encodings=_ENCODINGS, compat_names=False)
    least = guesses[0]["confidence"] - _TIE
    best = [guess["encoding"] or "ascii" for guess in guesses if guess["confidence"] >= least]
    texts = [sample.decode(name, "replace") for name in best]
    return _WESTERN if sample.decode(_WESTERN, "replace") in texts else best[0]


def _not_text(place: str, problem: str, likely: str = _WESTERN) -> EmbedScoreError:
    hint = "" if likely == _WESTERN else f" It looks like --encoding {likely}."
    return EmbedScoreError(
        f"{place} {problem}. Save the file as UTF-8, or name its encoding with --encoding.{hint}"
    )
