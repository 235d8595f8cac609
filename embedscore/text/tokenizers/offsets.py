"""Where in a text each of its tokens lies."""

from difflib import SequenceMatcher
from typing import Any

from tokenizers import Tokenizer

from embedscore.bundles.bundle import Bundle
from embedscore.bundles.contents import TokenizerSpec
from embedscore.support.loaded_models import model_cache
from embedscore.text.tokenizers.loading import xlm_roberta_ids

Span = tuple[int, int]
_SLACK = 64  # tokens by which the two tokenizers may drift apart


def token_spans(bundle: Bundle, spec: TokenizerSpec, text: str, ids: list[int]) -> list[Span]:
    """The characters behind each of `ids`, which are those of the stripped text's kept end.

    Only the fast tokenizer has offsets. Where it disagrees with the one in use, each token gets
    the whole stretch that they disagree on.
    """
    size = 32 * len(ids) + 4096
    shift = max(0, len(text) - size) if spec["keep_end"] else 0
    lead = " " if spec["kind"] == "bpe" and spec.get("prefix_space", True) else ""
    known, places = _locate(bundle, lead + text[shift : shift + size])
    kept = slice(-len(ids) - _SLACK, None) if spec["keep_end"] else slice(len(ids) + _SLACK)
    return [
        _trimmed(text, max(0, start - len(lead)) + shift, max(0, end - len(lead)) + shift)
        for start, end in _carry_over(ids, known[kept], places[kept])
    ]


def _carry_over(ids: list[int], known: list[int], places: list[Span]) -> list[Span]:
    """The spans of `ids`, from those of the `known` ones."""
    if known[: len(ids)] == ids:
        return places[: len(ids)]
    spans: list[Span] = []
    matcher = SequenceMatcher(None, ids, known, autojunk=len(ids) > 2000)
    for kind, first, last, start, stop in matcher.get_opcodes():
        count = last - first
        if kind == "equal" or count == stop - start:
            spans += places[start:stop]
        elif stop > start:
            spans += [(places[start][0], places[stop - 1][1])] * count
        else:
            end = spans[-1][1] if spans else 0
            spans += [(end, end)] * count
    return spans


def _trimmed(text: str, start: int, end: int) -> Span:
    piece = text[start:end]
    return (end - len(piece.lstrip()), end) if piece.strip() else (start, end)


def _locate(bundle: Bundle, text: str) -> tuple[list[int], list[Span]]:
    tokenizer = _load(bundle)
    if bundle.tokenizers.fast["kind"] == "fast":
        encoding = tokenizer.encode(text, add_special_tokens=False)
        # A lone mark for the start of a word is given that word's first character.
        sides = zip(encoding.tokens, encoding.offsets, strict=True)
        return encoding.ids, [(a, a if token == "▁" else b) for token, (a, b) in sides]
    # XLM-R with no tokenizer.json: find each piece in turn.
    places = []
    end = 0
    for marked in tokenizer.encode(text, out_type=str):
        piece = marked.lstrip("▁")
        start = text.find(piece, end, end + len(piece) + 16)
        if start < 0:
            start = end
        else:
            end = start + len(piece)
        places.append((start, end))
    return xlm_roberta_ids(tokenizer.encode(text)), places


@model_cache(2)
def _load(bundle: Bundle) -> Any:
    spec = bundle.tokenizers.fast
    content = bundle.path(spec["file"]).read_bytes()
    if spec["kind"] == "fast":
        tokenizer = Tokenizer.from_buffer(content)
        tokenizer.post_processor = None  # it would trim the offsets of spaces away
        return tokenizer
    from sentencepiece import SentencePieceProcessor

    return SentencePieceProcessor(model_proto=content)
