"""Measures one contender, alone in its process. Reads a job from a file, and writes a result."""

import json
import resource
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks import contenders, runtimes

LOADERS = contenders.LOADERS | runtimes.LOADERS
_BATCHES = (4, 8, 16, 32, 64)  # texts
_BATCHES_ON_GPU = (64, 128, 256, 512, 1024)
_PAIRS_TO_TUNE = 48
FIRST_PAIR = ["The ferry left an hour late."], ["The boat was delayed by an hour."]


def measure(job: dict[str, Any]) -> dict[str, Any]:
    job["batch"] = job.get("batch") or _BATCHES[0]
    score = LOADERS[job["contender"].split()[0]](job)
    score(*FIRST_PAIR)
    cold_start = time.time() - job["launched"]
    if job.get("only_load"):
        return {"cold_start": cold_start}

    if job.get("tune"):
        return {"batch": best_batch(job, score)}

    start = time.perf_counter()
    scores = score(*zip(*job["pairs"], strict=True))
    rate = len(scores) / (time.perf_counter() - start)

    latencies = []
    for candidate, reference in job["singles"]:
        start = time.perf_counter()
        score([candidate], [reference])
        latencies.append(time.perf_counter() - start)
    return {
        "cold_start": cold_start,
        "rate": rate,
        "scores": [float(value) for value in scores],
        "latencies": latencies,
        "memory": peak_memory(),
    }


def best_batch(job: dict[str, Any], score: contenders.Score) -> int | None:
    """A peer reads job["batch"] at each call. Sizes are tried in order, while they gain."""
    if job["contender"].startswith(("embedscore", "release")):
        return None
    is_on_gpu = "cuda" in job["contender"]
    sides = list(zip(*job["pairs"][: 4096 if is_on_gpu else _PAIRS_TO_TUNE], strict=True))
    seconds: dict[int, float] = {}
    for job["batch"] in _BATCHES_ON_GPU if is_on_gpu else _BATCHES:
        start = time.perf_counter()
        score(*sides)
        seconds[job["batch"]] = time.perf_counter() - start
        if seconds[job["batch"]] > 1.05 * min(seconds.values()):
            break
    return min(seconds, key=seconds.__getitem__)


def peak_memory() -> int:
    """In bytes. On Linux ru_maxrss would include the parent's memory at the fork."""
    if sys.platform == "linux":
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main(job_file: Path, result_file: Path) -> None:
    job = json.loads(job_file.read_text())
    if job["contender"].split()[0] in LOADERS:
        result = measure(job)
    else:
        from benchmarks import gemm

        if job["contender"] == "workload":
            result = gemm.workload(job)
        else:
            operations = gemm.operations_a_second(job["threads"], job["contender"].split()[-1])
            result = {"rate": operations / job["operations"] * len(job["pairs"])}
    result_file.write_text(json.dumps(result))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
