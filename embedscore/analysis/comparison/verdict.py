"""What comparisons come to, in a sentence."""

from collections.abc import Mapping, Sequence

from embedscore.analysis.comparison.significance import ALPHA, Comparison, SystemResult

BETTER = "better"
WORSE = "worse"
UNCLEAR = "not significant"


def outcome(system: SystemResult) -> str:
    if system.p >= ALPHA:
        return UNCLEAR
    return WORSE if system.is_regression else BETTER


def verdict(comparisons: Mapping[str, Comparison]) -> str:
    """`comparisons` are of the same systems, under each metric's title."""
    baseline = next(iter(comparisons.values())).baseline
    results: dict[str, list[SystemResult]] = {}
    for comparison in comparisons.values():
        for system in comparison.systems:
            if system.name != baseline:
                results.setdefault(system.name, []).append(system)
    alike: dict[tuple[str, ...], list[str]] = {}
    for name, its_results in results.items():
        alike.setdefault(tuple(map(outcome, its_results)), []).append(name)
    clauses = [
        _clause(names, dict(zip(comparisons, outcomes, strict=True)), baseline)
        for outcomes, names in alike.items()
    ]
    if len(results) > 1 or len(comparisons) > 1:
        return f"{'; '.join(clauses)}."
    [[only]] = results.values()
    return (
        f"{clauses[0]}: {only.difference:+.4f} (95% interval {only.difference_low:+.4f} to "
        f"{only.difference_high:+.4f}, p = {only.p:.4f})."
    )


def _clause(names: Sequence[str], outcomes: Mapping[str, str], baseline: str) -> str:
    findings = {
        BETTER: ("better", "than"),
        WORSE: ("worse", "than"),
        UNCLEAR: ("not significantly different", "from"),
    }
    phrases: list[str] = []
    for kind, (finding, link) in findings.items():
        titles = [title for title, found in outcomes.items() if found == kind]
        if titles:
            against = "" if phrases else f" {link} {baseline}"
            by = _listed(titles, "or" if kind == UNCLEAR else "and")
            phrases.append(f"{finding}{against} by {by}")
    return f"{_listed(names, 'and')} {'is' if len(names) == 1 else 'are'} {', and '.join(phrases)}"


def _listed(words: Sequence[str], conjunction: str) -> str:
    *first, last = words
    return f"{', '.join(first)} {conjunction} {last}" if first else last
