"""Precision and recall by threshold, and the choice of one. A text passes at or above it."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from embedscore.analysis.samples import LEVEL, Floats
from embedscore.text.packed import Indices

Labels = NDArray[np.bool_]
FOLDS = 5
_DIGITS = 9  # scores that differ only later get no threshold between them


@dataclass(frozen=True, slots=True, kw_only=True)
class Cut:
    """What a threshold gives. Precision and recall are those of the rows labelled yes."""

    threshold: float
    precision: float
    recall: float
    accuracy: float
    balanced_accuracy: float


class Goal(NamedTuple):
    min_precision: float | None = None
    min_recall: float | None = None

    def merit(self, outcome: "Curve | Cut") -> Any:
        """The recall at a least precision, or the reverse; or else the balanced accuracy."""
        if (self.min_precision is None) == (self.min_recall is None):
            return outcome.balanced_accuracy
        return outcome.precision + 1e-9 * outcome.recall if self.min_recall else outcome.recall


class Curve(NamedTuple):
    """For each distinct score, from the highest, what passing all that reach it gives."""

    scores: Floats
    precision: Floats
    recall: Floats
    balanced_accuracy: Floats

    def threshold(self, place: int) -> float:
        """A short number, midway to the next score."""
        high = float(self.scores[place])
        if place + 1 == len(self.scores):
            return math.floor(high * 100 - 1e-6) / 100 if high else 0.0
        low = float(self.scores[place + 1])
        rounded = (round((low + high) / 2, digits) for digits in range(2, 17))
        return next((each for each in rounded if low < each < high), high)


def curve_of(scores: Floats, labels: Labels) -> Curve:
    distinct, places = np.unique(-scores.round(_DIGITS), return_inverse=True)
    right, wrong = (np.bincount(places, side).cumsum() for side in (labels, ~labels))
    recall = right / max(right[-1], 1)
    return Curve(
        -distinct, right / (right + wrong), recall, (recall + 1 - wrong / max(wrong[-1], 1)) / 2
    )


def choose(curve: Curve, goal: Goal) -> float | None:
    """None if no threshold meets the goal."""
    meets = (curve.precision >= (goal.min_precision or 0)) & (
        curve.recall >= (goal.min_recall or 0)
    )
    if not meets.any():
        return None
    return curve.threshold(int(np.argmax(np.where(meets, goal.merit(curve), -1))))


def cut_of(threshold: float, passes: Labels, labels: Labels) -> Cut:
    recall = float(passes[labels].mean())
    return Cut(
        threshold=threshold,
        precision=float(labels[passes].mean()) if passes.any() else 0.0,
        recall=recall,
        accuracy=float((passes == labels).mean()),
        balanced_accuracy=(recall + float((~passes[~labels]).mean())) / 2,
    )


def held_out_passes(
    scores: Floats, labels: Labels, groups: Indices, goal: Goal, seed: int
) -> Labels:
    """Each row is judged by a threshold that was chosen without its group."""
    count = int(groups.max()) + 1
    shares = np.bincount(groups, labels) / np.bincount(groups)
    order = np.lexsort((np.random.default_rng(seed).random(count), shares))  # so folds are alike
    folds = (np.argsort(order) % FOLDS)[groups]
    passes = np.zeros(len(scores), bool)
    for fold in np.unique(folds):
        is_held = folds == fold
        threshold = choose(curve_of(scores[~is_held], labels[~is_held]), goal)
        passes[is_held] = threshold is not None and scores[is_held] >= threshold
    return passes


def area(
    scores: Floats, labels: Labels, groups: Indices, seed: int, resamples: int
) -> tuple[float, float, float]:
    """The AUC, and the ends of its bootstrap interval. Ties count half."""
    _, places = np.unique(scores, return_inverse=True)

    def weighted(weights: Floats) -> float:
        right, wrong = (np.bincount(places, weights * side) for side in (labels, ~labels))
        pairs = right.sum() * wrong.sum()
        return float(right @ (wrong.cumsum() - wrong / 2) / pairs) if pairs else math.nan

    chance = np.random.default_rng(seed)
    count = int(groups.max()) + 1
    draws = (
        np.bincount(chance.integers(count, size=count), minlength=count) for _ in range(resamples)
    )
    areas = [weighted(each[groups].astype(float)) for each in draws]
    low, high = np.nanquantile(areas, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return weighted(np.ones(len(scores))), float(low), float(high)
