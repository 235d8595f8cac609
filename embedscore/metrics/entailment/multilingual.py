"""A second model, for the rows that an English one would take for anything."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from embedscore.bundles import catalog
from embedscore.errors import EmbedScoreError, describe
from embedscore.metrics.base.core import Core
from embedscore.metrics.base.metric import Metric, Option, find_metric
from embedscore.metrics.base.model import Model
from embedscore.metrics.base.settings import Settings
from embedscore.metrics.entailment.inference import inference_labels, open_inference
from embedscore.support.forks import process_lock
from embedscore.text.languages.identification import are_english
from embedscore.text.rows import UnusableRowError

MultilingualModel = str | os.PathLike[str] | bool | None
_ENGLISH_ONLY = re.compile(
    r"(?<![a-z])(?<!xlm-)(?:deberta|(?:distil)?(?:ro)?bert(?:a|-base|-large)|modernbert|bart|albert)"
    r"(?![a-z])",
    re.IGNORECASE,
)
_OTHER_LANGUAGES = re.compile(r"multi(?!nli|_nli)|xnli|chinese|japanese", re.IGNORECASE)
_opening = process_lock()

OPTION = Option(
    "multilingual_model",
    "for rows in other languages than English, or none (default: mDeBERTa-v3-base)",
    parse=lambda text: False if text == "none" else text,
    metavar="MODEL",
)


class NoModelError(UnusableRowError):
    """The multilingual model cannot be had."""


@dataclass(eq=False)
class Multilingual:
    """It loads at the first row that needs it, and pickles as its name."""

    place: str | Path
    metric: str
    settings: Settings
    _model: Model | None = field(default=None, init=False)

    @property
    def name(self) -> str:
        return self.place.name if isinstance(self.place, Path) else self.place

    def model_like(self, main: Model) -> Model:
        """Under the same rule for long texts."""
        with _opening.get():
            self._model = self._model or self._open(main)
        return self._model.with_overflow(main.settings.overflow)

    def _open(self, main: Model) -> Model:
        try:
            metric = find_metric(self.metric)
            return open_inference(self.place, metric, self.settings, inference_labels)
        except EmbedScoreError as error:
            raise NoModelError(
                f"A row is not in English, and {main.name} reads only that. Such rows go to "
                f"{self.place}, which cannot be loaded. Download it, or set multilingual_model "
                f"to a copy or a bundle of it. {error}"
            ) from error

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_model": None}


def beside(main: Model, given: MultilingualModel, metric: Metric) -> Multilingual | None:
    """By default, a main model that is not known to be English is trusted with every row."""
    if not isinstance(given, str | os.PathLike | bool | None):
        raise EmbedScoreError(
            f"multilingual_model must be a model's name or folder, or False, not {describe(given)}."
        )
    is_english = _ENGLISH_ONLY.search(main.name) and not _OTHER_LANGUAGES.search(main.name)
    if given is False or (given is None and not is_english):
        return None
    name = catalog.MOST_LANGUAGES_INFERENCE if isinstance(given, bool | None) else given
    place = Path(name).resolve() if Path(name).is_dir() else os.fspath(name)
    return Multilingual(place, metric.name, replace(main.settings, revision=None))


@dataclass(frozen=True, eq=False)
class InferenceCore(Core):
    """Chooses the model for each row by itself, so that no score depends on its batch."""

    multilingual: Multilingual | None = None

    def needs_multilingual(self, texts: Iterable[str]) -> bool:
        return self.multilingual is not None and not are_english(texts)

    def model_for(self, is_foreign: bool) -> Model:
        return (
            self.multilingual.model_like(self.model)
            if self.multilingual and is_foreign
            else self.model
        )

    def signed(self, **of_metric: object) -> str:
        second = {"multilingual": self.multilingual.name} if self.multilingual else {}
        return self.model.signature(**second, **of_metric)
