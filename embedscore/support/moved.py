"""Where the names of earlier releases are now, so that their imports and pickles keep working."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# The module that a release had, today's module, and the names that went from one to the other.
MOVED = [
    ("analysis.comparison", ".analysis.comparison.significance", "Comparison SystemResult"),
    ("analysis.correlation", ".analysis.correlation.coefficients", "Agreement MetricResult"),
    ("analysis.explanation", ".analysis.explanation.alignment", "Alignment Token"),
    ("analysis.explanation", ".analysis.explanation.explanations", "Explanation"),
    ("analysis.generation", ".remote.chat", "Answer generate"),
    ("chat", ".remote.chat", "Answer"),
    ("judge", ".metrics.geval.judge", "JudgeSettings"),
    ("metrics.baseline", ".metrics.bertscore.baseline", "Baseline FittedBaseline"),
    ("metrics.bertscore", ".metrics.bertscore.scorer", "BERTScorer"),
    ("metrics.correctness", ".metrics.correctness.scorer", "CorrectnessScorer _Correctness"),
    ("metrics.correctness", ".metrics.correctness.scorer", "CorrectnessScores"),
    ("metrics.faithfulness", ".metrics.faithfulness.scorer", "FaithfulnessScorer _Faithfulness"),
    ("metrics.faithfulness", ".metrics.faithfulness.scorer", "FaithfulnessScores"),
    ("metrics.geval", ".metrics.geval.scorer", "GEvalScorer GEvalScores"),
    ("metrics.idf", ".metrics.bertscore.idf", "IdfTable Weighting"),
    ("metrics.lexical", ".metrics.lexical.scorer", "BLEUScorer BLEUScores ChrFScorer ChrFScores"),
    ("metrics.lexical", ".metrics.lexical.scorer", "METEORScorer METEORScores"),
    ("metrics.lexical", ".metrics.lexical.scorer", "ROUGELScorer ROUGELScores"),
    ("metrics.matching", ".metrics.bertscore.matching", "BERTScores"),
    ("metrics.metric", ".metrics.base.metric", "Metric Option register"),
    ("metrics.metric", ".metrics.base.results", "Field"),
    ("metrics.model", ".metrics.base.model", "_restore"),
    ("metrics.results", ".metrics.base.results", "CorpusScore Scores"),
    ("metrics.results", ".metrics.base.signatures", "make_signature"),
    ("metrics.results", ".metrics.bertscore.matching", "BERTScores"),
    ("metrics.results", ".metrics.faithfulness.claims", "Claim"),
    ("metrics.results", ".metrics.semscore", "SemScores"),
    ("metrics.rubrics", ".metrics.geval.rubrics", "Rubric"),
    ("metrics.scorer", ".metrics.base.scorer", "Scorer"),
    ("metrics.settings", ".metrics.base.settings", "Settings"),
    ("web", ".remote.endpoint", "Endpoint"),
    ("web", "urllib.request", "_StayPut=HTTPRedirectHandler"),  # in a pickled client, and unused
]


def forwarding(module: str) -> Callable[[str], object]:
    """The `__getattr__` of a module from which names have moved."""

    def find(name: str) -> object:
        for old, new, names in MOVED:
            for former, _, current in (each.partition("=") for each in names.split()):
                if (f"embedscore.{old}", former) == (module, name):
                    return getattr(import_module(new, "embedscore"), current or former)
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return find


class _FormerModules:
    """Makes a module that is gone when it is imported. Python asks this finder last."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        is_former = any(name == f"embedscore.{old}" for old, _, _ in MOVED)
        return ModuleSpec(name, self) if is_former else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """An ordinary empty module will do."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = forwarding(module.__name__)


def keep_former_modules_importable() -> None:
    sys.meta_path.append(_FormerModules())
