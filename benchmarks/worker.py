"""Measures one contender, alone in its process. Reads a job from a file, and writes a result."""

import json
import resource
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks import contenders, runtimes

LOADERS = contenders.LOADERS | runtimes.LOADERS
FIRST_PAIR = ["The ferry left an hour late."], ["The boat was delayed by an hour."]


def measure(job: dict[str, Any]) -> dict[str, Any]:
    score = LOADERS[job["contender"]](job)
    score(*FIRST_PAIR)
    cold_start = time.time() - job["launched"]
    if job.get("only_load"):
        return {"cold_start": cold_start}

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


def peak_memory() -> int:
    """In bytes. On Linux ru_maxrss would include the parent's memory at the fork."""
    if sys.platform == "linux":
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main(job_file: Path, result_file: Path) -> None:
    job = json.loads(job_file.read_text())
    if job["contender"] in LOADERS:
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
