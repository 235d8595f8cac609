"""BERTScore (Zhang et al., 2020)."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from embedscore.bundles import catalog, names
from embedscore.bundles.contents import ModelInfo, Use
from embedscore.errors import EmbedScoreError, describe, whole_number
from embedscore.metrics.base.core import ReferenceScorer
from embedscore.metrics.base.metric import Corpus, Keywords, Metric, Option, Sweep, register
from embedscore.metrics.base.model import open_model
from embedscore.metrics.base.results import Field
from embedscore.metrics.base.settings import CACHE_MB, Settings, language
from embedscore.metrics.bertscore.baseline import FittedBaseline, find_baseline
from embedscore.metrics.bertscore.idf import (
    IdfTable,
    Weighting,
    combine_counts,
    count_corpus,
    count_tokens,
)
from embedscore.metrics.bertscore.matching import FIELDS, BERTScores, Matching, matching_of
from embedscore.text.rows import Row, Texts, clean_texts, is_list

# The keys of a pickle, and the parts of `Matching` that they hold.
_PICKLED = {
    "_model": "model",
    "_weighting": "weighting",
    "_baseline": "baseline",
    "_table": "table",
    "_idf_from_call": "idf_from_call",
}


class BERTScorer(ReferenceScorer[BERTScores]):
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
        dtype: "fp32" is exact. On a CPU, "int16" is within 1e-4 of it and "int8" is fastest.
            "auto" is a named bundle's own. Otherwise it is "fp16" on a GPU, and on a CPU int16
            where that is faster and was measured at export, or else fp32.
        revision: A branch, tag or commit on the Hub.
        threads: How many cores to use. By default, all that this process is allowed.
        max_length: The window in tokens, start and end included. By default, the model's.
        overflow: What happens to a longer text: "window" scores all of it in overlapping windows,
            "truncate" cuts and flags it as bert-score does, and "error" refuses it.
        cache_mb: Megabytes for the vectors of recent references, kept across calls. 0 is off.
        gpu_memory_mb: A cap on the GPU memory for weights and batches.
        tokenizer: "slow" is bert-score's on transformers 4. "fast" is tokenizer.json as it
            stands, which puts no space before RoBERTa's first word.
        strip_reasoning: Leave out a <think> block or its like. Under "required", a candidate
            that closes none was cut off, and is blank.
        unknown: A text that the model's vocabulary mostly lacks is a "blank", or gets its "score".
    """

    _core: Matching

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
        overflow: str = "window",
        cache_mb: int = CACHE_MB,
        gpu_memory_mb: int | None = None,
        tokenizer: str = "slow",
        strip_reasoning: bool | str = True,
        unknown: str = "blank",
    ) -> None:
        settings = Settings.among(locals())
        lang = language(lang)
        layer = whole_number("layer", layer, 0)
        idf = _idf_setting(idf)
        if is_list(rescale):
            rescale = [*rescale]  # it is read more than once

        def choose_layer(info: ModelInfo) -> int:
            chosen = tuned_layer(info) if layer is None else layer
            info.check_layer(chosen)
            find_baseline(rescale, info, chosen, lang)
            return chosen

        place = names.locate(catalog.default_model(lang) if model is None else model, revision)
        loaded = open_model(place, METRIC, settings, choose_layer)
        baseline = find_baseline(rescale, loaded.info, loaded.layer, lang)
        if baseline:
            baseline.check_fits(loaded)
        table = idf if isinstance(idf, IdfTable) else None
        if isinstance(idf, Iterable):
            texts = (t for i, entry in enumerate(idf) for t in clean_texts(entry, f"idf[{i}]"))
            table = count_corpus(texts, loaded, may_be_blank=False)
        weighting = Weighting(table, loaded)
        self._core = Matching(loaded, weighting, baseline, table, idf_from_call=idf is True)

    @property
    def idf_table(self) -> IdfTable | None:
        """The fixed IDF table in use, if there is one."""
        return self._core.table

    @property
    def signature(self) -> str:
        """Every setting that moves a score. With `idf=True`, each result names its own table."""
        return self._core.signature

    def __getstate__(self) -> dict[str, object]:
        return {key: getattr(self._core, part) for key, part in _PICKLED.items()}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        self._core = Matching(**{part: state[key] for key, part in _PICKLED.items()})


def tuned_layer(info: ModelInfo) -> int:
    layer = catalog.tuned_layer(info.catalog_name)
    if layer is None:
        raise EmbedScoreError(
            f"No tuned layer is known for {info.name}. Set layer to a number from 0 to "
            f"{info.layers}. A fine-tuned model usually keeps the layer of its parent."
        )
    return layer


def _idf_setting(idf: object) -> bool | IdfTable | Texts:
    if idf is None or isinstance(idf, bool | np.bool_):
        return bool(idf)
    if isinstance(idf, str | os.PathLike):
        return IdfTable.load(idf)
    if isinstance(idf, IdfTable) or is_list(idf):
        return idf
    raise EmbedScoreError(
        f"idf must be True, False, a list of texts, an IdfTable or its path, not {describe(idf)}."
    )


_IDF_CORPUS = Corpus(
    count=lambda scorer, texts: count_tokens(texts, matching_of(scorer).model),
    combine=combine_counts,
    fitted=lambda scorer: scorer.idf_table,
    help="weigh tokens by IDF from this file, a text a line",
    depends_on_batch=(
        "IDF from each call's references would make a score depend on its batch. Give idf a table "
        "from `embedscore idf`, or a corpus."
    ),
)


def _sweep_layers(settings: Keywords, layers: Sequence[int]) -> Sweep | None:
    """A baseline of the user's own serves only one layer."""
    rescale = settings.get("rescale", False)
    if not isinstance(rescale, bool):
        return None
    deepest = matching_of(BERTScorer(**{**settings, "layer": max(layers)}))
    if not deepest.model.has_layers_at_once:
        return None
    lang = language(settings.get("lang"))
    baselines = {layer: find_baseline(rescale, deepest.model.info, layer, lang) for layer in layers}

    def sweep(rows: Sequence[Row]) -> Sequence[BERTScores]:
        if not deepest.model.needs_windows(rows):
            return deepest.score_layers(rows, baselines)
        scorers = (BERTScorer(**{**settings, "layer": layer}) for layer in layers)
        return [matching_of(scorer).score(rows) for scorer in scorers]

    return sweep


METRIC = Metric(
    name="bertscore",
    title="BERTScore",
    purpose="How well do the words match in meaning? Ranks good paraphrases.",
    scorer=BERTScorer,
    result=BERTScores,
    fields=tuple(Field(name, low=-1.0, high=1.0) for name in FIELDS),
    main="f1",
    is_usual=True,
    use=Use.TOKENS,
    matches_tokens=True,
    options=(
        Option(
            "layer",
            "the layer to match (default: the model's tuned layer)",
            sweep=_sweep_layers,
            parse=int,
            metavar="N",
            is_swept=True,
        ),
        Option("lang", "language code; picks the default model, and any baseline (default: en)"),
        Option("tokenizer", "slow (default), or fast as in bert-score on transformers 5"),
        Option(
            "idf",
            "weigh tokens by IDF, from all the references or from a saved table",
            metavar="TABLE",
            load=IdfTable.load,
            corpus=_IDF_CORPUS,
        ),
        Option(
            "rescale",
            "rescale with the published baseline, or with a baseline file",
            metavar="BASELINE",
            load=os.path.abspath,
        ),
    ),
)
register(METRIC)
