"""`embedscore info`."""

import platform
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from embedscore.backends.base import Device
from embedscore.backends.devices import examine
from embedscore.backends.gpu.diagnosis import cuda_clash
from embedscore.backends.gpu.probe import PROVIDERS
from embedscore.backends.onnx_runtime.library import clash, runtime
from embedscore.bundles import cache
from embedscore.bundles.bundle import Bundle
from embedscore.errors import EmbedScoreError, printable
from embedscore.files.writing import formatting
from embedscore.files.writing.output import open_output
from embedscore.kernels.encoder.auto_dtype import choose_dtype
from embedscore.kernels.encoder.choice import described
from embedscore.support.cores import allowed_cores, processor
from embedscore.version import __version__

_MODEL_LINE = (
    "{model}, {dtype} for {made_for}, {megabytes:,} MB; scores in {scores_in}, on {runs_on}"
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--format", choices=("table", "json"), default="table")


def run(arguments: Namespace) -> None:
    statuses = {provider: examine(Device(provider)) for provider in PROVIDERS}
    name, features = processor()
    clashes = " ".join(filter(None, [clash(), cuda_clash()]))
    facts: dict[str, object] = {
        "embedscore": __version__,
        "python": platform.python_version(),
        "onnxruntime": runtime().__version__,
        **({"clash": clashes} if clashes else {}),
        "processor": name,
        "features": features,
        "threads": allowed_cores(),
        "gpus": [f"{index}: {card}" for index, card in enumerate(statuses["cuda"].cards)],
        **{p: f"unusable: {f.problem}" if f.problem else "works" for p, f in statuses.items()},
        "auto": "cpu" if statuses["cuda"].problem else "cuda",
        "cache": str(cache.cache_folder()),
    }
    models = [_describe(folder) for folder in cache.cached_bundles()]
    with open_output(None) as stream:
        if arguments.format == "json":
            stream.write(formatting.as_json(facts | {"models": models}))
            return
        facts["features"] = " ".join(features)
        facts["models"] = [
            _MODEL_LINE.format(**model) if "dtype" in model else model["problem"]
            for model in models
        ]
        for key, value in facts.items():
            lines = [
                printable(str(line)) for line in (value if isinstance(value, list) else [value])
            ]
            stream.write(f"{key:<13}" + (f"\n{'':<13}".join(lines) or "none") + "\n")


def _describe(folder: Path) -> dict[str, object]:
    try:
        bundle = Bundle(folder)
        path = _path_under_auto(bundle)
    except EmbedScoreError as error:
        return {"folder": str(folder), "problem": str(error)}
    graph = bundle.graphs[0]
    return {
        "folder": str(folder),
        "model": bundle.model.name,
        "dtype": graph.dtype,
        "made_for": {"cpu": "CPU", "any": f"layer {graph.layer}"}.get(graph.target, "GPU"),
        "megabytes": round(bundle.size / 1e6),
        **path,
    }


def _path_under_auto(bundle: Bundle) -> dict[str, str]:
    use = bundle.made_for
    graph = bundle.top(use) if bundle.top_use else bundle.graphs[-1]
    dtype, why_not = choose_dtype(bundle, graph, use, "auto")
    if bundle.runs_on_gpu or why_not:
        return {"scores_in": dtype, "runs_on": "ONNX Runtime" + (why_not and f", as {why_not}")}
    return {"scores_in": dtype, "runs_on": described(bundle, replace(graph, dtype=dtype))}
