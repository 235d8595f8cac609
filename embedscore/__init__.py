"""Scores generated text by meaning, on ONNX Runtime.

    scores = BERTScorer().score(["It rained."], ["It was wet."])
    scores.precision, scores.recall, scores.f1

Each other metric has a scorer of the same shape, such as `CorrectnessScorer`. The modules
`analysis`, `client`, `compat`, `ray` and `rewards` build on them. Every refusal is an
`EmbedScoreError`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from embedscore.errors import EmbedScoreError
from embedscore.kept import release_models
from embedscore.version import __version__

if TYPE_CHECKING:
    from embedscore.jobs.table import score_table
    from embedscore.metrics.bartscore import BARTScorer, BARTScores
    from embedscore.metrics.bertscore import BERTScorer
    from embedscore.metrics.bleurt import BLEURTScorer, BLEURTScores
    from embedscore.metrics.correctness import CorrectnessScorer, CorrectnessScores
    from embedscore.metrics.faithfulness import FaithfulnessScorer, FaithfulnessScores
    from embedscore.metrics.geval import GEvalScorer, GEvalScores
    from embedscore.metrics.idf import IdfTable
    from embedscore.metrics.lexical import BLEUScorer, ChrFScorer, METEORScorer, ROUGELScorer
    from embedscore.metrics.matching import BERTScores
    from embedscore.metrics.results import Claim
    from embedscore.metrics.semscore import SemScorer, SemScores

__all__ = [
    "BARTScorer",
    "BARTScores",
    "BERTScorer",
    "BERTScores",
    "BLEURTScorer",
    "BLEURTScores",
    "BLEUScorer",
    "ChrFScorer",
    "Claim",
    "CorrectnessScorer",
    "CorrectnessScores",
    "EmbedScoreError",
    "FaithfulnessScorer",
    "FaithfulnessScores",
    "GEvalScorer",
    "GEvalScores",
    "IdfTable",
    "METEORScorer",
    "ROUGELScorer",
    "SemScorer",
    "SemScores",
    "__version__",
    "release_models",
    "score_table",
]

# Imported on first use, so that `import embedscore` is instant.
_HOMES = {
    "BARTScorer": "metrics.bartscore",
    "BARTScores": "metrics.bartscore",
    "BERTScorer": "metrics.bertscore",
    "BERTScores": "metrics.matching",
    "BLEURTScorer": "metrics.bleurt",
    "BLEURTScores": "metrics.bleurt",
    "BLEUScorer": "metrics.lexical",
    "ChrFScorer": "metrics.lexical",
    "Claim": "metrics.results",
    "CorrectnessScorer": "metrics.correctness",
    "CorrectnessScores": "metrics.correctness",
    "FaithfulnessScorer": "metrics.faithfulness",
    "FaithfulnessScores": "metrics.faithfulness",
    "GEvalScorer": "metrics.geval",
    "GEvalScores": "metrics.geval",
    "IdfTable": "metrics.idf",
    "METEORScorer": "metrics.lexical",
    "ROUGELScorer": "metrics.lexical",
    "SemScorer": "metrics.semscore",
    "SemScores": "metrics.semscore",
    "score_table": "jobs.table",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'embedscore' has no attribute {name!r}")
        return getattr(import_module(f"embedscore.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
