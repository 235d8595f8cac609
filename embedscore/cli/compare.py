"""`embedscore compare`."""

import warnings
from argparse import Namespace
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from embedscore.analysis import page
from embedscore.analysis.comparison import ALPHA, Comparison, SystemResult, check_systems, compare
from embedscore.analysis.explanation import explain
from embedscore.analysis.samples import Floats
from embedscore.cli import paths, scorers, tables
from embedscore.cli.terminal import TERMINAL
from embedscore.errors import EmbedScoreError, needs_extra, printable
from embedscore.files.cells import ID, SYSTEM
from embedscore.files.output import open_output
from embedscore.files.read import Record
from embedscore.files.systems import System, line_up
from embedscore.jobs.scoring import score_records
from embedscore.metrics.metric import Metric
from embedscore.metrics.results import Claim, CorpusScore
from embedscore.metrics.scorer import Scorer


def run(arguments: Namespace) -> int:
    with needs_extra("analysis", "compare"):
        import scipy  # noqa: F401
    form = paths.output_format(arguments)
    metric = scorers.chosen_metric(arguments)
    files = _read(arguments, metric)
    systems = line_up(files, SYSTEM.named(arguments.system_field), ID.named(arguments.id_field))
    options = {name: getattr(arguments, name) for name in ("seed", "resamples", "worst")}
    baseline = check_systems(list(systems), _named(arguments.baseline, systems), **options)

    first_file = next(iter(files.values()))
    scorer = scorers.open_scorer(arguments, (t for each in first_file for t in each.row.references))
    records = []
    for system in systems.values():
        source = paths.input_of(system.file, arguments)
        records += [(source, record) for record in system.rows.values()]
    scores = score_records(scorer, records, TERMINAL)
    values = metric.values(scores).reshape(len(systems), -1)
    systems, values = _without_failures(systems, values)
    by_system = dict(zip(systems, values, strict=True))
    result = compare(by_system, baseline, **options)

    details = metric.details_of(scores) if metric.details else []
    report = _Report(result, systems, by_system, scorer, metric, arguments.seed, details)
    if arguments.html:
        with open_output(arguments.html) as stream:
            stream.write(report.html())
    with open_output(arguments.output) as stream:
        stream.write(getattr(report, form)())
    worse = [system.name for system in result.systems if system.is_regression]
    if arguments.fail_on_regression and worse:
        TERMINAL.tell(f"Worse than {baseline}: {printable(', '.join(worse))}.")
        return 1
    return 0


def _read(arguments: Namespace, metric: Metric) -> dict[str, list[Record]]:
    files = [*arguments.files, *(arguments.candidates or ())]
    if not files or (arguments.candidates and not arguments.references):
        raise EmbedScoreError(
            "Give tables of pairs, or text files of candidates and -r REFERENCES."
        )
    paths.check_files(arguments)
    found = {}
    for number, file in enumerate(files, 1):
        # One file may be named twice, as a check that nothing is found.
        name = f"{file} ({number})" if file in found else file
        found[name] = list(paths.input_of(file, arguments).records(metric.reads, metric.may_read))
    return found


def _without_failures(
    systems: dict[str, System], values: Floats
) -> tuple[dict[str, System], Floats]:
    """The test is paired, so a row that failed for one system is left out for all."""
    kept = np.isfinite(values.sum(axis=0))
    if not kept.any():
        raise EmbedScoreError("No row has a score for every system. See the warning for the cause.")
    if not kept.all():
        warnings.warn(f"{(~kept).sum()} rows failed for a system, and are left out.", stacklevel=1)
    left = {n: s._replace(rows=dict(compress(s.rows.items(), kept))) for n, s in systems.items()}
    return left, values[:, kept]


def _named(name: str | None, systems: dict[str, System]) -> str | None:
    """A system also answers to its file, and to its system column."""
    found = [
        key
        for key, system in systems.items()
        if name in (system.file, next(iter(system.rows.values())).others.get("system"))
    ]
    return found[0] if name is not None and name not in systems and len(found) == 1 else name


class _Shown(NamedTuple):
    """One of a system's worst rows."""

    id: str
    line: int
    score: float
    baseline: float
    candidate: str
    references: list[str]


