"""`embedscore export`."""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from embedscore.backends.devices import parse_device
from embedscore.backends.onnx_runtime.library import runtime
from embedscore.bundles import cache, catalog, names
from embedscore.bundles.bundle import TOPS, Bundle
from embedscore.bundles.contents import ModelInfo, Use
from embedscore.cli import flags
from embedscore.cli.terminal import TERMINAL
from embedscore.errors import EmbedScoreError, whole_number
from embedscore.export.destinations import export_to_folder
from embedscore.metrics.base.metric import Metric, all_metrics, find_metric
from embedscore.metrics.base.settings import Settings


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a Hub name or a checkpoint folder")
    add("-o", "--output", metavar="DIR", type=Path, required=True, help="the bundle's folder")
    add(
        "--metric",
        choices=[metric.name for metric in all_metrics() if metric.use],
        help="keep only the layers that this metric needs (default: the tuned layer, or "
        "all layers if there is none or the model is made for sentences)",
    )
    add("--layer", type=int, metavar="N", help="keep the layers up to this one")
    flags.runtime(parser)
    parser.epilog = (
        "Export needs no GPU. Here --device says where the bundle will run: auto is cpu."
    )


def run(arguments: Namespace) -> None:
    metric = find_metric(arguments.metric) if arguments.metric else None
    use = metric.use if metric else None
    settings = Settings(arguments.device, arguments.dtype, arguments.revision)
    layer = whole_number("layer", arguments.layer, 0)
    if metric and use is not Use.TOKENS and layer is not None:
        raise EmbedScoreError(f"{metric.title} always uses the last layer. Drop --layer.")
    runtime()  # if it is broken, say so before a download

    def depth(model: ModelInfo, made_for: Use) -> int:
        if layer is not None:
            model.check_layer(layer)
            return layer
        tuned = catalog.tuned_layer(model.catalog_name)
        if tuned is None or (use or made_for) is not Use.TOKENS:
            return model.layers
        return min(tuned, model.layers)

    place = names.locate(arguments.model, settings.revision, use or Use.SENTENCES)
    variant = settings.variant(parse_device(settings.device))
    form = cache.BundleKind("fp32" if variant == "auto" else variant, use if use in TOPS else None)
    may_classify = use is None and layer is None
    bundle = export_to_folder(place, settings.revision, arguments.output, form, depth, may_classify)
    layers = "layer" if bundle.graphs[0].is_traced else "layers 0 to"
    top = f" and its {TOPS[bundle.top_use][1]}" if bundle.top_use else ""
    usage = f"--model {shlex.quote(str(arguments.output))}{_scoring_flags(bundle, metric, layer)}"
    TERMINAL.tell(
        f"Wrote {arguments.output}: {bundle.model.name}, {layers} {bundle.depth} of "
        f"{bundle.model.layers}{top}, {bundle.size / 1e6:,.0f} MB. "
        f"Score with {usage}"
    )
    _tell_deviation(bundle, bundle.top_use or use or bundle.made_for)
    if "refusal" in bundle.head:
        titles = " and ".join(each.title for each in _users(Use.TOKENS))
        TERMINAL.tell(f"It serves {titles} only. {bundle.head['refusal']}")


def _scoring_flags(bundle: Bundle, metric: Metric | None, layer: int | None) -> str:
    """What `score` needs beside the model."""
    tuned = catalog.tuned_layer(bundle.model.catalog_name)
    labels = " ".join(bundle.model.labels).lower()
    by_count = {1: "bleurt", 2: "faithfulness"}
    name = "correctness" if "contradict" in labels else by_count.get(len(bundle.model.labels))
    if metric is None and name:
        metric = find_metric(name)
    if (
        metric is None
        and layer is None
        and "window" in bundle.head
        and bundle.depth == bundle.model.layers
    ):
        metric = _users(Use.SENTENCES)[0]
    if metric and metric.use is not Use.TOKENS:
        return f" --metric {metric.name}"
    is_tuned = tuned is not None and any(graph.layer == tuned for graph in bundle.graphs)
    return "" if is_tuned and layer is None else f" --layer {bundle.depth}"


def _users(use: Use) -> list[Metric]:
    return [metric for metric in all_metrics() if metric.use is use]


def _tell_deviation(bundle: Bundle, use: Use) -> None:
    dtype = bundle.own_dtype
    found = bundle.deviation(use, dtype)
    if found is None:
        return
    name = "the classifier" if use is Use.PAIRS else _users(use)[0].name
    TERMINAL.tell(
        f"On the check texts, {name} at layer {found.layer} differs from fp32 by "
        f"{found.mean:.1e} on average and {found.max:.1e} at most."
    )
    bundle.warn_if_inexact(use, dtype, name)
