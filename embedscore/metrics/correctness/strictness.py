"""What a trainer may ask of the checkers."""

from fractions import Fraction
from typing import NamedTuple

from embedscore.errors import EmbedScoreError, describe, one_of, true_or_false
from embedscore.metrics.base.signatures import setting_in

AUTO = "auto"
CHECKERS = (
    *(AUTO, "exact", "number", "quantity", "expression", "option", "yes or no", "date"),
    *("time", "version", "text", "model"),
)
DECIDERS = (*CHECKERS[1:], "no answer", "several answers", "repetition", "other language")


class Strictness(NamedTuple):
    checker: str = AUTO
    tolerance: Fraction = Fraction(0)
    require_marked: bool = False

    @property
    def in_a_signature(self) -> dict[str, object]:
        return {
            **({"checker": self.checker} if self.checker != AUTO else {}),
            **({"tolerance": f"{float(self.tolerance):g}"} if self.tolerance else {}),
            **({"marked": "required"} if self.require_marked else {}),
        }


USUAL = Strictness()


def strictness_of(checker: str, tolerance: float | None, require_marked: bool) -> Strictness:
    one_of("checker", checker, CHECKERS)
    is_a_number = isinstance(tolerance, int | float) and not isinstance(tolerance, bool)
    if tolerance is not None and not (is_a_number and 0 <= tolerance < 1):
        raise EmbedScoreError(
            f"tolerance must be a share from 0 to below 1, such as 0.01, not {describe(tolerance)}."
        )
    true_or_false("require_marked", require_marked)
    return Strictness(checker, Fraction(str(tolerance or 0)), require_marked)


def strictness_in(signature: str) -> Strictness:
    checker, tolerance, marked = (
        setting_in(signature, e) for e in ("checker", "tolerance", "marked")
    )
    return Strictness(checker.replace("_", " ") or AUTO, Fraction(tolerance or 0), bool(marked))
