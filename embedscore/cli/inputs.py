"""From flags to the files that a command reads."""

import os
import re
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial

from embedscore.cli.flags import Default, file_options, names, values_of
from embedscore.cli.guidance import TYPED
from embedscore.cli.outputs import check_files
from embedscore.cli.scorers import settings_given
from embedscore.cli.terminal import TERMINAL
from embedscore.errors import EmbedScoreError
from embedscore.files.columns.roles import ROLES
from embedscore.files.formats.tables import TABLE_SUFFIXES, ReadOptions
from embedscore.files.reading.inputs import Input, Skips
from embedscore.files.reading.join import JoinOptions
from embedscore.files.reading.records import KeepOptions
from embedscore.files.saved_scores import SavedScores, find_saved
from embedscore.files.streams import STDIN, suffix_of
from embedscore.text.ground_truth import trimmed


def reading_of(arguments: Namespace) -> ReadOptions:
    naming = [name for name in vars(arguments) if name.endswith("_field")]
    fields = [
        *values_of(arguments, [*naming, "by", "human", "column"]),
        *_joining(arguments).columns,
    ]
    return ReadOptions(
        arguments.encoding,
        arguments.sheet,
        fields,
        literal_quotes=arguments.literal_quotes,
        literal_lists=arguments.literal_lists,
    )


def _joining(arguments: Namespace) -> JoinOptions:
    flags = vars(arguments)
    return JoinOptions(
        flags.get("join_on"), flags.get("system_field"), bool(flags.get("skip_missing"))
    )


def input_of(file: str, arguments: Namespace) -> Input:
    """A table; or if there is -r, a file of candidates."""
    flags = vars(arguments)
    fields = {column: flags.get(f"{column.name}_field") for column in ROLES}
    joining = _joining(arguments)
    return Input(
        file,
        flags.get("references") or (),
        reading_of(arguments),
        named={column: given for column, given in fields.items() if given},
        keeping=KeepOptions(
            texts=flags.get("keep_texts", False),
            columns=[*values_of(arguments, ["by"]), *joining.columns],
            empty_cells=not joining.may_skip,
        ),
        joining=joining,
        skips=Skips() if joining.may_skip else None,
        trim=_trimming(arguments),
    )


def _trimming(arguments: Namespace) -> Callable[[str], str] | None:
    flags = vars(arguments)
    strips, markers = flags.get("strip_reasoning"), flags.get("end_marker")
    if not (markers or (strips and "end_marker" in flags)):
        return None
    return partial(trimmed, tags=(), markers=markers or True)  # the scorer takes the reasoning


def only_input(arguments: Namespace) -> Input:
    """A table, or -c and -r."""
    # In `score --idf pairs.jsonl`, the file is the input and not the flag's value.
    for option in file_options():
        value = getattr(arguments, option.name, None)
        has_input = arguments.pairs or arguments.candidates or arguments.references
        is_table = isinstance(value, str) and (value == STDIN or suffix_of(value) in TABLE_SUFFIXES)
        if is_table and not has_input:
            arguments.pairs = value
            setattr(arguments, option.name, True)
    given = [getattr(arguments, name) is not None for name in ("pairs", "candidates", "references")]
    if given not in ([True, False, False], [False, True, True]):
        raise EmbedScoreError(
            "Give either a table of pairs, or both -c CANDIDATES and -r REFERENCES. "
            f"Or type the texts: embedscore {arguments.command} {TYPED}"
        )
    if len(arguments.candidates or ()) > 1:
        raise EmbedScoreError("-c was given more than once. Score one file of candidates a run.")
    check_files(arguments)
    file = arguments.candidates[0] if arguments.pairs is None else arguments.pairs
    if arguments.command in ("score", "explain") and _is_a_text(file):
        raise EmbedScoreError(
            f"There is no file {file[:60]!r}. To give the texts themselves, run: embedscore "
            f"{arguments.command} {TYPED}"
        )
    return input_of(file, arguments)


def _is_a_text(file: str) -> bool:
    is_like_a_path = re.search(r"\.\w{1,8}$|^[./~]|^-$", file)
    return not (is_like_a_path or os.path.exists(file))  # noqa: PTH110  (it may be too long)


def named_metrics(arguments: Namespace) -> list[str] | None:
    """None unless --metric was typed."""
    return None if isinstance(arguments.metric, Default) else names(arguments.metric)


def saved_scores(
    files: Sequence[str], wanted: Sequence[str] | None, arguments: Namespace
) -> SavedScores | None:
    """None where the files hold none, or the flags ask for others."""
    fields = [name for name in ("candidate", "reference") if vars(arguments)[f"{name}_field"]]
    given = [*settings_given(arguments), *(f"--{name}-field" for name in fields)]
    return find_saved(files, reading_of(arguments), wanted, next(iter(given), None), TERMINAL.tell)
