"""The interface of bert-score 0.3.13. docs/migration.md lists the differences."""

import os
import sys
import time
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from embedscore.analysis.explanation.explanations import explain
from embedscore.bundles import catalog
from embedscore.compat import hashes
from embedscore.compat.arrays import Tensor, as_tensor
from embedscore.errors import EmbedScoreError, needs_extra
from embedscore.metrics.base.model import Model
from embedscore.metrics.bertscore import scorer as bertscore
from embedscore.metrics.bertscore.baseline import find_baseline
from embedscore.metrics.bertscore.idf import IdfTable, Weighting, count_corpus
from embedscore.metrics.bertscore.matching import BERTScores, matching_of
from embedscore.support.loaded_models import model_cache, release_models
from embedscore.text.rows import Row, Texts, clean_each, read_rows

__all__ = ["BERTScorer", "plot_example", "release_models", "score"]
__version__ = hashes.VERSION

Path = str | os.PathLike[str]


_AS_BERT_SCORE = {"overflow": "truncate", "strip_reasoning": False, "unknown": "score"}


def _open(model: Path, layer: int | None, settings: Mapping[str, Any]) -> bertscore.BERTScorer:
    keywords: dict[str, Any] = {**_AS_BERT_SCORE, **settings}
    return bertscore.BERTScorer(model, layer=layer, **keywords)


@model_cache(2)
def _load(model: str, layer: int | None, **settings: Any) -> bertscore.BERTScorer:
    return _open(model, layer, settings)


def _device(given: object) -> str:
    """Other packages ask for Apple's GPU wherever PyTorch has one."""
    name = "auto" if given is None else str(given)
    return "cpu" if name.partition(":")[0] == "mps" else name


class BERTScorer:
    """As bert-score's. `batch_size` and `nthreads` have no effect.

    Further keywords, such as `dtype="int8"`, go to `embedscore.BERTScorer`.
    """

    def __init__(
        self,
        model_type: Path | None = None,
        num_layers: int | None = None,
        batch_size: int = 64,
        nthreads: int = 4,
        all_layers: bool = False,
        idf: bool = False,
        idf_sents: Iterable[str] | None = None,
        device: object = None,
        lang: str | None = None,
        rescale_with_baseline: bool = False,
        baseline_path: Path | None = None,
        use_fast_tokenizer: bool = False,
        **settings: Any,
    ) -> None:
        if model_type is None and lang is None:
            raise EmbedScoreError(
                "Either lang or model_type is needed. Give lang='en' for English."
            )
        bertscore.METRIC.check_keywords(settings)
        twice = settings.keys() & {"model", "layer", "rescale", "tokenizer"}
        if twice:
            raise EmbedScoreError(f"Set {min(twice)} through bert-score's own argument for it.")
        self.lang = lang
        self.idf = idf
        self.all_layers = all_layers
        self.batch_size = batch_size
        self.nthreads = nthreads
        self.rescale_with_baseline = rescale_with_baseline
        self.baseline_path = baseline_path
        self.use_custom_baseline = baseline_path is not None
        self.use_fast_tokenizer = use_fast_tokenizer
        self.model_type = self._name = model_type or catalog.default_model(str(lang).lower())
        if isinstance(model_type, str) and model_type.startswith("scibert-"):
            self._name = f"allenai/{model_type.replace('-', '_')}"
        self._settings: dict[str, Any] = settings | {
            "device": _device(device),
            "tokenizer": "fast" if use_fast_tokenizer else "slow",
        }
        if not os.path.isfile(os.path.join(self._name, "manifest.json")):  # noqa: PTH113, PTH118
            self._settings.setdefault("dtype", "fp32")  # on a GPU too; a bundle keeps its own
        self._scorer = _load(os.fspath(self._name), num_layers, **self._settings)
        model = self._loaded
        self.num_layers = model.layer
        self.device = model.backend.provider
        if all_layers and model.graph.is_traced:
            raise EmbedScoreError(
                f"all_layers is not available for {model.info.name}, whose layers are exported one "
                "at a time. Call once for each num_layers."
            )
        self._layers = range(model.info.layers + 1) if all_layers else [model.layer]
        self._baselines = [
            find_baseline(
                bool(rescale_with_baseline) and (baseline_path or True),
                model.info,
                layer,
                lang and lang.lower(),
            )
            for layer in self._layers
        ]
        for baseline in filter(None, self._baselines):
            baseline.check_fits(model)
        self._idf_dict: IdfTable | Mapping[int, float] | None = None
        if idf_sents is not None:
            self.compute_idf(idf_sents)

    @property
    def _loaded(self) -> Model:
        return matching_of(self._scorer).model

    @property
    def baseline_vals(self) -> Tensor:
        """The baseline's precision, recall and F1; with `all_layers`, for each layer."""
        if not all(self._baselines):
            raise EmbedScoreError("There is no baseline. Set rescale_with_baseline=True.")
        values = np.array([b.values for b in self._baselines if b], np.float32)
        return as_tensor(values[:, None] if self.all_layers else values[0])

    @property
    def hash(self) -> str:
        """The settings, as bert-score spells them."""
        return hashes.get_hash(
            self.model_type,
            self.num_layers,
            self.idf,
            self.rescale_with_baseline,
            self.use_custom_baseline,
            self.use_fast_tokenizer,
            self._settings | {"dtype": self._loaded.graph.dtype},
        )

    def __repr__(self) -> str:
        return (
            f"BERTScorer(hash={self.hash}, batch_size={self.batch_size}, nthreads={self.nthreads})"
        )

    def compute_idf(self, sents: Iterable[str]) -> None:
        """Take the IDF weights from these texts."""
        if self._idf_dict is not None:
            warnings.warn("The earlier IDF weights are replaced.", stacklevel=2)
        self._idf_dict = count_corpus(clean_each(sents, "sents"), self._loaded, may_be_blank=False)

    def score(
        self,
        cands: Iterable[str],
        refs: Texts,
        verbose: bool = False,
        batch_size: int = 64,
        return_hash: bool = False,
    ) -> Any:
        """(P, R, F1), or with `return_hash` ((P, R, F1), hash)."""
        began = time.perf_counter()
        rows = read_rows(cands, refs)
        model = self._loaded
        weights = self._idf_dict if self.idf else None
        if self.idf and weights is None:
            raise EmbedScoreError(
                "idf is on, with no weights. Give idf_sents, or call compute_idf."
            )
        if isinstance(weights, Mapping):
            texts = {text for row in rows for text in (row.candidate, *row.references)}
            weighting = Weighting.from_mapping(weights, texts, model)
        else:
            weighting = Weighting(weights, model)
        found = self._at_each_layer(rows, weighting)
        layers = [[each.precision, each.recall, each.f1] for each in found]
        scores = found[-1]
        for count, what in ((scores.empty.sum(), "blank"), (scores.truncated.sum(), "truncated")):
            if count:
                sys.stderr.write(f"Warning: {count} of {len(rows)} rows are {what}.\n")
        if verbose:
            seconds = time.perf_counter() - began
            sys.stdout.write(
                f"done in {seconds:.2f} seconds, {len(rows) / seconds:.2f} sentences/sec\n"
            )
        values = np.array(layers, np.float32).swapaxes(0, 1)
        result = tuple(as_tensor(part if self.all_layers else part[0]) for part in values)
        return (result, self.hash) if return_hash else result

    def _at_each_layer(self, rows: list[Row], weighting: Weighting) -> list[BERTScores]:
        baselines = dict(zip(self._layers, self._baselines, strict=True))
        if (
            self.all_layers
            and self._loaded.has_layers_at_once
            and not self._loaded.needs_windows(rows)
        ):
            deepest = matching_of(_load(os.fspath(self._name), max(baselines), **self._settings))
            return replace(deepest, weighting=weighting).score_layers(rows, baselines)
        found = []
        for layer, baseline in baselines.items():
            scorer = self._scorer
            if layer != self._loaded.layer:
                scorer = _open(self._name, layer, self._settings)
            matching = replace(matching_of(scorer), weighting=weighting, baseline=baseline)
            found.append(matching.score(rows))
        return found

    def plot_example(self, candidate: str, reference: str, fname: Path = "") -> None:
        """Show the similarity of each pair of tokens, and save the picture if `fname` is given."""
        with needs_extra("analysis", "plot_example"):
            from matplotlib import pyplot

            from embedscore.analysis.explanation import heatmap
        [alignment] = explain(self._scorer, candidate, reference).alignments
        baseline = self._baselines[self.num_layers if self.all_layers else 0]
        figure = pyplot.figure()
        with heatmap.style():
            heatmap.draw(figure, alignment, baseline.values[2] if baseline else None)
            if fname:
                figure.savefig(fname, dpi=100)
            if figure.canvas.required_interactive_framework or "inline" in pyplot.get_backend():
                pyplot.show()


