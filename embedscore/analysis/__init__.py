"""From scores to decisions. See docs/analysis.md."""

from embedscore.analysis.calibration.calibrating import calibrate
from embedscore.analysis.comparison.from_files import compare_files
from embedscore.analysis.comparison.significance import compare
from embedscore.analysis.correlation.coefficients import correlate
from embedscore.analysis.correlation.sweeps import sweep
from embedscore.analysis.explanation.explanations import explain
from embedscore.analysis.fitting import fit_baseline, fit_idf
from embedscore.analysis.gate.checking import check
from embedscore.analysis.selection import all_pairs, select
from embedscore.metrics.lexical.scorer import lexical_scores
from embedscore.remote.chat import generate

__all__ = [
    "all_pairs",
    "calibrate",
    "check",
    "compare",
    "compare_files",
    "correlate",
    "explain",
    "fit_baseline",
    "fit_idf",
    "generate",
    "lexical_scores",
    "select",
    "sweep",
]
