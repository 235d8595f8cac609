"""Whether a command is to use the scores that its files hold."""

from argparse import Namespace
from collections.abc import Sequence
from typing import NamedTuple

from embedscore.cli import paths, scorers
from embedscore.cli.terminal import TERMINAL
from embedscore.errors import EmbedScoreError
from embedscore.files.read import Record
from embedscore.files.saved import check_signatures, read_saved, saved_parts
from embedscore.files.summary import Part


class Saved(NamedTuple):
    files: dict[str, list[Record]]
    parts: list[dict[str, Part]]  # for each metric to use, its part in each file
    every_part: list[Part]  # of the first file, used or not


def find_saved(
    files: Sequence[str], wanted: Sequence[str] | None, arguments: Namespace
) -> Saved | None:
    """None where the texts are to be scored. By default, the metrics are those of every file."""
    reading = paths.reading_of(arguments)
    found = {file: {p.metric.name: p for p in saved_parts(file, reading)} for file in files}
    if not any(found.values()):
        return None
    records = {file: read_saved(file, reading) for file in files if found[file]}
    first = next(filter(None, found.values()))
    shared = [name for name in first if all(name in parts for parts in found.values())]
    problem = _obstacle(found, wanted or shared or list(first), arguments)
    bare = [file for file, rows in records.items() if "candidate" not in rows[0].others]
    if problem and bare:
        raise EmbedScoreError(
            f"{problem}, and {bare[0]} holds saved scores with no texts to score again. Give the "
            "files of texts, or score them all with the same settings."
        )
    if problem:
        TERMINAL.tell(f"{problem}, so the texts are scored again.")
        return None
    parts = [{file: found[file][name] for file in found} for name in wanted or shared]
    for by_file in parts:
        check_signatures(records, by_file)
    TERMINAL.tell(f"Using the saved scores of {', '.join(wanted or shared)}.")
    return Saved(records, parts, list(first.values()))


def _obstacle(
    found: dict[str, dict[str, Part]], wanted: Sequence[str], arguments: Namespace
) -> str | None:
    for file, parts in found.items():
        for name in wanted:
            if name not in parts:
                others = f", only a signature of {', '.join(parts)}" if parts else ""
                return f"{file} has no saved {name}{others}"
    fields = [name for name in ("candidate", "reference") if vars(arguments)[f"{name}_field"]]
    given = [*scorers.settings_given(arguments), *(f"--{name}-field" for name in fields)]
    return f"{given[0]} asks for new scores" if given else None
