"""Describes tokenizers that transformers has loaded, and checks each description against them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from embedscore.bundles.contents import Tokenizers, TokenizerSpec
from embedscore.errors import EmbedScoreError
from embedscore.export.sample_inputs import check_texts
from embedscore.export.tokenizers.standard import TOKEN_FLAGS, added_token
from embedscore.support.checksums import digest
from embedscore.text.tokenizers.loading import load_tokenizer

_JSON = "tokenizer.json"
_SENTENCEPIECE = "sentencepiece.model"
_STRANGE = (
    "cafe\u0301 \ufb01n",
    "a\t\tb\n\nc  d",
    "x\u200by\x07z\u00a0!",
    "中文 😀 ΟΔΟΣ",
    "``a'' 1,5",
)


def write_traced_tokenizers(
    folder: Path, name: str, slow: Any, fast: Any, window: int
) -> Tokenizers:
    """bert-score runs `slow`, and sentence-transformers `fast`. They may be the same."""
    if not fast.is_fast:
        raise EmbedScoreError(
            f"The tokenizer of {name}, {type(slow).__name__}, runs only in transformers. "
            "Choose a model that has a tokenizer.json."
        )
    state = json.loads(fast.backend_tokenizer.to_str()) | {"padding": None, "truncation": None}
    (folder / _JSON).write_text(json.dumps(state), encoding="utf-8")
    plain = check_texts()
    specials = [f"a {token} b{token}c" for token in slow.all_special_tokens[:8]]

    def misses(spec: TokenizerSpec, texts: list[str]) -> int:
        ours = load_tokenizer((folder / spec["file"]).read_bytes(), spec).tokenize
        return sum(ours(text) != _reference_ids(slow, text) for text in texts)

    as_fast = TokenizerSpec(kind="fast", file=_JSON)
    fitting = [s for s in (*_like_slow(folder, slow), as_fast) if not misses(s, plain)]
    if not fitting:
        raise EmbedScoreError(
            f"The tokenizer of {name}, {type(slow).__name__}, cannot be reproduced without "
            "transformers, so its scores would not be bert-score's. Choose another model."
        )
    best = min(fitting, key=lambda spec: misses(spec, [*_STRANGE, *specials]))
    if best["file"] != _SENTENCEPIECE:
        (folder / _SENTENCEPIECE).unlink(missing_ok=True)
    ends_once = not slow.is_fast and type(slow).__name__ in ("T5Tokenizer", "MT5Tokenizer")
    return Tokenizers(
        slow={**best, **_common(slow, window), "ends_once": ends_once},
        fast={**as_fast, **_common(fast, window)},
    )


def _reference_ids(tokenizer: Any, text: str) -> list[int]:
    options = {"add_prefix_space": True} if _gets_space(tokenizer) else {}
    return list(tokenizer.encode(text, add_special_tokens=False, **options))


def _gets_space(tokenizer: Any) -> bool:
    names = {kind.__name__ for kind in type(tokenizer).__mro__}
    return bool(names & {"RobertaTokenizer", "GPT2Tokenizer"})


def _common(tokenizer: Any, window: int) -> TokenizerSpec:
    sample = tokenizer("a", return_special_tokens_mask=True)
    ids = sample["input_ids"]
    is_special = sample["special_tokens_mask"]
    first = is_special.index(0)
    count = is_special.count(0)
    weightless = {tokenizer.cls_token_id, tokenizer.sep_token_id} - {None}
    return {
        "before": ids[:first],
        "after": ids[first + count :],
        "weightless": sorted(weightless),  # T5 has neither, so its end token counts
        "vocabulary": digest(tokenizer.get_vocab()),
        "window": window,
        "keep_end": tokenizer.truncation_side == "left",
    }


def _like_slow(folder: Path, slow: Any) -> Iterator[TokenizerSpec]:
    """Each of the engine's own tokenizers that could be this one."""
    if slow.is_fast:
        return
    added = [
        added_token(token.content, index, {flag: getattr(token, flag) for flag in TOKEN_FLAGS})
        for index, token in slow.added_tokens_decoder.items()
    ]
    shared = TokenizerSpec(added=added, lowercase=bool(getattr(slow, "do_lower_case", False)))
    words = getattr(slow, "basic_tokenizer", None)
    pieces = getattr(slow, "sp_model", getattr(getattr(slow, "_tokenizer", None), "spm", None))
    if hasattr(slow, "bpe_ranks") and hasattr(slow, "byte_encoder"):
        yield {
            **shared,
            "kind": "bpe",
            "file": _JSON,
            "unknown": str(slow.unk_token),
            "prefix_space": _gets_space(slow) or bool(getattr(slow, "add_prefix_space", False)),
        }
    elif words:
        yield {
            **shared,
            "kind": "wordpiece",
            "file": _JSON,
            "strip_accents": words.strip_accents,
            "split_chinese": words.tokenize_chinese_chars,
            "split_words": True,
            "never_split": sorted(words.never_split),
        }
    elif pieces:
        (folder / _SENTENCEPIECE).write_bytes(pieces.serialized_model_proto())
        for is_plain in (True, False):
            yield {**shared, "kind": "sentencepiece", "file": _SENTENCEPIECE, "plain_ids": is_plain}
