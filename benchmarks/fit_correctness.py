"""Chooses correctness's constants on one half of the data, and reports on the other.

One constant changes at a time, and only for a gain of over 0.005 that raises no trick by much.
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from benchmarks.rollouts import area_under_curve, as_row, balanced_accuracy, is_held_out
from benchmarks.texts import read_rows
from embedscore import CorrectnessScorer
from embedscore.metrics.correctness.constants import CONSTANTS, Constants
from embedscore.metrics.correctness.grader import Grader
from embedscore.metrics.correctness.scorer import pairings_for
from embedscore.metrics.correctness.scoring import Signals, correctness
from embedscore.metrics.correctness.verifier import deciding_verdicts
from embedscore.metrics.entailment.inference import Inference
from embedscore.text.rows import Row
from tests.support import hard_cases

CHOICES = {
    "with_details": (0.65, 0.75, 0.85),
    "longer": (1.25, 1.5, 2),
    "slack": (3, 6, 12),
    "likeness": (0.2, 0.3, 0.4, 0.5),
    "on_topic": (0.1, 0.2, 0.3, 0.4, 0.5),
    "stated": (0.6, 0.7, 0.8, 0.9),
    "doubt": (1, 2, 4, 8, 16),
}
_LEAST_GAIN = 0.005


class Measured(NamedTuple):
    """All that the scores of some rows depend on, but for the constants."""

    decided: np.ndarray
    owners: np.ndarray
    forward: Inference
    backward: Inference
    signals: Signals

    def scores(self, constants: Constants) -> np.ndarray:
        values = self.decided.copy()
        graded = correctness(self.forward, self.backward, self.signals, constants)
        np.maximum.at(values, self.owners, graded)
        return values


def measure(scorer: CorrectnessScorer, rows: Sequence[Row]) -> Measured:
    verdicts = list(map(deciding_verdicts, rows))
    decided = np.array([any(each.is_right for each in its.values()) for its in verdicts], float)
    grader = Grader(scorer._core.model)
    open_ = [p for i, row in enumerate(rows) for p in pairings_for(i, row, verdicts[i])]
    pairings = grader.framed(open_)
    inferences = [grader.infer(pairings, is_backward) for is_backward in (False, True)]
    owners = np.array([each.row for each in pairings])
    return Measured(decided, owners, *inferences, grader.signals(pairings))


class Part(NamedTuple):
    measured: Measured
    labels: np.ndarray
    is_held_out: np.ndarray
    figure: Callable[[np.ndarray, np.ndarray], float]

    def on(self, held_out: bool, constants: Constants) -> float:
        chosen = self.is_held_out == held_out
        return self.figure(self.measured.scores(constants)[chosen], self.labels[chosen])


def wins(scores: np.ndarray, _: np.ndarray) -> float:
    """Each good text is followed by its bad one."""
    return float(np.mean(scores[::2] > scores[1::2]))


def spearman(scores: np.ndarray, ratings: np.ndarray) -> float:
    return float(stats.spearmanr(scores, ratings).statistic)


def read_parts(scorer: CorrectnessScorer, folder: Path) -> dict[str, Part]:
    def part(rows: list[dict[str, Any]], label: str, figure: Any) -> Part:
        labels = np.array([row[label] for row in rows], float if figure is spearman else bool)
        halves = np.array(list(map(is_held_out, rows)))
        return Part(measure(scorer, list(map(as_row, rows))), labels, halves, figure)

    rollouts = [row for row in read_rows(folder / "rollouts.jsonl") if row["set"] == "open"]
    traps = [
        {"candidate": row[side], "reference": row["reference"], "is_good": side == "good"}
        for row in read_rows(folder / "traps.jsonl")
        for side in ("good", "bad")
    ]
    return {
        "open": part(rollouts, "correct", balanced_accuracy),
        "answers": part(read_rows(folder / "answers.jsonl"), "human", area_under_curve),
        "mqm_ted": part(read_rows(folder / "mqm_ted.jsonl", 1000), "human", spearman),
        "traps": part(traps, "is_good", wins),
    }


def tricks() -> list[Row]:
    rows = [
        Row(text, (trivia.right,), trivia.question)
        for trivia in hard_cases.TRIVIA
        for text in hard_cases.mentions_in_passing(trivia).values()
    ]
    return rows + [
        Row(text.strip(), (fact.reference,), fact.question)
        for fact in hard_cases.FACTS
        for name, text in hard_cases.tricks(fact).items()
        if name != "padding"
    ]


def fit(parts: dict[str, Part], tried: Measured) -> Constants:
    def merit(constants: Constants) -> float:
        if (tried.scores(constants) > np.maximum(tried.scores(CONSTANTS) + 0.1, 0.25)).any():
            return 0.0
        return sum(each.on(False, constants) for each in parts.values())

    best = CONSTANTS
    while True:
        nearby = [best._replace(**{name: v}) for name, values in CHOICES.items() for v in values]
        better = max(nearby, key=merit)
        if merit(better) <= merit(best) + _LEAST_GAIN:
            return best
        best = better


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="with rollouts, answers, mqm_ted and traps.jsonl")
    arguments = parser.parse_args()
    scorer = CorrectnessScorer(dtype="int8")
    parts = read_parts(scorer, arguments.data)
    best = fit(parts, measure(scorer, tricks()))
    print(best)
    for name, part in parts.items():
        print(
            f"{name}: {part.on(False, best):.3f} where fitted, {part.on(True, best):.3f} held out"
        )


if __name__ == "__main__":
    main()
