"""What a GPU would be given, and would give back. The CPU stands in, so no time is measured."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.texts import unrepeated_pairs
from benchmarks.tiny import write_tiny_model
from embedscore import BERTScorer, SemScorer
from embedscore.backends.gpu import runner
from tests.support.half import TARGETS, on_cpu, watching_runs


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
