"""`embedscore select`."""

from argparse import Namespace
from typing import Any

from tqdm import tqdm

from embedscore.analysis.marks import printable
from embedscore.analysis.selection import select
from embedscore.cli import common, tables
from embedscore.errors import EmbedScoreError
from embedscore.files.cells import ID
from embedscore.files.groups import CANDIDATES, Member, aligned_groups, table_groups
from embedscore.files.write import RowWriter, renamed
from embedscore.metrics.chunks import TooLongError

_OURS = ("line", "index", "count", "agreement", "candidate", "signature")


def run(arguments: Namespace) -> None:
    form, groups = common.output_format(arguments), _groups(arguments)
    scorer = common.open_scorer(arguments, (member.text for group in groups for member in group))
    others = renamed({name: None for group in groups for m in group for name in m.others}, _OURS)
    rows: list[dict[str, Any]] = []
    for group in tqdm(groups, "Selecting", unit="group", delay=2, leave=False, disable=None):
        try:
            found = select(scorer, [member.text for member in group])
        except TooLongError as error:
            raise EmbedScoreError(
                error.at(f"A candidate in line {group[error.row].line}")
            ) from error
        best, agreement = group[found.index], float(found.agreement[found.index])
        values = best.line, found.index, len(group), agreement, best.text, found.signature
        rows.append(
            dict(zip(_OURS, values, strict=True)) | {others[k]: v for k, v in best.others.items()}
        )
    with common.open_output(arguments.output) as stream:
        if form == "json":
            stream.write(tables.as_json({"signature": scorer.signature, "rows": rows}))
        elif form == "table":
            lines = [["line", "chosen", "agreement", "candidate"]]
            for row in rows:
                chosen, text = f"{row['index'] + 1} of {row['count']}", row["candidate"]
                lines.append(
                    [str(row["line"]), chosen, f"{row['agreement']:.4f}", printable(text, 70)]
                )
            stream.write(tables.table(lines, (3,)))
            stream.write(f"\n{scorer.signature}\n")
        else:
            writer = RowWriter(stream, form, [*_OURS, *others.values()])
            for row in rows:
                writer.add(row)


def _groups(arguments: Namespace) -> list[list[Member]]:
    if (arguments.pairs is None) == (arguments.candidates is None):
        raise EmbedScoreError("Give either a table, or -c FILE for each set of candidates.")
    common.check_files(arguments)
    reading = common.reading_of(arguments)
    if arguments.pairs is None:
        groups = list(aligned_groups(arguments.candidates, reading))
    else:
        roles = CANDIDATES.named(arguments.candidate_field), ID.named(arguments.id_field)
        groups = table_groups(arguments.pairs, reading, *roles)
    if all(len(group) < 2 for group in groups):
        raise EmbedScoreError(
            "There is nothing to choose between. Give each row a list of candidates, give rows an "
            "id in common, or repeat -c."
        )
    return groups
