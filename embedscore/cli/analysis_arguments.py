"""The flags of the commands that go from scores to decisions."""

from argparse import ArgumentParser
from functools import partial
from pathlib import Path

from embedscore.cli import flags
from embedscore.metrics.metric import all_metrics


def _resampling(parser: ArgumentParser, count: int) -> None:
    add = parser.add_argument_group("resampling").add_argument
    add("--seed", type=int, default=0, help="(default: 0)")
    add("--resamples", type=int, default=count, metavar="N", help=f"(default: {count})")


def _compare(parser: ArgumentParser) -> None:
    add = parser.add_argument
    text = "pairs or saved scores: a file for each system, or one with system and id columns"
    add("files", nargs="*", metavar="FILE", help=text)
    add("--baseline", metavar="NAME", help="the system to test against (default: the first)")
    add("--worst", type=int, default=5, metavar="N", help="rows to list a system (default: 5)")
    text = "exit with 1 if a system is significantly worse than the baseline"
    add("--fail-on-regression", action="store_true", help=text)
    add("--html", type=Path, metavar="FILE", help="also write the report as a page")
    flags.aligned(parser)
    flags.fields(parser, *flags.scored_columns(), "system", "id")
    flags.output(parser, "table", "json", "html")
    flags.slicing(parser)
    flags.skipping(parser)
    _resampling(parser, 9999)
    flags.scorer(parser, several=True)


def _correlate(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("pairs", metavar="FILE", help="a table of pairs, or of saved scores, with ratings")
    add("--human", required=True, metavar="COLUMN", help="the ratings; higher is better")
    text = "a column of your own scores; may be repeated (default: every numeric one)"
    add("--column", action="append", metavar="NAME", help=text)
    add = parser.add_argument_group("what to try; each takes a list, such as a,b").add_argument
    metrics = all_metrics()
    listed = partial(add, action="extend", type=flags.names)
    names = ", ".join(metric.name for metric in metrics)
    usual = ", ".join(metric.name for metric in metrics if metric.is_usual)
    text = f"{names}, or none (default: {usual})"
    listed("--metric", "--metrics", help=text)
    listed("--model", help="for every metric that takes one (default: each one's own)")
    flags.own_models(listed, metrics)
    listed(
        "--score", help="of a metric with several fields, such as recall (default: the main one)"
    )
    listed("--dtype", help="fp32, fp16 or int8")
    flags.fields(parser, *flags.scored_columns(), "system", "id")
    flags.output(parser, "table", "json")
    flags.skipping(parser)
    _resampling(parser, 1000)
    flags.runtime(parser, dtype=False)
    flags.running(parser)
    flags.options(parser, metrics, sweeps=True)


def _explain(parser: ArgumentParser) -> None:
    flags.pairs(parser)
    add = parser.add_argument_group("which pairs").add_argument
    add("--candidate-text", metavar="TEXT", help="in place of a file")
    add("--reference-text", metavar="TEXT", action="append", help="may be repeated")
    add("--source-text", metavar="TEXT", action="append", help="for a metric that reads sources")
    add("--line", type=int, action="append", metavar="N", help="the row that `score` calls line N")
    text = "of more rows than this, the lowest scoring (default: 20; for a picture, 1)"
    add("--worst", type=flags.positive, metavar="N", help=text)
    add("--color", choices=("auto", "always", "never"), default="auto", help="in the table")
    flags.output(parser, "table", "json", "html", "png", "svg")
    flags.scorer(parser, [each for each in all_metrics() if each.matches_tokens or each.details])


def _select(parser: ArgumentParser) -> None:
    text = "a table with a list of candidates in each row, or a candidate a row and an id column"
    parser.add_argument("pairs", nargs="?", metavar="FILE", help=text)
    flags.aligned(parser, references=False)
    flags.fields(parser, "candidates", "id")
    flags.output(parser, "table", "json", "jsonl", "csv", "tsv")
    flags.scorer(parser)


def _idf(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="CORPUS", help="a text on each line, or a table of references")
    add("-o", "--output", metavar="FILE", type=Path, required=True, help="the file to write")
    add("--format", choices=("table", "json"), default="table", help="of the summary")
    flags.fields(parser, "references")
    flags.scorer(parser, flags.token_matchers(), files=False)


def _baseline(parser: ArgumentParser) -> None:
    _idf(parser)
    add = parser.add_argument
    text = "random pairs to score (default: 1000)"
    add("--pairs", dest="count", type=flags.positive, default=1000, metavar="N", help=text)
    add("--seed", type=int, default=0, help="(default: 0)")
    add("--idf", metavar="TABLE", help="the IDF table that you will score with")


def _generate(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("pairs", metavar="PROMPTS", help="a table with a prompt column; the others pass through")
    add("--endpoint", required=True, metavar="URL", help="such as http://127.0.0.1:8000/v1")
    add("--model", required=True, action="append", help="a model there; may be repeated")
    add("-o", "--output", metavar="FILE", type=Path, required=True, help="JSON Lines to write")
    add("--format", choices=("table", "json"), default="table", help="of the summary")
    add("--resume", action="store_true", help="always on: no answer in FILE is asked for again")
    add("--strip-reasoning", action="store_true", help="keep only what follows a <think> block")
    group = parser.add_argument_group("requests")
    add = group.add_argument
    keys = group.add_mutually_exclusive_group()
    text = "the variable that holds the key (default: OPENAI_API_KEY)"
    keys.add_argument("--api-key-env", metavar="NAME", help=text)
    keys.add_argument("--no-api-key", action="store_true", help="send none")
    add("--system-prompt", metavar="TEXT")
    add("--max-tokens", type=flags.positive, metavar="N", help="(default: the server's)")
    text = "in place of --max-tokens, as OpenAI's newer models require"
    add("--max-completion-tokens", type=flags.positive, metavar="N", help=text)
    add("--temperature", type=flags.finite, help="(default: the server's)")
    add("--seed", type=int)
    add("--concurrency", type=flags.positive, default=4, metavar="N", help="(default: 4)")
    add("--retries", type=int, default=5, metavar="N", help="(default: 5)")
    add("--timeout", type=flags.positive, default=300, metavar="SECONDS", help="(default: 300)")
    flags.fields(parser, "prompt", "id")


COMMANDS = (
    ("compare", "rank systems, and test them against a baseline", _compare),
    ("correlate", "measure how well metrics agree with human ratings", _correlate),
    ("explain", "show which tokens or claims make up a score", _explain),
    ("select", "pick the candidate that agrees most with the others", _select),
    ("baseline", "fit a rescaling baseline on your corpus", _baseline),
    ("idf", "fit an IDF table on your corpus", _idf),
    ("generate", "send prompts to an OpenAI-compatible endpoint", _generate),
)
