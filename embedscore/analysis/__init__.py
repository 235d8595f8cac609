"""From scores to decisions. See docs/analysis.md."""

from embedscore.analysis.comparison import compare
from embedscore.analysis.correlation import correlate
from embedscore.analysis.explanation import explain
from embedscore.analysis.fitting import fit_baseline, fit_idf
from embedscore.analysis.lexical import lexical_scores
from embedscore.analysis.selection import all_pairs, select
from embedscore.chat import generate

__all__ = [
    "all_pairs",
    "compare",
    "correlate",
    "explain",
    "fit_baseline",
    "fit_idf",
    "generate",
    "lexical_scores",
    "select",
]
