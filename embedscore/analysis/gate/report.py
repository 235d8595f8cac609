"""What `check` found."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from embedscore.analysis.reports import page
from embedscore.errors import printable
from embedscore.files.writing import formatting


@dataclass(frozen=True, slots=True, kw_only=True)
class Offender:
    """A row that counts against a rule.

    Attributes:
        line: In the file that was scored.
        score: None if it failed to get one.
        before: Its earlier score, if the rule looks at that.
        id, candidate: Where they were saved.
    """

    line: int
    id: str | None
    score: float | None
    before: float | None
    candidate: str


@dataclass(frozen=True, slots=True, kw_only=True)
class RuleResult:
    """One rule, on one field of one metric.

    Attributes:
        value: The mean, the share or the drop. None if a row has no score.
        rows: If it failed, the offending rows, with the worst first.
    """

    rule: str
    metric: str
    field: str
    passed: bool
    value: float | None
    finding: str
    rows: list[Offender]


@dataclass(frozen=True, slots=True, repr=False)
class CheckReport:
    """What `check` returns. It is true if every rule holds, and prints as the command's table."""

    rules: Sequence[RuleResult]

    @property
    def passed(self) -> bool:
        return all(each.passed for each in self.rules)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.table()

    def __repr__(self) -> str:
        return f"<CheckReport: {self._summary()}>"

    def json(self) -> str:
        return formatting.as_json({"passed": self.passed, "rules": list(map(asdict, self.rules))})

    def table(self, rows: int = 20) -> str:
        """With so many offending rows for each rule."""
        text = ""
        for each in self.rules:
            text += f"{_heading(each)}\n"
            text += _listed(each.rows[:rows]) if each.rows[:rows] else ""
            text += f"      and {len(each.rows) - rows:,} more\n" * (len(each.rows) > rows)
        return f"{text}{self._summary()}.\n"

    def html(self, rows: int = 20) -> str:
        """The same, as a page."""
        findings = [
            ["ok" if each.passed else "FAIL", _name(each), each.finding] for each in self.rules
        ]
        panels = [page.Panel("Rules", [["result", "score", "finding"], *findings])]
        for each in (each for each in self.rules if each.rows):
            count = f"The worst {min(rows, len(each.rows)):,} of {len(each.rows):,} rows"
            heading = f"{count} for {each.rule.replace('_', ' ')} of {_name(each)}"
            panels.append(page.Panel(heading, _cells(each.rows[:rows])))
        verdict = f"{self._summary()}."
        return page.page("The gate", {}, "", has_legend=False, verdict=verdict, panels=panels)

    def _summary(self) -> str:
        failed = sum(not each.passed for each in self.rules)
        rules = f"{len(self.rules)} rule{'s' * (len(self.rules) > 1)}"
        return f"Failed {failed} of {rules}" if failed else f"Passed {rules}"


def _name(rule: RuleResult) -> str:
    return " ".join(dict.fromkeys([rule.metric, rule.field]))


def _heading(rule: RuleResult) -> str:
    return f"{'ok  ' if rule.passed else 'FAIL'}  {_name(rule)}: {rule.finding}."


def _cells(rows: Sequence[Offender]) -> list[Sequence[str]]:
    """A header, and the columns that have anything in them."""
    columns = {
        "line": [str(row.line) for row in rows],
        "id": [printable(row.id or "", 60) for row in rows],
        "before": ["" if row.before is None else f"{row.before:.4f}" for row in rows],
        "score": ["none" if row.score is None else f"{row.score:.4f}" for row in rows],
        "candidate": [printable(row.candidate, 60) for row in rows],
    }
    shown = {name: cells for name, cells in columns.items() if any(cells)}
    return [list(shown), *zip(*shown.values(), strict=True)]


def _listed(rows: Sequence[Offender]) -> str:
    cells = _cells(rows)
    left = [place for place, name in enumerate(cells[0]) if name in ("id", "candidate")]
    return "".join(f"      {line}\n" for line in formatting.table(cells, left).splitlines())
