"""Where a chart of differences puts each mark. Places are percentages of its width."""

from embedscore.analysis.comparison.significance import Comparison
from embedscore.analysis.comparison.verdict import outcome
from embedscore.analysis.reports.page import Bar, Chart

_MARGIN = 4.0


def chart(comparison: Comparison) -> Chart:
    systems = [each for each in comparison.systems if each.name != comparison.baseline]
    ends = (abs(end) for each in systems for end in (each.difference_low, each.difference_high))
    reach = max(*ends, 1e-4)

    def place(difference: float) -> float:
        return round(50 + (50 - _MARGIN) * difference / reach, 2)

    bars = [
        Bar(
            each.name,
            outcome(each),
            f"{each.difference:+.4f} ({each.difference_low:+.4f} to {each.difference_high:+.4f}), "
            f"p = {each.p:.4f}",
            place(each.difference_low),
            place(each.difference),
            place(each.difference_high),
        )
        for each in systems
    ]
    return Chart(comparison.baseline, reach, bars)
