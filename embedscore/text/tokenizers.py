"""Text -> token ids, for each kind of tokenizer that a bundle can describe."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from tokenizers import Tokenizer, normalizers, pre_tokenizers

from embedscore.bundle.records import AddedToken, TokenizerSpec
from embedscore.text.wordpiece import LOWER_EACH, split_words

Tokenize = Callable[[str], list[int]]


def load_tokenizer(path: Path, spec: TokenizerSpec) -> Tokenize:
    """A function that gives a text's ids, without the start and end tokens."""
    if spec["kind"] == "fast":
        tokenizer = _read(path)
        if spec.get("lowercase"):
            steps = filter(None, [normalizers.Lowercase(), tokenizer.normalizer])
            tokenizer.normalizer = normalizers.Sequence(list(steps))
        return _ids_from(tokenizer)
    kinds = {"wordpiece": _wordpiece, "bpe": _bpe, "sentencepiece": _sentencepiece}
    tokenize = _AddedTokens(spec, kinds[spec["kind"]](path, spec))
    # RoBERTa's leading space makes the first word read like any other.
    if spec["kind"] == "bpe" and spec.get("prefix_space", True):
        return lambda text: tokenize(f" {text}") if text else []
    return tokenize


class _AddedTokens:
    """Cuts out strings such as `<mask>` as transformers' Python tokenizers do."""

    def __init__(self, spec: TokenizerSpec, tokenize: Tokenize) -> None:
        self._tokenize = tokenize
        self._added = {token["content"]: token for token in spec["added"]}
        self._splitter = _splitter(self._added)
        self._keeps_case = spec.get("lowercase") and _splitter(
            text for text, token in self._added.items() if token["special"] or token["normalized"]
        )

    def __call__(self, text: str) -> list[int]:
        if self._keeps_case:
            parts = self._keeps_case.split(text)
            parts[::2] = [part.translate(LOWER_EACH) for part in parts[::2]]
            text = "".join(parts)
        parts = [part for part in self._splitter.split(text) if part]
        for index, part in enumerate(parts):
            if part in self._added:
                _adjust_neighbours(parts, index, self._added[part])
        ids: list[int] = []
        for part in filter(None, parts):
            ids += [self._added[part]["id"]] if part in self._added else self._tokenize(part)
        return ids


def _splitter(texts: Iterable[str]) -> re.Pattern[str]:
    longest_first = sorted(texts, key=len, reverse=True)
    return re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")


def _adjust_neighbours(parts: list[str], index: int, token: AddedToken) -> None:
    left = parts[index - 1] if index else ""
    right = parts[index + 1] if index + 1 < len(parts) else ""
    if token["rstrip"] and right:
        parts[index + 1] = right.lstrip()
    if token["lstrip"] and left:
        parts[index - 1] = left.rstrip()
    if token["single_word"] and left and left[-1] != " ":
        parts[index - 1 : index + 1] = parts[index - 1] + parts[index], ""
    elif token["single_word"] and right and right[0] != " ":
        parts[index : index + 2] = "", parts[index] + parts[index + 1]


def _wordpiece(path: Path, spec: TokenizerSpec) -> Tokenize:
    tokenizer = Tokenizer(_read(path).model)
    tokenizer.pre_tokenizer = pre_tokenizers.CharDelimiterSplit(" ")
    pieces = _ids_from(tokenizer)
    if not spec["split_words"]:
        return lambda text: pieces(" ".join(text.split()))
    accents = spec["strip_accents"]
    whole = {token["content"] for token in spec["added"] if token["special"]}
    split = partial(
        split_words,
        lowercase=spec["lowercase"],
        strip_accents=spec["lowercase"] if accents is None else accents,
        split_chinese=spec["split_chinese"],
        whole={*whole, *spec["never_split"]},
    )
    return lambda text: pieces(" ".join(split(text)))


def _bpe(path: Path, spec: TokenizerSpec) -> Tokenize:
    tokenizer = Tokenizer(_read(path).model)
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    # Without this, a byte that the vocabulary lacks would vanish.
    if tokenizer.token_to_id(spec["unknown"]) is not None:
        tokenizer.model.unk_token = spec["unknown"]
    return _ids_from(tokenizer)


def _sentencepiece(path: Path, spec: TokenizerSpec) -> Tokenize:
    from sentencepiece import SentencePieceProcessor

    model = SentencePieceProcessor(model_proto=path.read_bytes())
    if spec.get("plain_ids"):
        return lambda text: list(model.encode(text))
    return lambda text: xlm_roberta_ids(model.encode(text))


def xlm_roberta_ids(pieces: list[int]) -> list[int]:
    """XLM-R moves every piece up by one, and the unknown piece from 0 to 3."""
    return [piece + 1 if piece else 3 for piece in pieces]


def _read(path: Path) -> Tokenizer:
    return Tokenizer.from_buffer(path.read_bytes())


def _ids_from(tokenizer: Tokenizer) -> Tokenize:
    # One text a call: the batch methods start a thread pool that does not survive a fork.
    return lambda text: list(tokenizer.encode(text, add_special_tokens=False).ids)
