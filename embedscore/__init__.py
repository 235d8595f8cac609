"""Scores generated text by meaning, on ONNX Runtime.

    scores = BERTScorer().score(["It rained."], ["It was wet."])
    scores.precision, scores.recall, scores.f1

`SemScorer` compares sentence embeddings instead. The modules `analysis`, `client`, `compat`, `ray`
and `rewards` build on the two. Every refusal is an `EmbedScoreError`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from embedscore.errors import EmbedScoreError
from embedscore.kept import release_models
from embedscore.version import __version__

if TYPE_CHECKING:
    from embedscore.metrics.bertscore import BERTScorer
    from embedscore.metrics.correctness import CorrectnessScorer, CorrectnessScores
    from embedscore.metrics.faithfulness import FaithfulnessScorer, FaithfulnessScores
    from embedscore.metrics.idf import IdfTable
    from embedscore.metrics.matching import BERTScores
    from embedscore.metrics.results import Claim
    from embedscore.metrics.semscore import SemScorer, SemScores

__all__ = [
    "BERTScorer",
    "BERTScores",
    "Claim",
    "CorrectnessScorer",
    "CorrectnessScores",
    "EmbedScoreError",
    "FaithfulnessScorer",
    "FaithfulnessScores",
    "IdfTable",
    "SemScorer",
    "SemScores",
    "__version__",
    "release_models",
]

# Imported on first use, so that `import embedscore` is instant.
_HOMES = {
    "BERTScorer": "bertscore",
    "BERTScores": "matching",
    "Claim": "results",
    "CorrectnessScorer": "correctness",
    "CorrectnessScores": "correctness",
    "FaithfulnessScorer": "faithfulness",
    "FaithfulnessScores": "faithfulness",
    "IdfTable": "idf",
    "SemScorer": "semscore",
    "SemScores": "semscore",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'embedscore' has no attribute {name!r}")
        return getattr(import_module(f"embedscore.metrics.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
