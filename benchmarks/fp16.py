"""The error of both fp16 graphs, on the CPU with every fp16 tensor rounded to fp16."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.texts import read_rows
from embedscore import BERTScorer, SemScorer
from tests.support.half import TARGETS, on_cpu
from tests.support.helpers import values
from tests.support.texts import own_pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="JSON Lines with candidate and reference")
    parser.add_argument("--pairs", type=int)
    arguments = parser.parse_args()
    pairs = own_pairs(arguments.pairs or 200)
    if arguments.data:
        pairs = [
            (r["candidate"], r["reference"]) for r in read_rows(arguments.data, arguments.pairs)
        ]
    sides = list(zip(*pairs, strict=True))
    for kind in (BERTScorer, SemScorer):
        exact = values(kind(device="cpu").score(*sides))[-1]
        kind(device="cpu", dtype="fp16")  # exports
        for target in TARGETS:
            with on_cpu(target, rounded=True):
                gaps = np.abs(values(kind(device="cpu", dtype="fp16").score(*sides))[-1] - exact)
            print(f"{kind.__name__}, {target}: {gaps.mean():.1e} / {gaps.max():.1e}", flush=True)


if __name__ == "__main__":
    main()
