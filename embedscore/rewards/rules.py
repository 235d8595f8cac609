"""From completions to rows, and from scores to rewards. The server uses these too."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import numpy as np

from embedscore.errors import EmbedScoreError, describe, warn
from embedscore.metrics.base.metric import Lowest, Metric, find_metric, metric_of
from embedscore.metrics.base.results import Scores
from embedscore.rewards.queries import after_prompt
from embedscore.support.migrations import migrated
from embedscore.text import ground_truth
from embedscore.text.chat_templates import last_question
from embedscore.text.conversation import split_chat
from embedscore.text.messages import message_text
from embedscore.text.reasoning import REQUIRED, USUAL_TAGS, Tags, opens_reasoning
from embedscore.text.rows import CHECKER, QUESTION, REFERENCE, Column, Row, is_list, ordered

_PROMPT = ("prompt", "prompts")
_BLANK = Row("", ("",), "", ("",))


class MissingColumnError(EmbedScoreError):
    """The reward's settings name a column that the trainer does not pass."""


class OpenRlhfReply(TypedDict):
    rewards: list[float]
    scores: list[float]
    extra_logs: dict[str, list[float]]


@migrated
class Rules:
    def __init__(
        self,
        metric: str,
        score: str | None,
        floor: float,
        strip_reasoning: bool | str | Sequence[str],
        end_markers: bool | Sequence[str],
        question_column: str | bool | None = None,
        checker_column: str | None = None,
    ) -> None:
        if checker_column and CHECKER not in find_metric(metric).columns:
            raise EmbedScoreError(f"{metric} has no checkers. Drop checker_column.")
        self._checker_column = checker_column
        if question_column and QUESTION not in find_metric(metric).columns:
            raise EmbedScoreError(f"{metric} reads no question. Do not name one.")
        self._question_column = _PROMPT[0] if question_column is True else question_column or None
        self._may_ask_the_prompt = question_column is None
        field = find_metric(metric).field(score)
        least = min(field.low, -1)
        if isinstance(floor, Lowest):
            floor = field.low
        if not (isinstance(floor, int | float) and least <= floor < field.high):
            raise EmbedScoreError(
                f"floor must be at least {least:g} and below {field.high:g}, not {describe(floor)}."
            )
        self.floor = float(floor)
        self._metric = metric
        self._score = field.name
        self._ceiling = field.high
        self._needs_reasoning = strip_reasoning == REQUIRED
        self._tag_pairs = _tag_pairs(True if self._needs_reasoning else strip_reasoning)
        is_switch = end_markers is None or isinstance(end_markers, bool)
        self._markers = bool(end_markers) if is_switch else _strings("end_markers", end_markers)

    @property
    def metric(self) -> Metric:
        return find_metric(self._metric)

    @property
    def truth(self) -> Column | None:
        """The column that a trainer's ground truth fills."""
        return next(iter(self.metric.columns[1:]), None)

    @property
    def other_columns(self) -> dict[Column, str]:
        """The metric's further columns, with their names in a trainer's data."""
        names = {column: column.name for column in self.metric.columns[1:] if column != self.truth}
        if self._question_column is not None:
            is_prompt = self._question_column in _PROMPT
            names[QUESTION] = _PROMPT[0] if is_prompt else self._question_column
        names.pop(CHECKER, None)  # a data set's column counts only if it is named
        return names | ({CHECKER: self._checker_column} if self._checker_column else {})

    def needs(self, column: Column | None) -> bool:
        """Whether it is the ground truth, and the metric cannot do without."""
        return column == self.truth and column in self.metric.reads

    def rows(self, completions: object, truths: object, others: Mapping[str, object]) -> list[Row]:
        """`others` may have a list for any other column that the metric reads, under its name."""
        given = {self.truth: truths} if self.truth else {}
        given |= {column: others.get(name) for column, name in self.other_columns.items()}
        prompts = others.get(_PROMPT[0])
        if self._may_ask_the_prompt and QUESTION in self.metric.columns:
            given[QUESTION] = _questions(given[QUESTION], prompts)
        if self._question_column is not None and given[QUESTION] is None:
            raise MissingColumnError(
                f"The reward got no {self._question_column!r} to take as the question. Set "
                "question_column to 'prompt', a column for TRL, or a key of verl's extra_info."
            )
        if self._checker_column and given[CHECKER] is None:
            raise MissingColumnError(
                f"The reward got no {self._checker_column!r} to take as the checker. Set "
                "checker_column to a column for TRL, or to a key of verl's extra_info."
            )
        columns = [c for c, values in given.items() if values is not None or self.needs(c)]
        sides = _aligned(completions=completions, **{c.plural: given[c] for c in columns})
        opened = [opens_reasoning(each, self._tag_pairs) for each in _listed(prompts, len(sides))]
        rows = []
        for index, (completion, *values) in enumerate(sides):
            parts: dict[str, Any] = {}
            for column, value in zip(columns, values, strict=True):
                if column == QUESTION:
                    parts["history"], value = split_chat(value)[1], last_question(value)
                is_an_empty_retrieval = column.takes_records and is_list(value) and not list(value)
                value = ground_truth.as_sources(value) if column.takes_records else value
                found = ground_truth.truth_texts(value, f"{column.plural}[{index}]")
                # A reference is cut as a completion is, so that the same text gets the top score.
                cut = self._answer if column == REFERENCE else str.strip
                kept = tuple(filter(None, map(cut, found)))
                kept = ("",) if is_an_empty_retrieval else kept
                parts[column.attribute] = kept if column.is_list else " ".join(kept)
            text = message_text(completion, f"completions[{index}]")
            answer = self._answer(text, self._needs_reasoning or opened[index])
            rows.append(Row(answer, **parts))
        return rows

    def query_rows(self, queries: object, prompts: object, labels: object) -> list[Row]:
        """From OpenRLHF, whose query is the prompt and the completion together.

        It hides a reward's exception, and fails later for want of the reward. So a sample that
        cannot be read becomes a row with no reference.
        """
        rows = []
        for sides in _aligned(queries=queries, prompts=prompts, labels=labels):
            query, prompt, label = sides
            try:
                if not (isinstance(query, str | None) and isinstance(prompt, str)):
                    raise EmbedScoreError(
                        f"A query and its prompt must be texts: {describe(sides)}."
                    )
                completion = query and after_prompt(query, prompt, "A query")
                rows += self.rows([completion], [label], {_PROMPT[0]: [prompt]})
            except MissingColumnError:
                raise
            except EmbedScoreError as error:
                warn(f"{error} That sample gets the floor.")
                rows.append(Row(""))
        return rows

    def scorable(self, rows: Sequence[Row]) -> list[Row]:
        """With a blank in place of any row that lacks what the metric needs."""
        return [row if self._is_whole(row) else _BLANK for row in rows]

    def rewards(self, rows: Sequence[Row], scores: Scores) -> list[float | None]:
        """`scores` are those of `scorable(rows)`."""
        metric = metric_of(scores)
        is_computed = metric.main_in(scores.signature) in (metric.main, self._score)
        if metric is not self.metric or not is_computed:
            raise EmbedScoreError(
                f"The server gives no {self._score}: it runs {scores.signature}. Set metric to "
                "match."
            )
        held = np.clip(metric.values(scores, self._score), self.floor, self._ceiling)
        values = np.where(scores.empty, self.floor, held).tolist()
        return [
            value if self._is_whole(row) and not math.isnan(value) else None
            for row, value in zip(rows, values, strict=True)
        ]

    def for_openrlhf(self, rewards: Sequence[float | None]) -> OpenRlhfReply:
        values = [self.floor if reward is None else reward for reward in rewards]
        missing = [float(reward is None) for reward in rewards]
        return OpenRlhfReply(rewards=values, scores=values, extra_logs={"no_reference": missing})

    def _answer(self, text: str, needs_reasoning: bool = False) -> str:
        return ground_truth.trimmed(text, self._tag_pairs, self._markers, needs_reasoning)

    def _is_whole(self, row: Row) -> bool:
        return all(column.of(row) for column in self.metric.reads[1:])


