"""What a GPU would be given, and would give back. The CPU stands in, so no time is measured."""

import argparse
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.texts import unrepeated_pairs
from benchmarks.tiny import write_tiny_model
from embedscore import BERTScorer, SemScorer
from embedscore.backends.gpu import runner
from embedscore.backends.gpu.session import GpuSession
from tests.support.half import TARGETS, on_cpu


@dataclass
class Seen:
    batches: int = 0
    rows: int = 0  # that go through the encoder's products
    tokens: int = 0  # that are real
    to_device: int = 0  # bytes
    to_host: int = 0
    threads: set[threading.Thread] = field(default_factory=set)


@contextmanager
def watching_runs() -> Iterator[Seen]:
    seen = Seen()
    run = GpuSession._run

    def on_host(tensors: dict[str, Any]) -> int:
        return sum(each.nbytes for each in tensors.values() if isinstance(each, np.ndarray))

    def watched(self: GpuSession, inputs: Any, outputs: Any, options: Any) -> None:
        seen.threads.add(threading.current_thread())
        seen.to_device += on_host(inputs)
        seen.to_host += on_host(outputs)
        if "input_ids" in inputs:
            is_packed = "offsets" in inputs or "rows" in inputs
            seen.batches += 1
            seen.rows += inputs["places" if is_packed else "input_ids"].size
            seen.tokens += int(inputs["lengths"].sum())
        run(self, inputs, outputs, options)

    with patch.object(GpuSession, "_run", watched):
        yield seen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="JSON Lines with candidate and reference")
    parser.add_argument("--pairs", type=int, default=10_000, help="the data is repeated, numbered")
    arguments = parser.parse_args()
    sides = list(zip(*unrepeated_pairs(arguments.data, arguments.pairs), strict=True))
    print("| | Tokens a run | Of its budget | Of its rows | Bytes a pair: in, out |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        bundle = write_tiny_model(Path(folder), "--dtype=fp16", "--layer=1")
        for kind, settings in ((BERTScorer, {"layer": 1}), (SemScorer, {})):
            for target in TARGETS:
                with on_cpu(target), watching_runs() as seen:
                    kind(bundle, device="cpu", **settings).score(*sides)
                tokens = seen.tokens / seen.batches
                print(
                    f"| {kind.__name__}, {target} | {tokens:,.0f} "
                    f"| {tokens / runner.TOKEN_BUDGET:.0%} | {seen.tokens / seen.rows:.0%} "
                    f"| {seen.to_device / arguments.pairs:,.0f}, "
                    f"{seen.to_host / arguments.pairs:.0f} |"
                )


if __name__ == "__main__":
    main()
