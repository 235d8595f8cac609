"""What faithfulness says of each claim."""

from collections.abc import Sequence
from dataclasses import dataclass

from embedscore.errors import printable
from embedscore.support.migrations import migrated

THRESHOLD = 0.5  # by default, a claim is supported above this
SUPPORTED, CONTRADICTED = "supported", "contradicted"


@migrated
@dataclass(frozen=True, slots=True, kw_only=True)
class Claim:
    """One sentence of a candidate that asserts something.

    Attributes:
        text, start, end: Its characters in the candidate as given.
        support: How well the sources support it, from 0 to 1.
        evidence: The sentences that it was held to. An ellipsis joins those that lie apart.
        verdict: "contradicted" if the sources say otherwise. Or else "supported" above the
            threshold, and "unsupported" at or under it.
        passage: The index of the source that has the best of the evidence, if any.
    """

    text: str
    start: int
    end: int
    support: float
    evidence: str
    verdict: str
    passage: int | None


def verdict_for(support: float, is_contradicted: bool, threshold: float = THRESHOLD) -> str:
    if is_contradicted:
        return CONTRADICTED
    return SUPPORTED if support > threshold else "unsupported"


def weakest_claim(claims: Sequence[Claim]) -> str:
    weakest = min(claims, key=lambda claim: claim.support)
    return f"weakest claim, {weakest.support:.2f}: {printable(weakest.text, 80)}"
