"""BERTScore (Zhang et al., 2020)."""

import os
import re
import threading
import warnings
from collections.abc import Iterable

import numpy as np

from embedscore import catalog, store
from embedscore.bundle import ModelInfo
from embedscore.engine.tokens import Tokens
from embedscore.errors import EmbedScoreError, describe, whole_number
from embedscore.metrics.baseline import Baseline, FittedBaseline, find_baseline
from embedscore.metrics.chunks import Chunk
from embedscore.metrics.idf import IdfTable, Weighting, count_corpus
from embedscore.metrics.matching import Matcher
from embedscore.metrics.model import open_model
from embedscore.metrics.pairs import Row, clean_texts, is_list, read_rows
from embedscore.metrics.results import BERTScores
from embedscore.metrics.settings import CACHE_MB, Settings

Texts = Iterable[str | Iterable[str]]


class BERTScorer:
    """Scores texts by matching each token to the most similar token of the other text.

    One scorer may be called from many threads, pickled, and used after a fork.

    Args:
        model: A Hub name, a checkpoint folder or a bundle. By default, the model for `lang`.
        lang: A language code such as "de". Picks the default model and the baseline.
        layer: The layer whose vectors are matched. By default, the one tuned for the model.
        idf: Weigh tokens by rarity. True takes it from each call's references. Otherwise a list
            of texts, an `IdfTable`, or the path of a saved table.
        rescale: Move the score of unrelated texts to 0. True takes the published baseline.
            Otherwise (precision, recall, f1), a fitted baseline, or the path of a baseline file.
        device: "cpu", "cuda", "cuda:N" or "tensorrt". "auto" takes CUDA where that works.
        dtype: "fp32" is exact. "int8" is faster on a CPU, and "fp16" on a GPU. "auto" is a
            bundle's own, or else fp32 on a CPU and fp16 on a GPU.
        revision: A branch, tag or commit on the Hub.
        threads: How many cores to use. By default, all that this process is allowed.
        max_length: The window in tokens, start and end included. By default, the model's.
        overflow: What happens to a longer text: "truncate" and flag it, "error", or "window" to
            score all of it in overlapping windows.
        cache_mb: Megabytes for the vectors of recent references, kept across calls. 0 is off.
        gpu_memory_mb: A cap on the GPU memory for weights and batches.
        tokenizer: "slow" is bert-score's on transformers 4. "fast" is tokenizer.json as it
            stands, which puts no space before RoBERTa's first word.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        lang: str | None = None,
        layer: int | None = None,
        idf: bool | IdfTable | str | os.PathLike[str] | Texts = False,
        rescale: bool | str | os.PathLike[str] | Iterable[float] | FittedBaseline = False,
        device: str = "auto",
        dtype: str = "auto",
        revision: str | None = None,
        threads: int | None = None,
        max_length: int | None = None,
        overflow: str = "truncate",
        cache_mb: int = CACHE_MB,
        gpu_memory_mb: int | None = None,
        tokenizer: str = "slow",
    ) -> None:
        shared = device, dtype, revision, threads, max_length, overflow, cache_mb, gpu_memory_mb
        settings = Settings(*shared, tokenizer)
        lang, layer = _language(lang), whole_number("layer", layer, 0)
        idf = _idf_setting(idf)
        if is_list(rescale) and isinstance(rescale, Iterable):
            rescale = [*rescale]  # it is read more than once

        def choose_layer(info: ModelInfo) -> int:
            chosen = tuned_layer(info) if layer is None else layer
            info.check_layer(chosen)
            find_baseline(rescale, info, chosen, lang)
            return chosen

        place = store.locate(catalog.default_model(lang) if model is None else model, revision)
        self._model = open_model(place, "bertscore", settings, choose_layer)
        self._baseline = find_baseline(rescale, self._model.info, self._model.layer, lang)
        if self._baseline:
            self._baseline.check_fits(self._model)
        self._idf_from_call = idf is True
        self._table = idf if isinstance(idf, IdfTable) else None
        if isinstance(idf, Iterable):
            texts = (t for i, entry in enumerate(idf) for t in clean_texts(entry, f"idf[{i}]"))
            self._table = count_corpus(texts, self._model, may_be_blank=False)
        self._weighting = Weighting(self._table, self._model)

    @property
    def idf_table(self) -> IdfTable | None:
        """The fixed IDF table in use, if there is one."""
        return self._table

    @property
    def signature(self) -> str:
        """Every setting that moves a score. With `idf=True`, each result names its own table."""
        return self._signature("references" if self._idf_from_call else self._weighting.label)

    def __repr__(self) -> str:
        return f"<BERTScorer {self.signature}>"

    def score(self, candidates: Iterable[str], references: Texts) -> BERTScores:
        """Score each candidate against its reference: a text, or a list of texts."""
        rows = read_rows(candidates, references)
        texts = (text for row in rows for text in row.references)
        return self._score(rows, self._weighting_for(texts), self._baseline)

    def _weighting_for(self, references: Iterable[str]) -> Weighting:
        if not self._idf_from_call:
            return self._weighting
        return Weighting(count_corpus(references, self._model, may_be_blank=True), self._model)

    def _score(
        self, rows: list[Row], weighting: Weighting, baseline: Baseline | None
    ) -> BERTScores:
        best = np.full((len(rows), 3), -np.inf)
        scored, weightless = np.zeros((2, len(rows)), bool)
        adding = threading.Lock()

        def work(chunk: Chunk) -> None:
            if not chunk.pairs:
                return
            matcher, pairs = Matcher(chunk, self._model, weighting), np.array(chunk.pairs)
            values = matcher.scores(pairs[:, 1:].tolist())
            owners, weighed = pairs[:, 0], (matcher.totals[pairs[:, 1:]] > 0).all(axis=1)
            with adding:
                np.maximum.at(best, owners, values)
                scored[owners[weighed]] = True
                weightless[owners[~weighed]] = True

        chunks = self._model.each_chunk(rows, self._read, work)
        best[chunks.has_blank_pair] = np.maximum(best[chunks.has_blank_pair], 0.0)
        if count := int((weightless & ~scored).sum()):
            warnings.warn(
                f"In {count} of {len(rows)} rows, every token of one side weighs 0: each is a "
                "start or end token, or occurs in every text of the IDF corpus. That side and F1 "
                "score 0 before rescaling, and the row is flagged as empty.",
                stacklevel=3,
            )
        precision, recall, f1 = (baseline.apply(best) if baseline else best).T.copy()
        return BERTScores(
            precision=precision,
            recall=recall,
            f1=f1,
            truncated=chunks.truncated,
            empty=~scored,
            signature=self._signature(weighting.label),
        )

    def _read(self, text: str) -> Tokens | None:
        reader = self._model.reader
        tokens = reader.read(text)
        return tokens if tokens.full_length > reader.wrapping else None

    def _signature(self, idf: str) -> str:
        baseline = self._baseline.label if self._baseline else "none"
        return self._model.signature(idf=idf, baseline=baseline)


def tuned_layer(info: ModelInfo) -> int:
    layer = catalog.tuned_layer(info.catalog_name)
    if layer is None:
        raise EmbedScoreError(
            f"No tuned layer is known for {info.name}. Set layer to a number from 0 to "
            f"{info.layers}. A fine-tuned model usually keeps the layer of its parent."
        )
    return layer


def _language(lang: object) -> str | None:
    if lang is None:
        return None
    if not isinstance(lang, str) or not re.fullmatch("[a-z]{2}|en-sci", lang.lower()):
        raise EmbedScoreError(
            f"lang must be a two-letter code such as 'en' or 'zh', or 'en-sci', not "
            f"{describe(lang)}. For a language without one, set model instead."
        )
    return lang.lower()


def _idf_setting(idf: object) -> bool | IdfTable | Texts:
    if idf is None or isinstance(idf, bool | np.bool_):
        return bool(idf)
    if isinstance(idf, str | os.PathLike):
        return IdfTable.load(idf)
    if isinstance(idf, IdfTable) or (is_list(idf) and isinstance(idf, Iterable)):
        return idf
    raise EmbedScoreError(
        f"idf must be True, False, a list of texts, an IdfTable or its path, not {describe(idf)}."
    )