def _aligned(**sides: object) -> list[tuple[Any, ...]]:
    lists = {name: list(ordered(side, name)) for name, side in sides.items()}
    if len(set(map(len, lists.values()))) > 1:
        counts = " and ".join(f"{len(values)} {name}" for name, values in lists.items())
        raise EmbedScoreError(f"There are {counts}. Give one of each for every sample.")
    return list(zip(*lists.values(), strict=True))


def _listed(values: object, count: int) -> list[Any]:
    """Any list of another length is no sample's."""
    listed = list(values) if is_list(values) else []
    return listed if len(listed) == count else [None] * count


def _questions(questions: object, prompts: object) -> object:
    """A sample with no question of its own has its prompt's. Token ids hold none."""
    if not is_list(prompts):
        return questions
    asked = [each if isinstance(last_question(each), str) else None for each in prompts]
    if not is_list(questions):
        return asked
    own = list(questions)
    pairs = zip(own, _listed(asked, len(own)), strict=True)
    return [prompt if question is None else question for question, prompt in pairs]


def _tag_pairs(rule: object) -> Tags:
    if rule is None or isinstance(rule, bool):
        return USUAL_TAGS if rule else ()
    tags = _strings("strip_reasoning", rule)
    if len(tags) != 2:
        raise EmbedScoreError(
            f"strip_reasoning must be True, False, {REQUIRED!r}, or an opening and a closing tag."
        )
    return [tags]


def _strings(name: str, value: object) -> Sequence[str]:
    given = [value] if isinstance(value, str) else list(ordered(value, name))
    if not all(isinstance(item, str) and item for item in given):
        raise EmbedScoreError(f"{name} must be True, False or texts, not {describe(value)}.")
    return [str(item) for item in given]
