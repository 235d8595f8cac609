"""A scorer as a reward function."""

import os
import threading
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from embedscore.client import Client
from embedscore.engine.forks import PerProcess
from embedscore.errors import EmbedScoreError
from embedscore.metrics.chunks import TooLongError
from embedscore.metrics.merge import FIXED_IDF, Merger
from embedscore.metrics.pairs import Row, is_list
from embedscore.metrics.results import Scores
from embedscore.metrics.scorers import check_names, make_scorer
from embedscore.metrics.settings import OVERFLOWS, one_of
from embedscore.rewards.rules import Rules, blank_the_endless, scorable

_loading = PerProcess(threading.Lock)
_loaded: dict[str, Merger] = {}


class Reward:
    """Goes into TRL's `reward_funcs`. Its methods serve verl and OpenRLHF.

    It pickles as its settings. The model loads at the first call, once in each process.

    Args:
        metric: "bertscore" or "semscore".
        model: As for the scorers.
        reference_column: The data set's column with a reference, or a list of them.
        url: An `embedscore serve` to use in place of a local model.
        score: "precision", "recall" or "f1". By default F1, or SemScore's similarity.
        floor: The least reward, which a blank completion gets.
        strip_reasoning: Score only what follows a <think> block. Or an opening and a closing tag.
        end_markers: Texts to remove from a completion's end. True takes those of common models.
        scorer_settings: As for the scorers, but `overflow` is "window" and `idf` cannot be True.
    """

    def __init__(
        self,
        metric: str = "bertscore",
        model: str | os.PathLike[str] | None = None,
        reference_column: str = "reference",
        url: str | None = None,
        *,
        score: str | None = None,
        floor: float = -1.0,
        strip_reasoning: bool | Sequence[str] = False,
        end_markers: bool | Sequence[str] = True,
        **scorer_settings: Any,
    ) -> None:
        check_names(metric, scorer_settings)
        settings = {"overflow": "window"} | {k: _fixed(v) for k, v in scorer_settings.items()}
        one_of("overflow", settings["overflow"], OVERFLOWS)
        if isinstance(idf := settings.get("idf"), bool | np.bool_) and idf:
            raise EmbedScoreError(FIXED_IDF)
        if url is not None:
            Client(url)  # checks the URL now
            if unused := sorted({*scorer_settings, *(["model"] if model else [])} - {"overflow"}):
                warnings.warn(
                    f"With url, the server's own settings hold, and not {', '.join(unused)}.",
                    stacklevel=2,
                )
        self._rules = Rules(metric, score, floor, strip_reasoning, end_markers)
        self._metric, self._model, self._settings = metric, model, settings
        self._column, self._url = reference_column, url
        self._key = repr([metric, model and os.fspath(model), sorted(settings.items())])
        self.__name__ = metric if score is None else f"{metric}_{score}"

    def __repr__(self) -> str:
        return f"<Reward {self.__name__} from {self._url or self._model or 'the default model'}>"

    def __call__(
        self, prompts: object = None, completions: object = None, **columns: Any
    ) -> list[float | None]:
        """TRL's protocol. A row with no reference gets None."""
        if self._column not in columns:
            raise EmbedScoreError(
                f"The reward got no column {self._column!r}, only: {', '.join(columns) or 'none'}. "
                "Set reference_column. TRL passes on no column named 'completion' or 'prompt'."
            )
        return self._rewards(self._rules.rows(completions, columns[self._column]))

    def compute_score(
        self,
        data_source: object = None,
        solution_str: str = "",
        ground_truth: object = None,
        extra_info: object = None,
        **_: object,
    ) -> float:
        """verl's protocol. A sample with no reference gets the floor."""
        [reward] = self._rewards(self._rules.rows([solution_str], [ground_truth]))
        if reward is None:
            warnings.warn("A sample has no ground_truth, so it gets the floor.", stacklevel=1)
        return self._rules.floor if reward is None else reward

    def reward_func(
        self, queries: Sequence[str], prompts: Sequence[str], labels: Sequence[Any], **_: object
    ) -> dict[str, Any]:
        """OpenRLHF's protocol. A sample with no label gets the floor, and is logged."""
        rows = self._rules.query_rows(queries, prompts, labels)
        return self._rules.for_openrlhf(self._rewards(rows))

    def _rewards(self, rows: list[Row]) -> list[float | None]:
        while True:
            try:
                return self._rules.rewards(rows, self._score(scorable(rows)))
            except TooLongError as error:
                blank_the_endless(rows, error, self._settings["overflow"])

    def _score(self, rows: list[Row]) -> Scores:
        sides = [row.candidate for row in rows], [row.references for row in rows]
        if self._url is not None:
            # A trainer had better wait out minutes of overload than stop.
            return Client(self._url, retries=40).score(*sides, overflow=self._settings["overflow"])
        with _loading.get():
            if self._key not in _loaded:
                _loaded[self._key] = Merger(
                    make_scorer(self._metric, self._model, **self._settings)
                )
        merger = _loaded[self._key]
        return merger.submit(rows).result() if len(rows) == 1 else merger.scorer.score(*sides)


def _fixed(setting: Any) -> Any:
    """A corpus as a plain list, which pickles and has a whole repr."""
    if is_list(setting) and isinstance(setting, Iterable):
        return [_fixed(item) for item in setting]
    return setting
