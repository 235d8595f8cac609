"""SemScore (Aynetdinov and Akbik, 2024)."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from embedscore.backends.sentence_head import Pooling, SentenceHead
from embedscore.bundles import catalog, names
from embedscore.bundles.bundle import Bundle
from embedscore.bundles.contents import Use
from embedscore.engine.chunks import Chunk, Tokenizing
from embedscore.engine.pairing import Comparator, PairScores, RowScores
from embedscore.errors import EmbedScoreError, one_of
from embedscore.metrics.base.core import Core, ReferenceScorer
from embedscore.metrics.base.metric import Metric, Option, register
from embedscore.metrics.base.model import Model, open_model
from embedscore.metrics.base.results import Field, Scores
from embedscore.metrics.base.settings import CACHE_MB, Settings, language
from embedscore.support.migrations import migrated
from embedscore.text.reader import Tokens
from embedscore.text.rows import Row, clean_text

POOLINGS = ("mean", "cls")


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class SemScores(Scores):
    """What `SemScorer.score` returns. Each array has an entry for each candidate, in order.

    Attributes:
        similarity: The cosine of the two sentence embeddings. With several references, the highest.
        truncated: Whether any text of the row was cut to the window.
        empty: Whether the candidate, or every reference, was blank. It scores 0.
        signature: Every setting that moves a score. Compare only scores with the same one.
    """

    similarity: NDArray[np.float64]
    truncated: NDArray[np.bool_]
    empty: NDArray[np.bool_]
    signature: str


@dataclass(frozen=True, eq=False)
class _Cosine(Core):
    pooling: Pooling
    prompt: str

    @property
    def signature(self) -> str:
        """A prompt is quoted as in a URL, since its spaces move the scores."""
        is_default = self.prompt == self.pooling.head.prompt
        prompt = {} if is_default else {"prompt": quote(self.prompt, safe=":")}
        return self.model.signature(pooling=self.pooling.label, **prompt)

    def score(self, rows: Sequence[Row]) -> SemScores:
        return self._result(
            self.model.best_of_references(self.model.answers(rows), self._comparator)
        )

    def all_pairs(self, texts: Sequence[str], corpus: Sequence[str]) -> SemScores:
        return self._result(self.model.each_with_each(texts, self._comparator))

    @property
    def _comparator(self) -> Comparator:
        many = partial(self.model.reader.read_plain, prompt=self.prompt)
        return Comparator(Tokenizing(self._read, many), self._compare, mirror=(0,))

    def _read(self, text: str) -> Tokens | None:
        read = self.model.reader.read
        if not text:
            return None
        tokens = read(self.prompt + text)
        return None if self.model.cannot_read(read(text) if self.prompt else tokens) else tokens

    def _compare(self, chunk: Chunk) -> PairScores:
        cosines = self.model.encoder.similarities(chunk, self.pooling)
        return PairScores(np.clip(cosines, -1.0, 1.0)[:, None], np.ones(len(chunk.texts), bool))

    def _result(self, found: RowScores) -> SemScores:
        return SemScores(
            similarity=found.values[..., 0].copy(),
            truncated=found.truncated,
            empty=found.empty,
            signature=self.signature,
        )


@migrated
class SemScorer(ReferenceScorer[SemScores]):
    """Scores texts by the cosine of their sentence embeddings.

    One scorer may be called from many threads, pickled, and used after a fork.

    Args:
        model: A Hub name, a checkpoint folder or a bundle. By default, the model for `lang`.
        lang: A language code such as "de". English gets all-mpnet-base-v2, and any other
            language paraphrase-multilingual-MiniLM-L12-v2.
        prompt: Goes before every text, such as "query: " for e5. By default the model's own.
        prompt_name: One of the model's named prompts, in place of `prompt`.
        pooling: "mean" or "cls". By default the model's own, or "mean" if it names none.
        device, dtype, revision, threads, max_length, overflow, cache_mb, gpu_memory_mb: As for
            `BERTScorer`.
        strip_reasoning, unknown: Likewise.
    """

    _core: _Cosine

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        lang: str | None = None,
        prompt: str | None = None,
        prompt_name: str | None = None,
        pooling: str | None = None,
        device: str = "auto",
        dtype: str = "auto",
        revision: str | None = None,
        threads: int | None = None,
        max_length: int | None = None,
        overflow: str = "window",
        cache_mb: int = CACHE_MB,
        gpu_memory_mb: int | None = None,
        strip_reasoning: bool | str = True,
        unknown: str = "blank",
    ) -> None:
        settings = Settings.among(locals())
        if pooling is not None:
            one_of("pooling", pooling, POOLINGS)
        _check_prompts(prompt, prompt_name)
        default = catalog.default_sentence_model(language(lang))
        place = names.locate(default if model is None else model, revision, Use.SENTENCES)

        def named(bundle: Bundle) -> str | None:
            return prompt if prompt_name is None else SentenceHead(bundle).named_prompt(prompt_name)

        loaded = open_model(place, METRIC, settings, lambda info: info.layers, named)
        if pooling is None and _is_a_cross_encoder(loaded.bundle):
            raise EmbedScoreError(
                f"{loaded.info.name} is a cross-encoder, which reads two texts at once, so the "
                f"cosine of its vectors means nothing. Choose an embedder such as {default}, or "
                "use this model with bleurt or correctness. Setting pooling takes it anyhow."
            )
        if loaded.head and prompt in loaded.head.prompt_names:
            warnings.warn(
                f"prompt={prompt!r} is taken as a text. For the model's prompt of that name, set "
                "prompt_name.",
                stacklevel=2,
            )
        self._core = _cosine(loaded, [pooling] if pooling else None, named(loaded.bundle))

    def __getstate__(self) -> dict[str, object]:
        core = self._core
        return {"_model": core.model, "_pooling": list(core.pooling.modes), "_prompt": core.prompt}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        self._core = _cosine(state["_model"], state["_pooling"], state["_prompt"])


def _is_a_cross_encoder(bundle: Bundle) -> bool:
    """Not every bundle notes it, so its classifier or its name may have to tell."""
    head, info = bundle.head, bundle.model
    is_named_so = re.search("^cross-encoder/|rerank|mnli", info.name, re.IGNORECASE)
    is_one = head.get("has_classifier") or info.labels or is_named_so
    return bool(is_one) and "window" not in head  # which an embedder's modules set


def _check_prompts(prompt: object, prompt_name: object) -> None:
    if prompt is not None and prompt_name is not None:
        raise EmbedScoreError("prompt and prompt_name both choose the prompt. Give one.")
    for name, value in (("prompt", prompt), ("prompt_name", prompt_name)):
        if value is not None:
            clean_text(value, name)


def _cosine(model: Model, modes: list[str] | None, prompt: str | None) -> _Cosine:
    head = model.head
    assert head is not None
    prompt = head.prompt if prompt is None else prompt
    if modes and head.has_dense and len(modes) != len(head.modes):
        raise EmbedScoreError(
            f"{model.info.name} feeds {' and '.join(head.modes)} pooling together "
            "into a dense layer, so its pooling cannot be changed. Leave pooling unset."
        )
    wrapped = len(model.reader.read(prompt).ids) if prompt else model.reader.wrapping
    if prompt != head.prompt and wrapped > model.reader.window // 2:
        raise EmbedScoreError(
            f"The prompt fills over half of the window of {model.reader.window} tokens, and would "
            "crowd out the texts. Shorten it, or raise max_length."
        )
    skip = wrapped - 1 if prompt and not head.pools_prompt else 0
    pooling = Pooling(head, tuple(modes or head.modes), wrapped - model.reader.wrapping, skip)
    return _Cosine(model, pooling, prompt)


METRIC = Metric(
    name="semscore",
    title="SemScore",
    purpose="Do the two texts mean about the same?",
    scorer=SemScorer,
    result=SemScores,
    fields=(Field("similarity", low=-1.0, high=1.0),),
    main="similarity",
    is_usual=True,
    use=Use.SENTENCES,
    model_flag="sem_model",
    options=(
        Option(
            "pooling", "mean or cls (default: the model's own)", choices=POOLINGS, is_swept=True
        ),
        Option("lang", "language code; picks the default model (default: en)"),
        Option("prompt", 'goes before every text, such as "query: "', metavar="TEXT"),
        Option("prompt_name", "one of the model's own prompts", metavar="NAME"),
    ),
)
register(METRIC)
