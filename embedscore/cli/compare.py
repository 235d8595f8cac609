"""`embedscore compare`."""

import sys
from argparse import Namespace
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from embedscore.analysis import page
from embedscore.analysis.comparison import ALPHA, Comparison, check_systems, compare
from embedscore.analysis.explanation import explain
from embedscore.analysis.marks import printable
from embedscore.cli import common, tables
from embedscore.errors import EmbedScoreError, needs_extra
from embedscore.files.cells import ID, SYSTEM
from embedscore.files.systems import System, line_up
from embedscore.metrics.bertscore import BERTScorer
from embedscore.metrics.scorers import SCORE_NAMES, Scorer, main_scores


def run(arguments: Namespace) -> int:
    with needs_extra("analysis", "compare"):
        import scipy  # noqa: F401
    form, files = common.output_format(arguments), [*arguments.files, *(arguments.candidates or ())]
    if not files or (arguments.candidates and not arguments.references):
        raise EmbedScoreError(
            "Give tables of pairs, or text files of candidates and -r REFERENCES."
        )
    common.check_files(arguments)
    read = common.aligned_records if arguments.references else common.table_records
    # One file may be named twice, as a check that nothing is found.
    keys = [file if files.index(file) == i else f"{file} ({i + 1})" for i, file in enumerate(files)]
    records = {key: list(read(file, arguments)) for key, file in zip(keys, files, strict=True)}
    systems = line_up(records, SYSTEM.named(arguments.system_field), ID.named(arguments.id_field))
    options = {name: getattr(arguments, name) for name in ("seed", "resamples", "worst")}
    baseline = check_systems(list(systems), _named(arguments.baseline, systems), **options)

    scorer = common.open_scorer(arguments, (t for r in records[keys[0]] for t in r.references))
    rows = [(system.file, record) for system in systems.values() for record in system.rows.values()]
    scores = common.score_all(scorer, rows, arguments.references)
    by_system = dict(zip(systems, main_scores(scores).reshape(len(systems), -1), strict=True))
    report = _Report(compare(by_system, baseline, **options), systems, by_system, scorer, arguments)
    if arguments.html:
        with common.open_output(arguments.html) as stream:
            stream.write(report.html())
    with common.open_output(arguments.output) as stream:
        stream.write(getattr(report, form)())
    worse = [system.name for system in report.result.systems if system.is_regression]
    if arguments.fail_on_regression and worse:
        print(f"Worse than {baseline}: {printable(', '.join(worse))}.", file=sys.stderr)
        return 1
    return 0


def _named(name: str | None, systems: dict[str, System]) -> str | None:
    """A system also answers to its file, and to its system column."""
    found = [
        key
        for key, system in systems.items()
        if name in (system.file, next(iter(system.rows.values())).others.get("system"))
    ]
    return found[0] if name is not None and name not in systems and len(found) == 1 else name


@dataclass
class _Report:
    result: Comparison
    systems: dict[str, System]
    scores: dict[str, np.ndarray[Any, Any]]
    scorer: Scorer
    arguments: Namespace

    def json(self) -> str:
        systems = [
            asdict(system) | {"worst": [self._row(system.name, row) for row in system.worst]}
            for system in self.result.systems
        ]
        count, baseline = len(self.scores[self.result.baseline]), self.result.baseline
        head = {"signature": self.scorer.signature, "count": count, "baseline": baseline}
        return tables.as_json(head | {"seed": self.arguments.seed, "systems": systems})

    def table(self) -> str:
        text = f"{tables.table(self._ranking(), (0, 5))}\n{self._method()}\n"
        for system in (system for system in self.result.systems if system.worst):
            rows = [["id", "score", "baseline", "candidate"]]
            for row in (self._row(system.name, index) for index in system.worst):
                scores = f"{row['score']:.4f}", f"{row['baseline']:.4f}"
                rows.append([row["id"], *scores, printable(row["candidate"], 60) or "(blank)"])
            text += (
                f"\nRows that got worst in {printable(system.name)}:\n{tables.table(rows, (0, 3))}"
            )
        return f"{text}\n{self.scorer.signature}\n"

    def html(self) -> str:
        parts = [page.table(self._ranking()), page.note(self._method())]
        parts += [page.legend()] * isinstance(self.scorer, BERTScorer)
        for system in (system for system in self.result.systems if system.worst):
            parts.append(page.heading(f"Rows that got worst in {system.name}"))
            for index in system.worst:
                parts += [self._card(name, index) for name in (system.name, self.result.baseline)]
        return page.page(f"Systems against {self.result.baseline}", parts, self.scorer.signature)

    def _card(self, name: str, index: int) -> str:
        row = self._row(name, index)
        title, sides = f"{name}, id {row['id']}", (row["candidate"], row["references"])
        if isinstance(self.scorer, BERTScorer):
            return page.card(title, explain(self.scorer, *sides))
        return page.plain_card(title, f"similarity {row['score']:.4f}", *sides)

    def _row(self, name: str, index: int) -> dict[str, Any]:
        key, record = list(self.systems[name].rows.items())[index]
        score, base = (float(self.scores[each][index]) for each in (name, self.result.baseline))
        texts = {"candidate": record.candidate, "references": record.references}
        return {"id": key, "line": record.line, "score": score, "baseline": base, **texts}

    def _ranking(self) -> list[list[str]]:
        rows = [
            [
                "system",
                SCORE_NAMES[self.arguments.metric][-1],
                "95% interval",
                "difference",
                "p",
                "",
            ]
        ]
        for each in self.result.systems:
            verdict = (
                "not significant"
                if each.p >= ALPHA
                else "worse"
                if each.is_regression
                else "better"
            )
            test = [f"{each.difference:+.4f}", f"{each.p:.4f}", verdict]
            test = ["", "", "baseline"] if each.name == self.result.baseline else test
            rows.append(
                [each.name, f"{each.mean:.4f}", f"{each.low:.4f} to {each.high:.4f}", *test]
            )
        return rows

    def _method(self) -> str:
        return (
            f"{len(self.scores[self.result.baseline]):,} rows a system. p is from a paired "
            "permutation test, with Holm's correction."
        )