class _ForOneCall(BERTScorer):
    def weigh(self, idf: bool | Mapping[int, float], rows: list[Row]) -> None:
        if isinstance(idf, Mapping):
            self._idf_dict = idf
        elif idf:
            texts = (text for row in rows for text in row.references)
            self._idf_dict = count_corpus(texts, self._loaded, may_be_blank=True)


def score(
    cands: Iterable[str],
    refs: Texts,
    model_type: Path | None = None,
    num_layers: int | None = None,
    verbose: bool = False,
    idf: bool | Mapping[int, float] = False,
    device: object = None,
    batch_size: int = 64,
    nthreads: int = 4,
    all_layers: bool = False,
    lang: str | None = None,
    return_hash: bool = False,
    rescale_with_baseline: bool = False,
    baseline_path: Path | None = None,
    use_fast_tokenizer: bool = False,
    **settings: Any,
) -> Any:
    """As bert-score's `score`, except that the last two models stay loaded until `release_models`.

    Returns:
        (P, R, F1), each with an entry for each candidate; with `return_hash`, ((P, R, F1), hash).
    """
    rows = read_rows(cands, refs)
    scorer = _ForOneCall(
        model_type,
        num_layers,
        batch_size=batch_size,
        nthreads=nthreads,
        all_layers=all_layers,
        idf=bool(idf),
        device=device,
        lang=lang,
        rescale_with_baseline=rescale_with_baseline,
        baseline_path=baseline_path,
        use_fast_tokenizer=use_fast_tokenizer,
        **settings,
    )
    scorer.weigh(idf, rows)
    candidates = [row.candidate for row in rows]
    references = [row.references for row in rows]
    return scorer.score(candidates, references, verbose, return_hash=return_hash)


def plot_example(
    candidate: str,
    reference: str,
    model_type: Path | None = None,
    num_layers: int | None = None,
    lang: str | None = None,
    rescale_with_baseline: bool = False,
    baseline_path: Path | None = None,
    use_fast_tokenizer: bool = False,
    fname: Path = "",
) -> None:
    """As bert-score's: show each pair of tokens' similarity, and save it if `fname` is given."""
    BERTScorer(
        model_type,
        num_layers,
        lang=lang,
        rescale_with_baseline=rescale_with_baseline,
        baseline_path=baseline_path,
        use_fast_tokenizer=use_fast_tokenizer,
    ).plot_example(candidate, reference, fname)
