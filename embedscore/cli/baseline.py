"""`embedscore baseline`."""

from argparse import Namespace

from embedscore.analysis.fitting import fit_baseline
from embedscore.cli.idf import corpus, summarise
from embedscore.cli.terminal import TERMINAL
from embedscore.engine.progress import watching


def run(arguments: Namespace) -> None:
    bar = TERMINAL.progress("Scoring", "pairs", arguments.count)
    with corpus(arguments) as (scorer, texts), bar as advance, watching(advance):
        baseline = fit_baseline(scorer, texts, pairs=arguments.count, seed=arguments.seed)
    baseline.save(arguments.output)
    names = ("pairs", "layer", "precision", "recall", "f1")
    summarise({name: getattr(baseline, name) for name in names}, "--rescale", arguments)
