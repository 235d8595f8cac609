"""Every command's flags. Imports nothing heavy, so that --help is instant."""

from argparse import ArgumentParser
from pathlib import Path

from embedscore.version import __version__

FORMATS = ("table", "json", "jsonl", "csv")
_METRICS = ("bertscore", "semscore")


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="embedscore",
        description="Score generated text against references by meaning.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"embedscore {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, add in (
        ("score", "score candidates against references", _score),
        ("export", "write a model as a bundle that scores with no network", _export),
        ("info", "show the devices, the processor and the cached models", _info),
    ):
        # No abbreviations: a later flag would make a script's short form ambiguous.
        add(commands.add_parser(name, help=summary, description=summary, allow_abbrev=False))
    return parser


def _score(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("input and output").add_argument
    add(
        "pairs",
        nargs="?",
        metavar="PAIRS.jsonl",
        help="JSON Lines with the fields candidate and reference; - for standard input",
    )
    add("-c", "--candidates", metavar="FILE", action="append", help="a candidate on each line")
    add(
        "-r",
        "--references",
        metavar="FILE",
        action="extend",
        nargs="+",
        help="a reference on each line; repeat for several references",
    )
    add(
        "--format",
        choices=FORMATS,
        help="table and json give the means; jsonl and csv a row for each pair "
        "(default: from the name of -o, or else table)",
    )
    add("-o", "--output", metavar="FILE", type=Path, help="write here instead of standard output")

    add = parser.add_argument_group("model").add_argument
    add("--metric", choices=_METRICS, default="bertscore", help="(default: bertscore)")
    add("--model", help="a Hub name, a checkpoint folder or a bundle")
    _runtime(parser)
    add("--threads", type=int, metavar="N", help="cores to use (default: all allowed)")
    add("--max-length", type=int, metavar="N", help="window in tokens (default: the model's)")
    add("--cache-mb", type=int, metavar="N", help="memory for recent references (default: 64)")
    add("--overflow", default="truncate", help="for longer texts: truncate (default) or error")

    add = parser.add_argument_group("BERTScore").add_argument
    add("--lang", help="language code; picks the default model and the baseline (default: en)")
    add("--layer", type=int, metavar="N", help="(default: the layer tuned for the model)")
    add(
        "--idf",
        nargs="?",
        const=True,
        metavar="TABLE",
        help="weigh tokens by IDF, from all the references or from a saved table",
    )
    add("--idf-corpus", metavar="FILE", help="weigh tokens by IDF from this file, a text a line")
    add("--save-idf", metavar="FILE", type=Path, help="save the IDF table in use")
    add(
        "--rescale",
        nargs="?",
        const=True,
        metavar="BASELINE",
        help="rescale with the published baseline, or with a baseline file",
    )

    add = parser.add_argument_group("SemScore").add_argument
    add("--pooling", help="mean or cls (default: the model's own)")


def _export(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a Hub name or a checkpoint folder")
    add("-o", "--output", metavar="DIR", type=Path, required=True, help="the bundle's folder")
    add(
        "--metric",
        choices=_METRICS,
        help="keep only the layers that this metric needs (default: BERTScore's tuned layer, or "
        "all layers if there is none or the model is made for sentences)",
    )
    add("--layer", type=int, metavar="N", help="keep the layers up to this one")
    _runtime(parser)


def _info(parser: ArgumentParser) -> None:
    parser.add_argument("--format", choices=("table", "json"), default="table")


def _runtime(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("runtime").add_argument
    add("--device", default="auto", help="auto (default), cpu, cuda, cuda:N or tensorrt")
    add(
        "--dtype",
        default="auto",
        help="fp32 (exact), int8 (faster) or auto (default: fp32, or a bundle's own)",
    )
    add("--revision", help="a branch, tag or commit on the Hub")
