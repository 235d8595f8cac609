"""`embedscore baseline`."""

from argparse import Namespace

from embedscore.analysis.fitting import fit_baseline
from embedscore.cli import common
from embedscore.cli.idf import corpus, summarise


def run(arguments: Namespace) -> None:
    with corpus(arguments) as (scorer, texts), common.progress_bar(arguments.count):
        baseline = fit_baseline(scorer, texts, pairs=arguments.count, seed=arguments.seed)
    baseline.save(arguments.output)
    names = ("pairs", "layer", "precision", "recall", "f1")
    summarise({name: getattr(baseline, name) for name in names}, "--rescale", arguments)