@dataclass
class _Report:
    result: Comparison
    systems: dict[str, System]
    scores: dict[str, Floats]
    scorer: Scorer
    metric: Metric
    seed: int
    details: list[list[Claim]]  # of every row, system after system; or empty

    def json(self) -> str:
        systems = [
            asdict(system) | {"worst": [self._row(system.name, i)._asdict() for i in system.worst]}
            for system in self.result.systems
        ]
        for entry, system in zip(systems, self.result.systems, strict=True):
            if self._corpora:
                entry["corpus"] = self._corpora[system.name]._asdict()
        return tables.as_json(
            {
                "signature": self.scorer.signature,
                "count": self._count,
                "baseline": self.result.baseline,
                "seed": self.seed,
                "systems": systems,
            }
        )

    def table(self) -> str:
        text = f"{tables.table(self._ranking(), (0, 5))}\n{self._method()}\n"
        for system in self._with_losses():
            lines = [["id", "score", "baseline", "candidate"]]
            for row in (self._row(system.name, index) for index in system.worst):
                candidate = printable(row.candidate, 60) or "(blank)"
                lines.append([row.id, f"{row.score:.4f}", f"{row.baseline:.4f}", candidate])
            text += f"\nRows that got worst in {printable(system.name)}:\n"
            text += tables.table(lines, (0, 3))
        return f"{text}\n{self.scorer.signature}\n"

    def html(self) -> str:
        sections = {
            f"Rows that got worst in {system.name}": [
                self._card(name, index)
                for index in system.worst
                for name in (system.name, self.result.baseline)
            ]
            for system in self._with_losses()
        }
        return page.page(
            f"Systems against {self.result.baseline}",
            sections,
            self.scorer.signature,
            has_legend=self.metric.matches_tokens,
            table=self._ranking(),
            note=self._method(),
        )

    @cached_property
    def _ids(self) -> list[str]:
        """Every system has the same, in the same order."""
        return list(self.systems[self.result.baseline].rows)

    @cached_property
    def _corpora(self) -> dict[str, CorpusScore]:
        """Each system's corpus score, for a metric that has one."""
        of_corpus = self.metric.of_corpus
        return {
            name: of_corpus(self.scorer, [[record.row for record in system.rows.values()]])
            for name, system in self.systems.items()
            if of_corpus
        }

    @property
    def _main(self) -> str:
        return self.metric.main_in(self.scorer.signature)

    @property
    def _count(self) -> int:
        return len(self.scores[self.result.baseline])

    def _with_losses(self) -> list[SystemResult]:
        return [system for system in self.result.systems if system.worst]

    def _card(self, name: str, index: int) -> page.Card:
        row = self._row(name, index)
        title = f"{name}, id {row.id}"
        if self.metric.matches_tokens:
            return page.card(title, explain(self.scorer, row.candidate, row.references))
        score = f"{self._main} {row.score:.4f}"
        if self.details:
            claims = self.details[list(self.systems).index(name) * self._count + index]
            return page.claims_card(title, score, claims)
        return page.plain_card(title, score, row.candidate, row.references)

    def _row(self, name: str, index: int) -> _Shown:
        key = self._ids[index]
        record = self.systems[name].rows[key]
        return _Shown(
            id=key,
            line=record.line,
            score=float(self.scores[name][index]),
            baseline=float(self.scores[self.result.baseline][index]),
            candidate=record.row.candidate,
            references=list(record.row.references),
        )

    def _ranking(self) -> list[list[str]]:
        rows = [["system", self._main, "95% interval", "difference", "p", ""]]
        for each in self.result.systems:
            interval = f"{each.low:.4f} to {each.high:.4f}"
            rows.append([each.name, f"{each.mean:.4f}", interval, *self._test(each)])
        return rows

    def _test(self, system: SystemResult) -> list[str]:
        if system.name == self.result.baseline:
            return ["", "", "baseline"]
        verdict = "worse" if system.is_regression else "better"
        if system.p >= ALPHA:
            verdict = "not significant"
        return [f"{system.difference:+.4f}", f"{system.p:.4f}", verdict]

    def _method(self) -> str:
        text = (
            f"{self._count:,} rows a system. p is from a paired permutation test, with Holm's "
            "correction."
        )
        if self._corpora:
            scores = (f"{printable(name)} {its.score:.2f}" for name, its in self._corpora.items())
            signature = self._corpora[self.result.baseline].signature
            text += (
                f"\nThese are the rows' means. Corpus scores ({signature}): {', '.join(scores)}."
            )
        return text
