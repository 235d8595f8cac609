"""Runs embedscore, its peers and the GEMM limit in alternating rounds, one process at a time."""

import argparse
import compileall
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks import report
from benchmarks.texts import read_rows, unrepeated_pairs
from embedscore.backends.base import Device
from embedscore.backends.devices import examine
from embedscore.bundles import catalog
from embedscore.bundles.cache import cache_folder
from embedscore.support.cores import allowed_cores
from tests.support import stand_ins
from tests.support.texts import own_pairs

ROOT = Path(__file__).parents[1]
_OURS = ["embedscore fp32", "embedscore int16", "embedscore int8"]
_LIMITS = ["GEMM limit fp32", "GEMM limit fp32 padded", "GEMM limit int8"]
# The settings that sentence-transformers documents.
_SETTINGS = ("", " bf16", " ONNX", " ONNX int8", " OpenVINO")
# The first of each is the reference.
CONTENDERS = {
    "bertscore": [
        *("bert-score", "bert-score bf16", *_OURS, *_LIMITS),
        *("CTranslate2 int8", "OpenVINO fp32", "OpenVINO bf16", "OpenVINO int8"),
    ],
    "semscore": [*(f"sentence-transformers{each}" for each in _SETTINGS), *_OURS, *_LIMITS],
    "correctness": [*(f"CrossEncoder{each}" for each in _SETTINGS), *_OURS],
    "bartscore": ["transformers", "embedscore fp32", "embedscore int8"],
}
_USUAL = ["bertscore", "semscore"]
_OURS_ON_GPU = ["embedscore fp16 cuda", "embedscore fp32 cuda", "embedscore fp16 tensorrt"]
_PAIRS_ON_GPU = 20_000
_HIDEABLE = ["amx", "vnni", "avx512"]
MODELS = {
    "bertscore": catalog.default_model("en"),
    "semscore": catalog.SENTENCE_MODEL,
    "correctness": catalog.INFERENCE_MODEL,
    "bartscore": catalog.LIKELIHOOD_MODEL,
}


