"""Puts a whole bundle together, and checks that it runs before anyone can open it."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xxhash
from tqdm import tqdm

from embedscore import catalog
from embedscore.atomic import replace_folder
from embedscore.bundle import Bundle, Graph, ModelInfo, digest, file_digest, write_manifest
from embedscore.engine.encoder import Encoder, Vectors
from embedscore.errors import EmbedScoreError, needs_extra
from embedscore.export.builder import Builder
from embedscore.export.calibrate import calibrate, check_scores, measure_errors, read_tokens
from embedscore.export.families import Architecture, NotNativeError, read_architecture
from embedscore.export.graph import EncoderGraph, write_product
from embedscore.export.int8 import Int8Products
from embedscore.export.padded import PaddedGraph
from embedscore.export.products import Products
from embedscore.export.sentence import encoder_source, write_sentence_head
from embedscore.export.source import Source
from embedscore.export.tokenizer import check_native, write_tokenizers
from embedscore.export.weights import Weights, weight_files

if TYPE_CHECKING:
    from embedscore.export.traced import Tracer

# Given the model, refuses it or returns the deepest layer to export.
Plan = Callable[[ModelInfo], int]


class Export:
    """One checkpoint on its way to a bundle. Making this reads only the model's settings.

    `variant` is "fp32" or "int8" for a CPU, or "fp16" or "fp32-gpu" for a GPU.
    """

    def __init__(self, source: Source, variant: str) -> None:
        self._source, self._variant, self._dtype = source, variant, variant.partition("-")[0]
        self._shape: Architecture | Tracer
        with _reading_settings(source):
            self._encoder = encoder_source(source)
            try:
                self._shape = read_architecture(self._encoder)
                check_native(self._encoder, self._shape.family)
            except NotNativeError as reason:
                self._shape = _tracer(self._encoder, self._dtype, reason)
        shape = self._shape
        self.has_one_layer = not isinstance(shape, Architecture)
        name = source.name if source.commit else Path(source.name).resolve().name
        known = catalog.by_name(name) if source.commit else catalog.by_weights("", name)
        self.model = ModelInfo(
            name,
            source.commit or "",
            shape.family,
            shape.layers,
            shape.width,
            shape.positions,
            known,
        )

    def write(self, target: Path, plan: Plan) -> None:
        """Hold `atomic.locked(target)` meanwhile."""
        replace_folder(target, lambda folder: self._fill(folder, plan))

    def _fill(self, folder: Path, plan: Plan) -> None:
        source, encoder, shape, model = self._source, self._encoder, self._shape, self.model
        if source.commit:
            plan(model)  # refuse a wrong layer or a missing baseline before the long download
        with _reading_settings(source):
            if isinstance(shape, Architecture):
                tokenizers = write_tokenizers(folder, encoder, model.family, model.positions)
            else:
                tokenizers = shape.write_tokenizers(folder)
            sentence = write_sentence_head(folder, source, model.width)
            paths = [encoder.path(file) for file in weight_files(encoder)]
        if not source.commit:
            files = [file_digest(path) for path in (*paths, *sorted(folder.iterdir()))]
            revision = digest([files, encoder.json("config.json"), tokenizers, sentence])
            model = replace(model, revision=revision)
            if isinstance(shape, Architecture):
                known = catalog.by_weights(fingerprint(shape, Weights(encoder)), model.name)
                model = replace(model, catalog_name=known)
        depth = plan(model)
        write_product(folder)
        passes = {"fp32": 1}.get(self._variant, 2)  # int8 follows fp32, and a GPU gets two graphs
        steps = 2 if self.has_one_layer else (depth + 1) * passes + 1
        title = f"Exporting {source.name}"
        with tqdm(desc=title, total=steps, unit="step", disable=sys.stderr is None) as progress:

            def describe(graphs: Iterable[Graph], errors: dict[str, Any]) -> Bundle:
                written = []
                for graph in graphs:
                    written.append(graph)
                    progress.update(not errors)
                return write_manifest(folder, model, written, tokenizers, sentence, errors)

            if isinstance(shape, Architecture):
                self._build(folder, shape, depth, describe)
            else:
                shape.check(describe([shape.write(folder, depth, self._dtype)], {}))
            progress.update()

    def _build(
        self,
        folder: Path,
        shape: Architecture,
        depth: int,
        describe: Callable[[Iterable[Graph], dict[str, Any]], Bundle],
    ) -> None:
        weights, kept = Weights(self._encoder), set(folder.iterdir())
        if self._variant not in ("fp32", "int8"):
            _check_runs(describe(PaddedGraph(folder, shape, weights, self._dtype).write(depth), {}))
            return

        def write(products: Products) -> tuple[Builder, Bundle]:
            builder = EncoderGraph(folder, shape, weights, products)
            _check_runs(bundle := describe(builder.write(depth), {}))
            return builder.graph, bundle

        builder, bundle = write(exact := Products())
        if self._dtype == "int8":
            calibration, expected = calibrate(bundle, builder, exact), check_scores(bundle)
            for path in set(folder.iterdir()) - kept:
                path.unlink()
            bundle = write(Int8Products(calibration))[1]
            describe(bundle.graphs, measure_errors(bundle, expected))


def _tracer(source: Source, dtype: str, reason: NotNativeError) -> "Tracer":
    if dtype == "int8":
        raise EmbedScoreError(
            f"{reason}, for which there is no int8. Set dtype to 'fp32', or choose a standard "
            "BERT, RoBERTa, XLM-R, DistilBERT or MPNet model."
        )
    with needs_extra("export", f"{reason}, so exporting it"):
        from embedscore.export.traced import Tracer
    return Tracer(source)


@contextmanager
def _reading_settings(source: Source) -> Iterator[None]:
    """Reports valid JSON of the wrong shape, in any of a dozen settings files."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise source.unreadable("the settings", error) from error


def fingerprint(architecture: Architecture, weights: Weights) -> str:
    """Identifies a model by the signs of its weights, which survive saving in half precision."""
    state, names = xxhash.xxh3_64(), architecture.names
    for layer in range(architecture.layers):
        for part in (names.query, names.value, names.mix):
            matrix = weights.get(f"{names.stack}.{layer}.{part}.weight", -1, -1)
            state.update(np.packbits(np.signbit(matrix)).tobytes())
    return state.hexdigest()


def _check_runs(bundle: Bundle) -> None:
    def check(_: object, vectors: Vectors) -> None:
        if not np.isfinite(vectors).all():
            raise EmbedScoreError(
                f"{bundle.model.name} gives NaN or infinity on a plain sentence. "
                "Use another checkpoint."
            )

    texts = ["A first check.", "Again"]
    ids = [ids for metric in bundle.tokenizers for ids in read_tokens(bundle, metric, texts)]
    for graph in bundle.graphs:
        if graph.layer == bundle.graphs[-1].layer:
            Encoder(bundle, graph, threads=1).encode(ids, check)
