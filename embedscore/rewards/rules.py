"""From completions to rows, and from scores to rewards. The server uses these too."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from embedscore.errors import EmbedScoreError, describe
from embedscore.metrics.chunks import TooLongError
from embedscore.metrics.pairs import Row, ordered
from embedscore.metrics.results import Scores, score_columns
from embedscore.metrics.scorers import SCORE_NAMES
from embedscore.metrics.settings import one_of
from embedscore.rewards import texts


class Rules:
    def __init__(
        self,
        metric: str,
        score: str | None,
        floor: float,
        strip_reasoning: bool | Sequence[str],
        end_markers: bool | Sequence[str],
    ) -> None:
        self._score = SCORE_NAMES[metric][-1] if score is None else score
        one_of("score", self._score, SCORE_NAMES[metric])
        if not (isinstance(floor, int | float) and -1 <= floor < 1):
            raise EmbedScoreError(f"floor must be at least -1 and below 1, not {describe(floor)}.")
        self.floor = float(floor)
        self._tags = _strings("strip_reasoning", strip_reasoning, ("<think>", "</think>"))
        if len(self._tags) not in (0, 2):
            raise EmbedScoreError("strip_reasoning must be True, or an opening and a closing tag.")
        self._markers = _strings("end_markers", end_markers, texts.END_MARKERS)

    def rows(self, completions: object, references: object) -> list[Row]:
        """A row with no reference has an empty tuple of them."""
        sides = _aligned(completions=completions, references=references)
        rows = []
        for index, (completion, reference) in enumerate(sides):
            text = texts.message_text(completion, f"completions[{index}]")
            text = texts.without_reasoning(text, *self._tags) if self._tags else text
            group = texts.reference_texts(reference, f"references[{index}]")
            rows.append(Row(texts.without_end(text, self._markers).strip(), group))
        return rows

    def query_rows(self, queries: object, prompts: object, labels: object) -> list[Row]:
        """From OpenRLHF, whose query is the prompt and the completion together."""
        completions, references = [], []
        for index, sides in enumerate(_aligned(queries=queries, prompts=prompts, labels=labels)):
            query, prompt, label = sides
            if not (isinstance(query, str) and isinstance(prompt, str)):
                raise EmbedScoreError(f"Query and prompt {index} must be texts: {describe(sides)}.")
            completions.append(texts.after_prompt(query, prompt, f"query[{index}]"))
            references.append(label)
        return self.rows(completions, references)

    def rewards(self, rows: Sequence[Row], scores: Scores) -> list[float | None]:
        """`scores` are those of `scorable(rows)`."""
        name = self._score
        if name not in (columns := score_columns(scores)):
            raise EmbedScoreError(
                f"The server gives no {name}: it runs {scores.signature}. Set metric to match."
            )
        values = np.where(scores.empty, self.floor, np.clip(columns[name], self.floor, 1.0))
        return [v if row.references else None for row, v in zip(rows, values.tolist(), strict=True)]

    def for_openrlhf(self, rewards: Sequence[float | None]) -> dict[str, Any]:
        values = [self.floor if reward is None else reward for reward in rewards]
        missing = [float(reward is None) for reward in rewards]
        return {"rewards": values, "scores": values, "extra_logs": {"no_reference": missing}}


def scorable(rows: Sequence[Row]) -> list[Row]:
    return [row if row.references else Row("", ("",)) for row in rows]


def blank_the_endless(rows: list[Row], error: TooLongError, overflow: str) -> None:
    """A completion too long even for windows gets the floor, so that training goes on."""
    if overflow != "window" or error.reference is not None:
        raise error
    rows[error.row] = rows[error.row]._replace(candidate="")


def _aligned(**sides: object) -> list[tuple[Any, ...]]:
    lists = {name: list(ordered(side, name)) for name, side in sides.items()}
    if len(set(map(len, lists.values()))) > 1:
        counts = " and ".join(f"{len(values)} {name}" for name, values in lists.items())
        raise EmbedScoreError(f"There are {counts}. Give one of each for every sample.")
    return list(zip(*lists.values(), strict=True))


def _strings(name: str, value: object, usual: Sequence[str]) -> Sequence[str]:
    if value is None or isinstance(value, bool):
        return usual if value else ()
    given = [value] if isinstance(value, str) else list(ordered(value, name))
    if not all(isinstance(item, str) and item for item in given):
        raise EmbedScoreError(f"{name} must be True, False or texts, not {describe(value)}.")
    return [str(item) for item in given]
