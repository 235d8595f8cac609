"""`embedscore select`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from embedscore.analysis.selection import Selection, check_group, select
from embedscore.cli import flags, inputs, outputs, scorers
from embedscore.cli.terminal import TERMINAL
from embedscore.errors import EmbedScoreError, printable
from embedscore.files.columns.roles import Cells
from embedscore.files.reading import candidate_groups
from embedscore.files.reading.candidate_groups import CANDIDATES, Member
from embedscore.files.reading.metadata import ID
from embedscore.files.writing import formatting
from embedscore.files.writing.output import open_output
from embedscore.files.writing.row_writer import RowWriter, renamed
from embedscore.metrics.base.scorer import Scorer
from embedscore.text.overflow import TooLongError

_OURS = ("line", "index", "count", "agreement", "candidate", "signature")


def add_arguments(parser: ArgumentParser) -> None:
    text = "a table with a list of candidates in each row, or a candidate a row and an id column"
    parser.add_argument("pairs", nargs="?", metavar="FILE", help=text)
    flags.aligned(parser, references=False)
    flags.fields(parser, "candidates", "id")
    flags.output(parser, "table", "json", "jsonl", "csv", "tsv")
    flags.scorer(parser)


def run(arguments: Namespace) -> None:
    form = outputs.output_format(arguments)
    groups = _groups(arguments)
    scorer = scorers.open_scorer(arguments, (member.text for group in groups for member in group))
    others = renamed({name: None for group in groups for m in group for name in m.others}, _OURS)
    rows: list[Cells] = []
    with TERMINAL.progress("Selecting", "groups", len(groups)) as advance:
        for group in groups:
            found = _select(scorer, group)
            best = group[found.index]
            agreement = float(found.agreement[found.index])
            values = best.line, found.index, len(group), agreement, best.text, found.signature
            passed_on = {others[name]: value for name, value in best.others.items()}
            rows.append(dict(zip(_OURS, values, strict=True)) | passed_on)
            advance(1)
    with open_output(arguments.output) as stream:
        if form == "json":
            stream.write(formatting.as_json({"signature": scorer.signature, "rows": rows}))
        elif form == "table":
            stream.write(f"{_table(rows)}\n{scorer.signature}\n")
        else:
            writer = RowWriter(stream, form, [*_OURS, *others.values()])
            for row in rows:
                writer.add(row)


def _select(scorer: Scorer, group: Sequence[Member]) -> Selection:
    try:
        return select(scorer, [member.text for member in group])
    except TooLongError as error:
        raise EmbedScoreError(error.at(f"A candidate in line {group[error.row].line}")) from error


def _table(rows: Sequence[Cells]) -> str:
    lines = [["line", "chosen", "agreement", "candidate"]]
    for row in rows:
        chosen = f"{row['index'] + 1} of {row['count']}"
        text = printable(row["candidate"], 70)
        lines.append([str(row["line"]), chosen, f"{row['agreement']:.4f}", text])
    return formatting.table(lines, (3,))


def _groups(arguments: Namespace) -> list[list[Member]]:
    if (arguments.pairs is None) == (arguments.candidates is None):
        raise EmbedScoreError("Give either a table, or -c FILE for each set of candidates.")
    outputs.check_files(arguments)
    reading = inputs.reading_of(arguments)
    if arguments.pairs is None:
        groups = list(candidate_groups.aligned_groups(arguments.candidates, reading))
    else:
        roles = CANDIDATES.named(arguments.candidate_field), ID.named(arguments.id_field)
        groups = candidate_groups.table_groups(arguments.pairs, reading, *roles)
    if all(len(group) < 2 for group in groups):
        raise EmbedScoreError(
            "There is nothing to choose between. Give each row a list of candidates, give rows an "
            "id in common, or repeat -c."
        )
    for group in groups:
        check_group((member.text for member in group), f"The group at line {group[0].line}")
    return groups
