"""What faithfulness says of each sentence."""

from collections.abc import Sequence
from dataclasses import dataclass

from embedscore.errors import printable

SUPPORTED = 0.5  # the least support of a claim that is shown as supported


@dataclass(frozen=True, slots=True, kw_only=True)
class Claim:
    """One sentence of a candidate.

    Attributes:
        text, start, end: Its characters in the candidate as given.
        support: How well the sources support it, from 0 to 1.
        evidence: The passage that supports it best. An ellipsis joins sentences that lie apart.
    """

    text: str
    start: int
    end: int
    support: float
    evidence: str


def weakest_claim(claims: Sequence[Claim]) -> str:
    weakest = min(claims, key=lambda claim: claim.support)
    return f"weakest claim, {weakest.support:.2f}: {printable(weakest.text, 80)}"
