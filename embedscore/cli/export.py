"""`embedscore export`."""

import sys
from argparse import Namespace

from embedscore import catalog, store
from embedscore.bundle import ModelInfo
from embedscore.engine.devices import parse_device
from embedscore.errors import EmbedScoreError, whole_number
from embedscore.metrics.semscore import locate_sentence_model
from embedscore.metrics.settings import Settings


def run(arguments: Namespace) -> None:
    metric, revision = arguments.metric, arguments.revision
    settings = Settings(arguments.device, arguments.dtype, revision)
    variant = settings.variant(parse_device(settings.device).provider)
    layer = whole_number("layer", arguments.layer, 0)
    if metric == "semscore" and layer is not None:
        raise EmbedScoreError("SemScore always uses the last layer. Drop --layer.")

    def depth(model: ModelInfo, for_sentences: bool) -> int:
        if layer is not None:
            model.check_layer(layer)
            return layer
        tuned = catalog.tuned_layer(model.catalog_name)
        if tuned is None or metric == "semscore" or (for_sentences and metric is None):
            return model.layers
        return min(tuned, model.layers)

    locate = store.locate if metric == "bertscore" else locate_sentence_model
    bundle = store.export_model(
        locate(arguments.model, revision), revision, arguments.output, variant, depth
    )
    size = sum(file["bytes"] for file in bundle.files.values())
    layers = "layer" if bundle.graphs[0].target == "any" else "layers 0 to"
    print(
        f"Wrote {arguments.output}: {bundle.model.name}, {layers} {bundle.graphs[-1].layer} of "
        f"{bundle.model.layers}, {size / 1e6:,.0f} MB. Score with --model {arguments.output}",
        file=sys.stderr,
    )
    main_metric = metric or ("semscore" if "window" in bundle.sentence else "bertscore")
    if error := bundle.errors.get(main_metric):
        print(
            f"On the check texts, {main_metric} at layer {error['layer']} differs from fp32 by "
            f"{error['mean']:.1e} on average and {error['max']:.1e} at most.",
            file=sys.stderr,
        )
        bundle.warn_if_inexact(main_metric)
    if "refusal" in bundle.sentence:
        print(f"It serves BERTScore only. {bundle.sentence['refusal']}", file=sys.stderr)
