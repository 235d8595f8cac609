"""Every command's flags. Imports neither Numba nor ONNX Runtime, so that --help is quick."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from embedscore.cli import analysis_arguments, flags
from embedscore.errors import EmbedScoreError
from embedscore.metrics.metric import LOWEST, all_metrics
from embedscore.version import __version__

_SWITCHES = dict.fromkeys(("1", "true", "yes", "on"), True)
_SWITCHES |= dict.fromkeys(("0", "false", "no", "off"), False)


def parse(words: Sequence[str]) -> Namespace:
    if words and words[0] == "serve":
        words = ["serve", *_from_the_environment(words), *words[1:]]
    return build_parser().parse_args(words)


def _from_the_environment(typed: Sequence[str]) -> Iterator[str]:
    """The server's flags that were not typed, and have a variable."""
    parser = ArgumentParser()
    _serve(parser)
    files = {option.name for metric in all_metrics() for option in metric.options if option.load}
    for name, default in vars(parser.parse_args([])).items():
        flag = flags.flag_of(name)
        variable = f"EMBEDSCORE_{name.upper()}"
        value = os.environ.get(variable, "")
        # Kubernetes sets EMBEDSCORE_PORT to tcp://… for a service of that name.
        if not value or value.startswith("tcp://") or flag in (w.split("=")[0] for w in typed):
            continue
        is_on = _SWITCHES.get(value.lower())
        if default is False and is_on is None:
            raise EmbedScoreError(f"{variable} is {value!r}. Set it to 1 or 0.")
        if is_on is None or not (default is False or name in files):
            yield f"{flag}={value}"
        elif is_on:
            yield flag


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
        *analysis_arguments.COMMANDS,
        ("serve", "score over HTTP", _serve),
        ("export", "write a model as a bundle that scores with no network", _export),
        ("info", "show the devices, the processor and the cached models", _info),
        ("bert-score", "take the flags of the bert-score tool, and print as it does", _bert_score),
    ):
        # No abbreviations of our flags: a later one would make a script's short form ambiguous.
        short = name == "bert-score"
        add(commands.add_parser(name, help=summary, description=summary, allow_abbrev=short))
    return parser


def _score(parser: ArgumentParser) -> None:
    flags.pairs(parser)
    flags.output(parser, "table", "json", "jsonl", "csv", "tsv", "xlsx", "parquet")
    flags.slicing(parser)
    parser.add_argument("--keep-texts", action="store_true", help="write each row's texts too")
    flags.scorer(parser, several=True)
    parser.epilog = "The formats table and json give the means, and the others a row for each pair."
    add = parser.add_argument_group("the job").add_argument
    fitted = {each.name: each for m in all_metrics() for each in m.options if each.corpus}
    for name, option in fitted.items():
        text = f"save the table that {flags.flag_of(name)} uses"
        add(flags.flag_of(flags.save_name(option)), metavar="FILE", type=Path, help=text)
    add("--resume", action="store_true", help="go on from where a run with this -o stopped")
    add("--fail-under", type=flags.finite, metavar="X", help="exit with 1 if a mean is under X")
    add("--ray", metavar="ADDRESS", help="score on a Ray cluster: auto, local or HOST:PORT")
    add("--ray-actors", type=flags.positive, metavar="N", help="(default: as many as fit)")


def _serve(parser: ArgumentParser) -> None:
    parser.epilog = (
        "Each flag may come from the environment instead, as --max-queue from "
        "EMBEDSCORE_MAX_QUEUE. If EMBEDSCORE_API_KEY is set, requests must bear that key."
    )
    add = parser.add_argument_group("server").add_argument
    add("--host", default="127.0.0.1", help="(default: 127.0.0.1)")
    add("--port", type=int, default=8000, help="0 takes a free one (default: 8000)")
    add(
        "--max-queue", type=flags.positive, default=128, metavar="N", help="requests (default: 128)"
    )
    add("--max-body-mb", type=flags.positive, default=8, metavar="N", help="(default: 8)")
    text = "after SIGTERM, for requests to finish (default: 15)"
    add("--grace-seconds", type=flags.positive, default=15, metavar="N", help=text)
    text = "a line of JSON for each on standard error, with none of its texts"
    add("--log-requests", action="store_true", help=text)
    flags.scorer(parser, several=True)
    add = parser.add_argument_group("OpenRLHF's route").add_argument
    add("--score", help="one of the metric's fields (default: its main one)")
    text = "the reward of a blank (default: the metric's lowest score, such as -1)"
    add("--floor", type=float, default=LOWEST, help=text)
    add("--strip-reasoning", action="store_true", help="leave out a <think> block")
    text = "for a metric that reads a question"
    add("--prompt-as-question", action="store_true", help=text)
    add("--end-marker", action="append", metavar="TEXT", help="(default: those of common models)")


def _export(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a Hub name or a checkpoint folder")
    add("-o", "--output", metavar="DIR", type=Path, required=True, help="the bundle's folder")
    add(
        "--metric",
        choices=[metric.name for metric in all_metrics() if metric.use],
        help="keep only the layers that this metric needs (default: the tuned layer, or "
        "all layers if there is none or the model is made for sentences)",
    )
    add("--layer", type=int, metavar="N", help="keep the layers up to this one")
    flags.runtime(parser)
    parser.epilog = (
        "Export needs no GPU. Here --device says where the bundle will run: auto is cpu."
    )


def _info(parser: ArgumentParser) -> None:
    parser.add_argument("--format", choices=("table", "json"), default="table")


def _bert_score(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-c", "--cand", required=True, help="a file of candidates, or one text")
    add("-r", "--ref", nargs="+", required=True, help="files of references, or texts")
    add("--lang", help="a language code")
    add("-m", "--model", help="a Hub name, a checkpoint folder or a bundle")
    add("-l", "--num_layers", type=int, help="the layer to match")
    add("-b", "--batch_size", type=int, help="has no effect")
    add("--nthreads", type=int, help="has no effect")
    add("--idf", action="store_true", help="weigh tokens by IDF")
    add("--rescale_with_baseline", action="store_true", help="rescale the scores")
    add("--baseline_path", help="a baseline file")
    text = "switches the fast tokenizer OFF, as it does in the original"
    add("--use_fast_tokenizer", action="store_false", help=text)
    add("-s", "--seg_level", action="store_true", help="print each pair's scores too")
    add("-v", "--verbose", action="store_true", help="print the time taken")
