"""Bytes -> text. chardet finds the encoding of a file that is not UTF-8."""

import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

from embedscore.errors import EmbedScoreError, warn
from embedscore.files.streams import name_of, unreadable

_PIECE = 1 << 20
_SAMPLE_LINES = 200
_NOT_UTF8 = re.compile("[\0\udc80-\udcff]")
_FIX = "Save the file as UTF-8, or name its encoding with --encoding."
# Those in which people save tables. Among all that it knows, chardet takes a short text for a
# rare one.
_ENCODINGS = (
    *("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("mac-roman", "cp874", "cp932", "cp949", "gb18030", "big5hkscs"),
)


def decode(file: str, raw: io.BufferedReader, encoding: str | None) -> Iterator[str]:
    """The text, in pieces that end at a line feed or are a megabyte long."""
    encoding = encoding or _found_encoding(file, raw)
    try:
        text = io.TextIOWrapper(raw, encoding, newline="\n")
    except LookupError as error:
        raise EmbedScoreError(
            f"Unknown encoding {encoding!r}. Give a name such as utf-8, cp1250 or shift_jis."
        ) from error
    line = 1
    try:
        while piece := text.readline(_PIECE):
            if "\0" in piece:
                raise EmbedScoreError(
                    f"{name_of(file)}, line {line}, holds a NUL character. {_FIX}"
                )
            yield piece.removeprefix("\ufeff") if line == 1 else piece
            line += piece.endswith("\n")
    except UnicodeError as error:
        raise EmbedScoreError(
            f"{name_of(file)} is not {encoding} text, in line {line} or soon after. {_FIX}"
        ) from error
    except OSError as error:
        raise unreadable(file, error) from error
    finally:
        if not raw.closed:
            text.detach()  # or it would close standard input


def _found_encoding(file: str, raw: io.BufferedReader) -> str:
    """By the first line, and by those that are not plain ASCII. The rest would drown them."""
    start = raw.tell()
    lines = iter(partial(raw.readline, _PIECE), b"")
    telling = (line for line in lines if not line.isascii() or b"\0" in line)
    sample = b"".join([next(lines, b""), *islice(telling, _SAMPLE_LINES)])
    raw.seek(start)
    as_utf8 = sample.decode(errors="surrogateescape")
    strays = len(_NOT_UTF8.findall(as_utf8))
    if not strays:
        return "utf-8"
    import chardet

    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    if found is None or found.startswith("utf"):
        return found or "utf-8"
    if strays == as_utf8.count("\0"):  # which are then refused by their line
        return "utf-8"
    # chardet finds a code page for UTF-8 with one stray byte too, which would garble every accent.
    if 2 * strays <= sum(not each.isascii() for each in as_utf8):
        raise EmbedScoreError(f"{name_of(file)} mixes UTF-8 with another encoding. {_FIX}")
    warn(f"{name_of(file)} is read as {found}. If it has another encoding, set --encoding.")
    return found
