"""A sample's reward with its reasons, in the forms that trainers log."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from embedscore.metrics.base.results import Scores

PASSES = 0.5  # above which an answer counts as right


class Outcome(NamedTuple):
    reward: float | None = None  # None if the sample cannot be scored
    answer: str = ""
    decided_by: str = ""

    def as_binary(self) -> "Outcome":
        return self if self.reward is None else self._replace(reward=float(self.reward > PASSES))

    def for_verl(self) -> dict[str, Any]:
        """It logs each key, and needs the same ones from every sample."""
        return {
            "score": self.reward,
            "acc": float((self.reward or 0) > PASSES),
            "pred": self.answer,
            "decided_by": self.decided_by,
        }


def outcomes_of(rewards: Sequence[float | None], scores: Scores) -> list[Outcome]:
    blanks = [""] * len(rewards)
    reasons = (getattr(scores, name, blanks) for name in ("answer", "decided_by"))
    return list(map(Outcome, rewards, *reasons))


def log_for_trl(
    name: str, outcomes: Sequence[Outcome], deciders: Sequence[str], passed: Mapping[str, Any]
) -> None:
    """Every process must log the same names, or TRL's gathering hangs."""
    log_extra: Callable[..., object] | None = passed.get("log_extra")
    log_metric: Callable[..., object] | None = passed.get("log_metric")
    if callable(log_extra):
        log_extra(f"{name}/answer", [each.answer for each in outcomes])
        log_extra(f"{name}/decided_by", [each.decided_by for each in outcomes])
    if callable(log_metric) and outcomes:
        counts = Counter(each.decided_by for each in outcomes)
        for decider in deciders:
            log_metric(f"{name}/decided_by/{decider}", counts[decider] / len(outcomes))
