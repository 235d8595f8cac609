"""Bytes -> text. Any judgement of the encoding is chardet's."""

import codecs
import io
import re
import warnings
from collections.abc import Iterator

from embedscore.errors import EmbedScoreError
from embedscore.files.streams import name_of, unreadable

_PIECE = 1 << 20
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_UNDECODED = re.compile("[\udc80-\udcff]")  # stands for a byte that is not UTF-8
_WESTERN = "cp1252"
# Among all the encodings that it knows, chardet takes short Western texts for rare ones.
_CODE_PAGES = (
    *(_WESTERN, "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp874", "cp932", "cp949", "gb18030", "big5hkscs"),
)
_TIE = 0.005  # a lead in confidence that one borrowed word, such as "naïve", can give
_SAMPLE = 200_000  # bytes


def decode(file: str, raw: io.BufferedReader, encoding: str | None) -> Iterator[str]:
    """The text, in pieces that end at a line feed or are a megabyte long. Read it to its end."""
    encoding = _declared(raw.peek(256)[:256], encoding)
    text = io.TextIOWrapper(raw, encoding or "utf-8", "surrogateescape", newline="\n")
    western = _Western()
    number = 1
    try:
        while piece := text.readline(_PIECE):
            place = f"{name_of(file)}, line {number},"
            if "\0" in piece:
                raise _not_text(place, "holds a NUL character")
            if encoding and _UNDECODED.search(piece):
                raise _not_text(place, f"is not {encoding.upper()} text")
            yield piece if encoding or piece.isascii() else western.read(piece, place)
            number += piece.endswith("\n")
        western.confirm()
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
        given = given and io.TextIOWrapper(io.BytesIO(), given).encoding
    except LookupError as error:
        raise EmbedScoreError(
            f"Unknown encoding {given!r}. Give a name such as utf-8, cp1250 or shift_jis."
        ) from error
    is_marked = start.startswith((*_BYTE_ORDER_MARKS, codecs.BOM_UTF32_BE))
    if not is_marked and (given or b"\0" not in start):
        return given
    import chardet

    found = chardet.detect(start, compat_names=False)["encoding"]
    return found if found and found.startswith("utf") else given


class _Western:
    """Reads a file that is not UTF-8 as Windows-1252, unless it proves to be something else."""

    def __init__(self) -> None:
        self._has_utf8 = False
        self._first_place = ""
        self._sample = bytearray()  # only lines with such bytes, or English would drown them

    def read(self, piece: str, place: str) -> str:
        """Takes a piece that is not ASCII, as UTF-8 has left it."""
        if not _UNDECODED.search(piece):
            self._has_utf8 = True
            if self._sample:
                raise self._refusal(place, "is UTF-8, and an earlier line is not")
            return piece
        data = piece.encode("utf-8", "surrogateescape")
        self._first_place = self._first_place or place
        self._sample += data[: _SAMPLE - len(self._sample)]
        if self._has_utf8:
            raise _not_text(place, "is not UTF-8 text")
        if not _UNDECODED.sub("", piece).isascii():
            raise self._refusal(place, "is not UTF-8 text, or mixes UTF-8 with another encoding")
        try:
            return data.decode(_WESTERN)
        except UnicodeError:
            raise self._refusal(place, "is not UTF-8 text") from None

    def confirm(self) -> None:
        if not self._sample:
            return
        if self._other_code_page():
            raise self._refusal(self._first_place, "is not UTF-8 text")
        warnings.warn(
            f"{self._first_place} is not UTF-8, so the file is read as Windows-1252. If it has "
            "another encoding, set --encoding.",
            stacklevel=1,
        )

    def _other_code_page(self) -> str | None:
        import chardet

        sample = bytes(self._sample)
        guesses = chardet.detect_all(
            sample, ignore_threshold=True, include_encodings=_CODE_PAGES, compat_names=False
        )
        western = sample.decode(_WESTERN, "replace")
        for guess in guesses:
            is_tied = guess["confidence"] >= guesses[0]["confidence"] - _TIE
            if is_tied and sample.decode(guess["encoding"] or "ascii", "replace") == western:
                return None
        return guesses[0]["encoding"]

    def _refusal(self, place: str, problem: str) -> EmbedScoreError:
        return _not_text(place, problem, self._other_code_page())


def _not_text(place: str, problem: str, likely: str | None = None) -> EmbedScoreError:
    hint = f" It looks like --encoding {likely}." if likely else ""
    return EmbedScoreError(
        f"{place} {problem}. Save the file as UTF-8, or name its encoding with --encoding.{hint}"
    )
