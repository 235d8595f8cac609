"""Runs the project's own texts through a bundle: to calibrate int8, and to measure its error."""

import json
from importlib.resources import files
from typing import Any

import numpy as np

from embedscore import catalog
from embedscore.bundle import Bundle
from embedscore.engine.batches import pad, plan_batches
from embedscore.engine.cores import allowed_cores
from embedscore.engine.session import Session
from embedscore.engine.tokens import Ids, TextReader
from embedscore.export.builder import Builder
from embedscore.export.int8 import Channels
from embedscore.export.products import Array, Products, Site

_TAPS = "taps.onnx"


def calibrate(bundle: Bundle, graph: Builder, products: Products) -> dict[Site, Channels]:
    """Watch the inputs of the products in an fp32 bundle, through the graph that wrote it."""
    taps = {site: rows for site, rows in products.inputs.items() if site[1] != "inner"}
    if not taps:
        return {}
    graph.save(_TAPS, **{f"tap{index}": rows.tensor for index, rows in enumerate(taps.values())})
    texts = read_tokens(bundle, "bertscore", own_texts("calibration"))
    session = Session(bundle, _TAPS, allowed_cores())
    batches = plan_batches([len(text) for text in texts], 1)
    outputs = [session.run(pad([texts[index] for index in batch])) for batch in batches]
    found = {}
    for (site, rows), parts in zip(taps.items(), zip(*outputs, strict=True), strict=True):
        values = np.concatenate(parts) + rows.offset
        median = np.median(values, axis=0)
        found[site] = Channels(median, np.sqrt(np.square(values - median).mean(axis=0)))
    return found


def check_scores(bundle: Bundle) -> dict[str, tuple[int, Array]]:
    """For each metric that the bundle serves, the layer used and the scores of our check pairs.

    None of these texts is calibrated on. SemScore's stand-in is the cosine of mean vectors.
    """
    depth, tuned = bundle.graphs[-1].layer, catalog.tuned_layer(bundle.model.catalog_name)
    layers = {"bertscore": depth if tuned is None else min(tuned, depth)}
    if depth == bundle.model.layers:
        layers["semscore"] = depth
    pairs, scores = own_texts("check"), {}
    for metric, layer in layers.items():
        session = Session(bundle, bundle.graph(layer).file, allowed_cores())
        texts = read_tokens(bundle, metric, [text for pair in pairs for text in pair])
        values = []
        for left, right in zip(texts[::2], texts[1::2], strict=True):
            vectors = np.split(session.run(pad([left, right]))[0], [len(left)])
            values.append((_f1 if metric == "bertscore" else _cosine)(*vectors))
        scores[metric] = layer, np.array(values, float)
    return scores


def measure_errors(
    bundle: Bundle, expected: dict[str, tuple[int, Array]]
) -> dict[str, dict[str, Any]]:
    errors = {}
    for metric, (layer, scores) in check_scores(bundle).items():
        gaps = np.abs(scores - expected[metric][1])
        errors[metric] = {"layer": layer, "mean": float(gaps.mean()), "max": float(gaps.max())}
    return errors


def own_texts(name: str) -> list[Any]:
    lines = (files(__package__) / "texts" / f"{name}.jsonl").read_bytes().splitlines()
    return [json.loads(line) for line in lines]


def read_tokens(bundle: Bundle, metric: str, texts: list[str]) -> list[Ids]:
    settings = bundle.tokenizers[metric]
    reader = TextReader(bundle, settings, settings["window"])
    return [reader.read(text).ids for text in texts]


def _unit(rows: Array) -> Array:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12))


def _f1(left: Array, right: Array) -> float:
    cosines = np.einsum("ik,jk->ij", _unit(left), _unit(right))
    precision, recall = (cosines.max(axis=axis)[1:-1].mean() for axis in (1, 0))
    return float(2 * precision * recall / (precision + recall))


def _cosine(left: Array, right: Array) -> float:
    return float((_unit(left.mean(axis=0)) * _unit(right.mean(axis=0))).sum())
