"""`embedscore baseline`."""

from argparse import ArgumentParser, Namespace

from embedscore.analysis.fitting import fit_baseline
from embedscore.cli import flags
from embedscore.cli.commands import idf
from embedscore.cli.terminal import TERMINAL
from embedscore.engine.progress import watching


def add_arguments(parser: ArgumentParser) -> None:
    idf.add_arguments(parser)
    add = parser.add_argument
    text = "random pairs to score (default: 1000)"
    add("--pairs", dest="count", type=flags.positive, default=1000, metavar="N", help=text)
    add("--seed", type=int, default=0, help="(default: 0)")
    add("--idf", metavar="TABLE", help="the IDF table that you will score with")


def run(arguments: Namespace) -> None:
    bar = TERMINAL.progress("Scoring", "pairs", arguments.count)
    with idf.corpus(arguments) as (scorer, texts), bar as advance, watching(advance):
        baseline = fit_baseline(scorer, texts, pairs=arguments.count, seed=arguments.seed)
    baseline.save(arguments.output)
    names = ("pairs", "layer", "precision", "recall", "f1")
    idf.summarise({name: getattr(baseline, name) for name in names}, "--rescale", arguments)
