"""What comparisons come to, in a few sentences."""

from collections.abc import Iterator, Mapping, Sequence

from embedscore.analysis.comparison.permutation import ALPHA
from embedscore.analysis.comparison.significance import Comparison, SystemResult

BETTER = "better"
WORSE = "worse"
UNCLEAR = "not significant"
TOO_FEW = "too few rows differ"
BORDERLINE = "borderline"  # the test finds nothing, but the interval leaves out 0
_MOST_NAMES = 8


def outcome(system: SystemResult) -> str:
    if system.p < ALPHA:
        return WORSE if system.is_regression else BETTER
    differing = system.differing
    if differing and 2 * 0.5**differing >= ALPHA:  # the least p that so few rows can give
        return TOO_FEW
    excludes_zero = system.difference_low > 0 or system.difference_high < 0
    return BORDERLINE if differing and excludes_zero else UNCLEAR


def is_ranked(comparison: Comparison) -> bool:
    """Whether all pairs of three or more systems were tested."""
    return len(comparison.pairs) > 1


def verdict(comparisons: Mapping[str, Comparison]) -> str:
    """`comparisons` are of the same systems, under each metric's title."""
    first = next(iter(comparisons.values()))
    if is_ranked(first):
        is_alone = len(comparisons) == 1
        rankings = (_ranking(*each, with_tiers=is_alone) for each in comparisons.items())
        return " ".join(sentence for each in rankings for sentence in each)
    results: dict[str, list[SystemResult]] = {}
    for comparison in comparisons.values():
        for system in comparison.systems:
            if system.name != first.baseline:
                results.setdefault(system.name, []).append(system)
    if len(results) == len(comparisons) == 1:
        [[only]] = results.values()
        return _of_two(only, first.baseline, next(iter(comparisons)))
    alike: dict[tuple[str, ...], list[str]] = {}
    for name, its_results in results.items():
        alike.setdefault(tuple(map(outcome, its_results)), []).append(name)
    return " ".join(
        f"{_clause(names, dict(zip(comparisons, outcomes, strict=True)), first.baseline)}."
        for outcomes, names in alike.items()
    )


def _ranking(title: str, comparison: Comparison, with_tiers: bool) -> Iterator[str]:
    tiers: dict[int | None, list[str]] = {}
    for system in comparison.systems:
        tiers.setdefault(system.tier, []).append(system.name)
    top, *lower = tiers.values()
    close = [pair for pair in comparison.pairs if pair.p >= ALPHA]
    rivals = [pair.second for pair in close if pair.first == top[0]]
    if len(top) == 1:
        yield f"{top[0]} is best by {title}."
    elif sum(pair.first in top for pair in close) == len(top) * (len(top) - 1) // 2:
        yield f"The best by {title} are {listed(top)}, which cannot be told apart."
    else:
        yield f"{top[0]} leads by {title}, but cannot be told apart from {listed(rivals, 'or')}."
        others = [name for name in top[1:] if name not in rivals]
        if others and with_tiers:
            yield f"Tier 1 also has {listed(others)}, which no clear gap parts from those."
    if with_tiers and lower:
        *middle, last = lower
        for number, names in enumerate(middle[:_MOST_NAMES], 2):
            yield f"Tier {number} has {listed(names)}."
        yield f"{_with_verb(last)} last."


def _of_two(system: SystemResult, baseline: str, title: str) -> str:
    found = outcome(system)
    if found in (TOO_FEW, BORDERLINE):
        side = "lower" if system.difference < 0 else "higher"
        differing = system.wins + system.losses
        few = f"rows differ ({differing} of {differing + system.ties:,})"
        few = few if differing == system.differing else f"questions differ ({system.differing})"
        doubt = (
            f"too few {few} for the test to tell"
            if found == TOO_FEW
            else f"the evidence is borderline (p = {system.p:.4f})"
        )
        size = abs(system.difference)
        return f"{system.name} scores {size:.4f} {side} than {baseline} by {title}, but {doubt}."
    has_zero = system.difference_low <= 0 <= system.difference_high
    interval = f"95% interval {system.difference_low:+.4f} to {system.difference_high:+.4f}, "
    return (
        f"{_clause([system.name], {title: found}, baseline)}: {system.difference:+.4f} "
        f"({interval * (has_zero == (found == UNCLEAR))}p = {system.p:.4f})."
    )


def _clause(names: Sequence[str], outcomes: Mapping[str, str], baseline: str) -> str:
    findings = {
        BETTER: ("better", "than"),
        WORSE: ("worse", "than"),
        UNCLEAR: ("not significantly different", "from"),
        BORDERLINE: ("on the borderline of a difference", "from"),
        TOO_FEW: ("different in too few rows for the test to tell", "against"),
    }
    phrases: list[str] = []
    for kind, (finding, link) in findings.items():
        titles = [title for title, found in outcomes.items() if found == kind]
        if titles:
            against = "" if phrases else f" {link} {baseline}"
            by = listed(titles, "or" if kind == UNCLEAR else "and")
            phrases.append(f"{finding}{against} by {by}")
    return f"{_with_verb(names)} {', and '.join(phrases)}"


def _with_verb(names: Sequence[str]) -> str:
    return f"{listed(names)} {'is' if len(names) == 1 else 'are'}"


def listed(words: Sequence[str], conjunction: str = "and") -> str:
    if len(words) > _MOST_NAMES:
        words = [*words[: _MOST_NAMES - 1], f"{len(words) - _MOST_NAMES + 1} more"]
    *first, last = words
    return f"{', '.join(first)} {conjunction} {last}" if first else last
