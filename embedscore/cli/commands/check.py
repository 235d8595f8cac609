"""`embedscore check`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable

from embedscore.analysis.gate.checking import Rule, check_rules
from embedscore.cli import flags, inputs, outputs
from embedscore.files.reading.metadata import ID
from embedscore.files.writing.output import open_output


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("pairs", metavar="FILE", help="the rows that `score -o FILE` wrote")
    text = (
        "Each may be repeated, and holds for every metric's main field. Or name a metric,\n"
        "a field or both before it, as in correctness=0.8 or bertscore.recall=0.9."
    )
    add = parser.add_argument_group("rules", text).add_argument
    for kind, parse, metavar, text in (
        ("min_mean", flags.finite, "X", "the least mean"),
        ("max_under", _share, "X:SHARE", "the largest share of rows under X, as in 0.5:10%%"),
        ("max_mean_drop", flags.finite, "X", "the most that the mean may fall"),
        ("max_row_drop", flags.finite, "X", "the most that any row may fall"),
    ):
        flag = flags.flag_of(kind)
        add(
            flag, action="append", dest="rules", type=_rule(kind, parse), metavar=metavar, help=text
        )
    add("--against", metavar="OLD", help="earlier scores of the same rows, for the drops")
    flags.fields(parser, "id")
    flags.output(parser, "table", "json", "html")
    text = "offending rows to list for each rule (default: 20; JSON has all)"
    parser.add_argument("--rows", type=flags.positive, default=20, metavar="N", help=text)


def run(arguments: Namespace) -> int:
    outputs.check_files(arguments)
    form = outputs.output_format(arguments)
    reading, id_ = inputs.reading_of(arguments), ID.named(arguments.id_field)
    report = check_rules(arguments.pairs, arguments.against, arguments.rules or (), reading, id_)
    with open_output(arguments.output) as stream:
        stream.write(report.json() if form == "json" else getattr(report, form)(arguments.rows))
    return 0 if report.passed else 1


def _rule(kind: str, parse: Callable[[str], object]) -> Callable[[str], Rule]:
    def limit(text: str) -> Rule:
        target, _, value = text.rpartition("=")
        return Rule(kind, target.strip().lower(), parse(value))

    return limit


def _share(text: str) -> tuple[float, float]:
    threshold, _, share = text.partition(":")
    if not share:
        raise ArgumentTypeError(f"{text} has no share. Write it like 0.5:10%")
    return flags.finite(threshold), flags.finite(share.rstrip("%")) / (100 if "%" in share else 1)
