"""The drop-in's `all_layers`, against its last layer alone. Each runs in a new process."""

import argparse
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.texts import read_rows
from embedscore.compat import bert_score
from tests.support.texts import own_pairs


def seconds(arguments: argparse.Namespace, all_layers: bool) -> float:
    rows = read_rows(arguments.data, arguments.pairs) if arguments.data else []
    pairs = [(row["candidate"], row["reference"]) for row in rows] or own_pairs(arguments.pairs)
    scorer = bert_score.BERTScorer(
        arguments.model, arguments.last, all_layers=all_layers, dtype=arguments.dtype, cache_mb=0
    )
    scorer.score(["Warm."], ["Ready."])
    start = time.perf_counter()
    scorer.score(*zip(*pairs, strict=True))
    return time.perf_counter() - start


def alone(arguments: argparse.Namespace, all_layers: bool) -> float:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(seconds, arguments, all_layers).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--model", default="roberta-large")
    add("--last", type=int, default=24, help="the model's last layer")
    add("--dtype", default="fp32")
    add("--data", type=Path, help="JSON Lines with candidate and reference")
    add("--pairs", type=int, default=100)
    add("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    ratios = [alone(arguments, True) / alone(arguments, False) for _ in range(arguments.rounds)]
    print(f"{statistics.median(ratios):.2f} ({min(ratios):.2f}–{max(ratios):.2f}) times the last")


if __name__ == "__main__":
    main()
