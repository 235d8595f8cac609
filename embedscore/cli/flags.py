"""Groups of flags that several commands take."""

import math
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

METRICS = ("bertscore", "semscore")


def finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ArgumentTypeError(f"{text} is not a finite number")
    return number


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ArgumentTypeError(f"{text} is not 1 or more")
    return number


def pairs(parser: ArgumentParser) -> None:
    parser.add_argument(
        "pairs",
        nargs="?",
        metavar="PAIRS",
        help="a table: JSON Lines, JSON, CSV, TSV, xlsx or Parquet; - for standard input",
    )
    aligned(parser)
    fields(parser)


def aligned(parser: ArgumentParser, *, references: bool = True) -> None:
    add = parser.add_argument_group("line-aligned files").add_argument
    add("-c", "--candidates", metavar="FILE", action="append", help="a candidate on each line")
    if references:
        text = "a reference on each line; repeat for several references"
        add("-r", "--references", metavar="FILE", action="extend", nargs="+", help=text)


def fields(parser: ArgumentParser, *names: str) -> None:
    add = parser.add_argument_group("reading").add_argument
    for name in names or ("candidate", "reference"):
        several = name in ("reference", "candidates")
        name = name.removesuffix("s")
        add(
            f"--{name}-field",
            metavar="NAME",
            action="append" if several else "store",
            help=f"the {name}'s column{'; may be repeated' * several} (default: by usual names)",
        )
    add("--encoding", help="of text files (default: Unicode, or else Windows-1252)")
    add("--sheet", metavar="NAME", help="of a workbook with several")


def output(parser: ArgumentParser, *formats: str) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--format", choices=formats, help="(default: from the name of -o, or else table)")
    add("-o", "--output", metavar="FILE", type=Path, help="write here instead of standard output")
    parser.set_defaults(formats=formats)


def runtime(parser: ArgumentParser, *, dtype: bool = True) -> None:
    add = parser.add_argument_group("runtime").add_argument
    add("--device", default="auto", help="auto (default), cpu, cuda, cuda:N or tensorrt")
    if dtype:
        text = (
            "fp32 (exact), int8 (CPU), fp16 (GPU) or auto (default: by device, or a bundle's own)"
        )
        add("--dtype", default="auto", help=text)
    add("--revision", help="a branch, tag or commit on the Hub")


def running(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("resources and long texts").add_argument
    add("--threads", type=int, metavar="N", help="cores to use (default: all allowed)")
    add("--cache-mb", type=int, metavar="N", help="memory for recent references (default: 64)")
    add("--gpu-memory-mb", type=int, metavar="N", help="a cap on GPU memory")
    add("--max-length", type=int, metavar="N", help="window in tokens (default: the model's)")
    add("--overflow", help="for longer texts: truncate (default), error or window")


def scorer(parser: ArgumentParser, *, semscore: bool = True, weights: bool = True) -> None:
    add = parser.add_argument_group("model").add_argument
    if semscore:
        add("--metric", choices=METRICS, default="bertscore", help="(default: bertscore)")
        add("--pooling", help="for SemScore: mean or cls (default: the model's own)")
    else:
        add("--metric", choices=METRICS[:1], default="bertscore", help="only BERTScore has this")
    add("--model", help="a Hub name, a checkpoint folder or a bundle")
    add("--layer", type=int, metavar="N", help="for BERTScore (default: the model's tuned layer)")
    runtime(parser)
    running(parser)
    bertscore(parser, weights=weights)


def bertscore(parser: ArgumentParser, *, weights: bool = True) -> None:
    add = parser.add_argument_group("BERTScore").add_argument
    add("--lang", help="language code; picks the default model and the baseline (default: en)")
    add("--tokenizer", help="slow (default), or fast as in bert-score on transformers 5")
    if not weights:
        return
    text = "weigh tokens by IDF, from all the references or from a saved table"
    add("--idf", nargs="?", const=True, metavar="TABLE", help=text)
    add("--idf-corpus", metavar="FILE", help="weigh tokens by IDF from this file, a text a line")
    text = "rescale with the published baseline, or with a baseline file"
    add("--rescale", nargs="?", const=True, metavar="BASELINE", help=text)
