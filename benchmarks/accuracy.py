"""How far int8 moves a model's scores from fp32."""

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
    add("--pairs", type=int, help="use this many of each file, evenly spread")
    arguments = parser.parse_args()
    kind, field = (
        (BERTScorer, "f1") if arguments.metric == "bertscore" else (SemScorer, "similarity")
    )
    scorers = {dtype: kind(arguments.model, dtype=dtype) for dtype in ("fp32", "int8")}
    print(scorers["int8"].signature)
    for path in arguments.data:
        rows = read_rows(path, arguments.pairs)
        sides = [[row[side] for row in rows] for side in ("candidate", "reference")]
        scores = {dtype: getattr(scorer.score(*sides), field) for dtype, scorer in scorers.items()}
        gaps = np.abs(scores["int8"] - scores["fp32"])
        print(f"{path.name}, {len(rows)} pairs: int8 error {gaps.mean():.1e} / {gaps.max():.1e}")


if __name__ == "__main__":
    main()
