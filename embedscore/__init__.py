"""BERTScore and SemScore on ONNX Runtime."""

from importlib import import_module
from typing import TYPE_CHECKING

from embedscore.errors import EmbedScoreError
from embedscore.version import __version__

if TYPE_CHECKING:
    from embedscore.metrics.bertscore import BERTScorer
    from embedscore.metrics.idf import IdfTable
    from embedscore.metrics.results import BERTScores, SemScores
    from embedscore.metrics.semscore import SemScorer

__all__ = [
    "BERTScorer",
    "BERTScores",
    "EmbedScoreError",
    "IdfTable",
    "SemScorer",
    "SemScores",
    "__version__",
]

# Imported on first use, so that `embedscore --help` does not wait for Numba.
_HOMES = {
    "BERTScorer": "bertscore",
    "BERTScores": "results",
    "IdfTable": "idf",
    "SemScorer": "semscore",
    "SemScores": "results",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'embedscore' has no attribute {name!r}")
        return getattr(import_module(f"embedscore.metrics.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
