"""Puts a whole bundle together, and checks that it runs before anyone can open it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import xxhash
from tqdm import tqdm

from embedscore import catalog
from embedscore.atomic import replace_folder
from embedscore.bundle import Bundle, ModelInfo, digest, file_digest, write_manifest
from embedscore.engine.encoder import pad
from embedscore.engine.session import Session
from embedscore.errors import EmbedScoreError
from embedscore.export.builder import Builder
from embedscore.export.calibrate import calibrate, check_scores, measure_errors, read_tokens
from embedscore.export.families import Architecture, read_architecture
from embedscore.export.graph import EncoderGraph, write_product
from embedscore.export.int8 import Int8Products
from embedscore.export.products import Products
from embedscore.export.sentence import encoder_source, write_sentence_head
from embedscore.export.source import Source
from embedscore.export.tokenizer import write_tokenizers
from embedscore.export.weights import Weights

# Given the model, refuses it or returns the deepest layer to export.
Plan = Callable[[ModelInfo], int]


def export(source: Source, target: Path, dtype: str, plan: Plan) -> None:
    """Write the bundle for `source` at `target`. Hold `atomic.locked(target)` meanwhile."""
    replace_folder(target, partial(_fill, source, dtype, plan))


@contextmanager
def _reading_settings(source: Source) -> Iterator[None]:
    """Reports valid JSON of the wrong shape, in any of a dozen settings files."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise source.unreadable("the settings", error) from error


def _fill(source: Source, dtype: str, plan: Plan, folder: Path) -> None:
    with _reading_settings(source):
        encoder = encoder_source(source)
        architecture = read_architecture(encoder)
    model = ModelInfo(
        source.name if source.commit else Path(source.name).resolve().name,
        source.commit or "",
        architecture.family,
        architecture.layers,
        architecture.width,
        architecture.positions,
        catalog.by_name(source.name) if source.commit else None,
    )
    if source.commit:
        plan(model)  # refuse a wrong layer or a missing baseline before the long download
    with _reading_settings(source):
        tokenizers = write_tokenizers(folder, encoder, model.family, model.positions)
        sentence = write_sentence_head(folder, source, model.width)
        weights = Weights(encoder)
    if not source.commit:
        files = [file_digest(path) for path in (*weights.paths, *sorted(folder.iterdir()))]
        model = replace(
            model,
            revision=digest([files, encoder.json("config.json"), tokenizers, sentence]),
            catalog_name=catalog.by_weights(fingerprint(architecture, weights), model.name),
        )
    depth = plan(model)
    write_product(folder)
    kept = set(folder.iterdir())
    steps = (depth + 2) * (1 if dtype == "fp32" else 2)
    title = f"Exporting {source.name}"
    with tqdm(desc=title, total=steps, unit="step", disable=sys.stderr is None) as progress:

        def write(products: Products) -> tuple[Builder, Bundle]:
            builder, graphs = EncoderGraph(folder, architecture, weights, products), []
            for graph in builder.write(depth):
                graphs.append(graph)
                progress.update()
            return builder.graph, write_manifest(folder, model, graphs, tokenizers, sentence, {})

        builder, bundle = write(exact := Products())
        _check_runs(bundle)
        if dtype == "int8":
            calibration, expected = calibrate(bundle, builder, exact), check_scores(bundle)
            for path in set(folder.iterdir()) - kept:
                path.unlink()
            progress.update()
            bundle = write(Int8Products(calibration))[1]
            _check_runs(bundle)
            errors = measure_errors(bundle, expected)
            write_manifest(folder, model, bundle.graphs, tokenizers, sentence, errors)
        progress.update()


def fingerprint(architecture: Architecture, weights: Weights) -> str:
    """Identifies a model by the signs of its weights, which survive saving in half precision."""
    state, names = xxhash.xxh3_64(), architecture.names
    for layer in range(architecture.layers):
        for part in (names.query, names.value, names.mix):
            matrix = weights.get(f"{names.stack}.{layer}.{part}.weight", -1, -1)
            state.update(np.packbits(np.signbit(matrix)).tobytes())
    return state.hexdigest()


def _check_runs(bundle: Bundle) -> None:
    session = Session(bundle, bundle.graphs[-1].file, threads=1)
    for metric in bundle.tokenizers:
        vectors = session.run(pad(read_tokens(bundle, metric, ["A first check.", "Again"])))
        if not np.isfinite(vectors).all():
            raise EmbedScoreError(
                f"{bundle.model.name} gives NaN or infinity on a plain sentence. "
                "Use another checkpoint."
            )
