"""Where in a text each of its tokens lies."""

from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

from tokenizers import Tokenizer

from embedscore.bundle import Bundle

Span = tuple[int, int]


def token_spans(bundle: Bundle, settings: dict[str, Any], text: str, ids: list[int]) -> list[Span]:
    """The characters behind each of `ids`, which are those of the stripped text's kept end.

    Only the fast tokenizer has offsets. Where it disagrees with the one in use, each token gets
    the whole stretch that they disagree on.
    """
    size = 32 * len(ids) + 4096
    shift = max(0, len(text) - size) if settings["keep_end"] else 0
    has_space = settings["kind"] == "bpe" and settings.get("prefix_space", True)
    part = " " * has_space + text[shift : shift + size]
    known, places = _locate(bundle, part)
    window = slice(-len(ids) - 64, None) if settings["keep_end"] else slice(len(ids) + 64)
    known, places = known[window], places[window]
    spans: list[Span] = []
    matcher = SequenceMatcher(None, ids, known, autojunk=len(ids) > 2000)
    blocks = (
        [("equal", 0, len(ids), 0, len(ids))] if known[: len(ids)] == ids else matcher.get_opcodes()
    )
    for kind, first, last, start, stop in blocks:
        if kind == "equal" or last - first == stop - start:
            spans += places[start:stop]
        elif stop > start:
            spans += [(places[start][0], places[stop - 1][1])] * (last - first)
        else:
            spans += [(spans[-1][1],) * 2 if spans else (0, 0)] * (last - first)
    return [_trimmed(text, *(max(0, end - has_space) + shift for end in span)) for span in spans]


def _trimmed(text: str, start: int, end: int) -> Span:
    piece = text[start:end]
    return (end - len(piece.lstrip()), end) if piece.strip() else (start, end)


def _locate(bundle: Bundle, text: str) -> tuple[list[int], list[Span]]:
    settings = bundle.tokenizers["semscore"]
    tokenizer = _load(bundle)
    if settings["kind"] == "fast":
        encoding = tokenizer.encode(text, add_special_tokens=False)
        return encoding.ids, encoding.offsets
    places, at = [], 0  # XLM-R with no tokenizer.json: find each piece in turn
    for piece in (piece.lstrip("▁") for piece in tokenizer.encode(text, out_type=str)):
        start = text.find(piece, at, at + len(piece) + 16)
        places.append((start, at := start + len(piece)) if start >= 0 else (at, at))
    return [piece + 1 if piece else 3 for piece in tokenizer.encode(text)], places


@lru_cache(maxsize=2)
def _load(bundle: Bundle) -> Any:
    settings = bundle.tokenizers["semscore"]
    content = bundle.path(settings["file"]).read_bytes()
    if settings["kind"] == "fast":
        tokenizer = Tokenizer.from_buffer(content)
        tokenizer.post_processor = None  # it would trim the offsets of spaces away
        return tokenizer
    from sentencepiece import SentencePieceProcessor

    return SentencePieceProcessor(model_proto=content)
