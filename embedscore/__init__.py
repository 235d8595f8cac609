"""Scores generated text by meaning, on ONNX Runtime.

    scores = BERTScorer().score(["It rained."], ["It was wet."])
    scores.precision, scores.recall, scores.f1

Each other metric has a scorer of the same shape, such as `CorrectnessScorer`. The modules
`analysis`, `client`, `compat`, `ray` and `rewards` build on them. Every refusal, such as of a wrong
setting or of a model that cannot be had, is an `EmbedScoreError`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from embedscore.errors import EmbedScoreError
from embedscore.support.loaded_models import release_models
from embedscore.support.migrations import keep_former_modules_importable
from embedscore.version import __version__

if TYPE_CHECKING:
    from embedscore.jobs.table import score_table
    from embedscore.metrics.bartscore import BARTScorer, BARTScores
    from embedscore.metrics.bertscore.idf import IdfTable
    from embedscore.metrics.bertscore.matching import BERTScores
    from embedscore.metrics.bertscore.scorer import BERTScorer
    from embedscore.metrics.bleurt import BLEURTScorer, BLEURTScores
    from embedscore.metrics.correctness.scorer import CorrectnessScorer, CorrectnessScores
    from embedscore.metrics.faithfulness.claims import Claim
    from embedscore.metrics.faithfulness.scorer import FaithfulnessScorer, FaithfulnessScores
    from embedscore.metrics.geval.scorer import GEvalScorer, GEvalScores
    from embedscore.metrics.lexical.scorer import BLEUScorer, ChrFScorer, METEORScorer, ROUGELScorer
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
    "jobs.table": ["score_table"],
    "metrics.bartscore": ["BARTScorer", "BARTScores"],
    "metrics.bertscore.idf": ["IdfTable"],
    "metrics.bertscore.scorer": ["BERTScorer", "BERTScores"],
    "metrics.bleurt": ["BLEURTScorer", "BLEURTScores"],
    "metrics.correctness.scorer": ["CorrectnessScorer", "CorrectnessScores"],
    "metrics.faithfulness.scorer": ["Claim", "FaithfulnessScorer", "FaithfulnessScores"],
    "metrics.geval.scorer": ["GEvalScorer", "GEvalScores"],
    "metrics.lexical.scorer": ["BLEUScorer", "ChrFScorer", "METEORScorer", "ROUGELScorer"],
    "metrics.semscore": ["SemScorer", "SemScores"],
}

keep_former_modules_importable()  # for pickles

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"embedscore.{module}"), name)
        raise AttributeError(f"module 'embedscore' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
