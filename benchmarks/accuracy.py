"""How far int16 or int8 moves a model's scores from fp32."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.texts import read_rows
from embedscore import BERTScorer, SemScorer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, nargs="+", help="JSON Lines with candidate and reference")
    add("--metric", choices=["bertscore", "semscore"], default="bertscore")
    add("--model")
    add("--dtype", choices=["int16", "int8"], default="int8")
    add("--pairs", type=int, help="use this many of each file, evenly spread")
    arguments = parser.parse_args()
    kind, field = (
        (BERTScorer, "f1") if arguments.metric == "bertscore" else (SemScorer, "similarity")
    )
    scorers = [kind(arguments.model, dtype=dtype) for dtype in (arguments.dtype, "fp32")]
    print(scorers[0].signature)
    for path in arguments.data:
        rows = read_rows(path, arguments.pairs)
        sides = [[row[side] for row in rows] for side in ("candidate", "reference")]
        narrow, exact = (getattr(scorer.score(*sides), field) for scorer in scorers)
        gaps = np.abs(narrow - exact)
        print(f"{path.name}, {len(rows)} pairs: error {gaps.mean():.1e} / {gaps.max():.1e}")


if __name__ == "__main__":
    main()