def launch(job: dict[str, Any], peers: str, **env: str) -> dict[str, Any]:
    is_ours = job["contender"].startswith(("embedscore", "release", "GEMM", "workload"))
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "job.json"), Path(folder, "result.json")
        files[0].write_text(json.dumps(job | {"launched": time.time()}))
        command = [sys.executable if is_ours else peers, "-m", "benchmarks.worker", *files]
        done = subprocess.run(
            command, cwd=ROOT, env=os.environ | env, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(f"{job['contender']} failed:\n{done.stderr[-3000:]}")
        return json.loads(files[1].read_text())


def hide(name: str) -> None:
    """From every process that this one starts."""
    if "cpuid_fault" not in Path("/proc/cpuinfo").read_text():
        sys.exit("--hide needs a processor with the cpuid_fault flag.")
    library = cache_folder() / "benchmark-peers" / f"hide-{name}.so"
    library.parent.mkdir(parents=True, exist_ok=True)
    options = "-O1", "-shared", "-fPIC", f"-DLEVEL={_HIDEABLE.index(name) + 1}"
    subprocess.run(["cc", *options, ROOT / "benchmarks/hide.c", "-o", library], check=True)
    os.environ["LD_PRELOAD"] = str(library)
    print(f"Hidden from every contender: {name}, and all that is newer.")


def compare(metric: str, arguments: argparse.Namespace) -> None:
    if arguments.gpu:  # a card takes 200 pairs in one run
        pairs = unrepeated_pairs(arguments.data, arguments.pairs or _PAIRS_ON_GPU)
    elif arguments.data:
        rows = read_rows(arguments.data, arguments.pairs)
        pairs = [(row["candidate"], row["reference"]) for row in rows]
    else:
        pairs = own_pairs(arguments.pairs or 200)
    job = {
        "metric": metric,
        "model": arguments.model or MODELS[metric],
        "layer": arguments.layer,
        "threads": arguments.threads,
        "pairs": pairs,
        "cache": str(cache_folder()),
    }
    if arguments.gpu and not arguments.model and stand_ins.is_offline():
        job["model"] = stand_ins.model_or_stand_in(MODELS[metric])
        job["layer"] = stand_ins.layer_of(MODELS[metric])
    if metric in _USUAL:
        job |= launch(job | {"contender": "workload"}, arguments.peers)
    reference, *others = CONTENDERS[metric]
    if not {"amx_bf16", "avx512_bf16"} & set(report.processor_flags()):
        others = [name for name in others if not name.endswith("bf16")]
    if arguments.gpu:
        reference = f"{reference} fp16 cuda"
        others = [name for name in _OURS_ON_GPU if not examine(Device(name.split()[-1])).problem]
    if arguments.release:
        job["release"] = str(arguments.release.resolve())
        others = [*others, "release fp32", "release int8"]
    names = [reference, *(name for name in others if re.search(arguments.only, name))]
    batches = {  # downloads, exports, compiles and tunes, none of which is timed
        name: launch(job | {"contender": name, "tune": True}, arguments.peers)["batch"]
        for name in names
        if not name.startswith("GEMM")
    }

    results: dict[str, report.Rounds] = {name: [] for name in names}
    for index in range(arguments.rounds):
        first = index * arguments.singles
        singles = [pairs[(first + step) % len(pairs)] for step in range(arguments.singles)]
        for name in names[:: -1 if index % 2 else 1]:
            # Offline, so that no peer's cold start waits for the network.
            its_job = job | {"contender": name, "singles": singles, "batch": batches.get(name)}
            results[name].append(launch(its_job, arguments.peers, HF_HUB_OFFLINE="1"))
            print(f"round {index + 1}, {name}: {results[name][-1]['rate']:.2f}", file=sys.stderr)
    print(
        f"\n{metric}, {job['model']}, layer {job['layer'] or 'last'}; {len(pairs)} pairs of "
        f"{arguments.data.name if arguments.data else 'built-in text'}; {arguments.rounds} rounds\n"
        f"Batches: {', '.join(f'{name} {size}' for name, size in batches.items() if size)}\n"
        f"{''.join(f'{card}; ' for card in examine(Device('cuda')).cards[: arguments.gpu])}"
        f"{report.processor()}; {arguments.threads} threads\n\n{report.table(results, names[0])}",
        flush=True,
    )
    for name in (name for name in names if name.startswith("embedscore")):
        with tempfile.TemporaryDirectory() as empty:
            its_job = job | {"contender": name, "only_load": True}
            seconds = launch(its_job, arguments.peers, NUMBA_CACHE_DIR=empty)["cold_start"]
        print(f"{name}: cold start with no kernel compiled yet, {seconds:.1f} s", flush=True)
    if arguments.chart:
        command = [arguments.peers, "-m", "benchmarks.chart", str(arguments.chart.resolve())]
        points = json.dumps(report.chart_points(results, reference, job["model"]))
        subprocess.run(command, input=points, text=True, cwd=ROOT, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--peers", default=str(ROOT / ".venv-peers/bin/python"), help="the peers' Python")
    add("--metric", choices=list(CONTENDERS), help="(default: bertscore and semscore)")
    add("--model", help="a Hub name (default: the metric's own)")
    add("--layer", type=int)
    add("--data", type=Path, help="JSON Lines with candidate and reference")
    add("--pairs", type=int, help="use this many, evenly spread (default: all, or 200 built in)")
    add("--only", default="", help="a pattern for the contenders to run beside the reference")
    add("--release", type=Path, help="a checkout of another version, to run beside this one")
    add("--chart", type=Path, help="draw speed against error in this .svg or .png file")
    add("--gpu", action="store_true", help="compare on the GPU, with the reference in fp16")
    add("--hide", choices=_HIDEABLE, help="run as on a processor without this, or anything newer")
    add("--singles", type=int, default=40, help="single-pair calls a round")
    add("--rounds", type=int, default=3)
    add("--threads", type=int, default=allowed_cores())
    arguments = parser.parse_args()
    if (arguments.model or arguments.chart) and not arguments.metric:
        parser.error("--model and --chart need --metric")
    if arguments.hide:
        hide(arguments.hide)
    # As installing would. The peers start from compiled files too.
    for checkout in filter(None, [ROOT, arguments.release]):
        compileall.compile_dir(checkout / "embedscore", quiet=1)
    for metric in [arguments.metric] if arguments.metric else _USUAL:
        compare(metric, arguments)


if __name__ == "__main__":
    main()
