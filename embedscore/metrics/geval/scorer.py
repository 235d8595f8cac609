"""G-Eval (Liu et al., 2023): a language model's rating by a criterion."""

import json
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedscore.engine import progress
from embedscore.errors import EmbedScoreError, describe, one_of, whole_number
from embedscore.metrics.base.metric import Metric, Option, register
from embedscore.metrics.base.results import Field, Scores, indexed_as
from embedscore.metrics.base.scorer import Scorer
from embedscore.metrics.base.signatures import make_signature
from embedscore.metrics.geval.judge import Judge, JudgeSettings, MeanRating
from embedscore.metrics.geval.ratings import HIGHEST, LOWEST
from embedscore.metrics.geval.rubrics import RUBRICS, USUAL_STEPS, Rubric, as_chat, wording
from embedscore.remote.chat import key_for
from embedscore.support.checksums import digest
from embedscore.support.migrations import migrated
from embedscore.text.normal_form import normalised_row
from embedscore.text.overflow import Place
from embedscore.text.reader import MOST_CHARACTERS
from embedscore.text.reasoning import check_rule, in_a_signature, only_answers
from embedscore.text.rows import (
    CANDIDATE,
    REFERENCE,
    SOURCE,
    Row,
    Texts,
    UnusableRowError,
    clean_texts,
    read_columns,
)

_METHODS = ("auto", "weighted", "sampled")


@migrated
@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class GEvalScores(Scores):
    """What `GEvalScorer.score` returns. Each array has an entry for each candidate, in order.

    Attributes:
        geval: The mean rating, from 1 to 5. NaN where it failed.
        failed: Whether the request failed, or its reply had no rating.
        truncated: Never set, since every text is sent whole.
        empty: Whether the candidate was blank. Then it gets 1, and nothing is asked.
        signature: Every setting that moves a score. Compare only scores with the same one.
        sampled: Whether the rating is the mean of samples, for want of probabilities.
    """

    geval: NDArray[np.float64]
    failed: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    empty: NDArray[np.bool_]
    signature: str
    sampled: NDArray[np.bool_]


@migrated
class GEvalScorer(Scorer):
    """Has a language model rate texts, through an OpenAI-compatible endpoint.

    One scorer may be called from many threads, and pickled. Its pickle holds no key.

    Args:
        model: A model's name at the endpoint.
        endpoint: The base URL, which usually ends in /v1.
        criterion: "coherence", "consistency", "fluency", "relevance", or your own in a sentence.
        steps: How to judge it, in place of ours.
        samples: How many ratings are averaged, where the endpoint gives no probabilities.
        max_tokens: For a reply. A model that reasons first needs far more.
        answers: A file that keeps each answer as it comes. None in it is asked for again.
        api_key_env: The variable that holds the key. By default OPENAI_API_KEY, which goes only to
            OpenAI or to OPENAI_BASE_URL.
        concurrency, retries, timeout: As for `analysis.generate`.
        method: "weighted" by the rating's probabilities, "sampled", or "auto" for the first
            wherever a reply has them.
        extra_body: Further settings of each request, such as {"reasoning_effort": "low"}, as a
            dict or as JSON. They replace ours, and None leaves one out.
        strip_reasoning: As for `BERTScorer`.
    """

    def __init__(
        self,
        model: str | None = None,
        *,
        endpoint: str | None = None,
        criterion: str | None = None,
        steps: str | Sequence[str] | None = None,
        samples: int = 10,
        max_tokens: int = 32,
        answers: str | os.PathLike[str] | None = None,
        api_key_env: str | None = None,
        concurrency: int = 4,
        retries: int = 5,
        timeout: float = 300,
        method: str = "auto",
        extra_body: Mapping[str, Any] | str | None = None,
        strip_reasoning: bool | str = True,
    ) -> None:
        check_rule(strip_reasoning)
        self._strip_reasoning = strip_reasoning
        for name, count in (("samples", samples), ("max_tokens", max_tokens)):
            whole_number(name, count, 1)
        whole_number("concurrency", concurrency, 1)
        whole_number("retries", retries, 0)
        self._settings = JudgeSettings(
            model=_required("model", model, "a model's name at the endpoint"),
            endpoint=_required("endpoint", endpoint, "a URL such as http://127.0.0.1:8000/v1"),
            samples=samples,
            max_tokens=max_tokens,
            concurrency=concurrency,
            retries=retries,
            timeout=timeout,
            answers=None if answers is None else Path(answers).absolute(),
        )
        named = _required(
            "criterion", criterion, f"{', '.join(RUBRICS)}, or your own in a sentence"
        )
        rubric = RUBRICS.get(named.lower(), Rubric(named, USUAL_STEPS))
        self._rubric = (
            rubric if steps is None else rubric._replace(steps=clean_texts(steps, "steps"))
        )
        self._name = named.lower() if named.lower() in RUBRICS else "own"
        one_of("method", method, _METHODS)
        self._method = method
        self._extra_body = _json_object(extra_body)
        self._key_variable = api_key_env
        self._judge = self._connect()

    @property
    def signature(self) -> str:
        """Every setting that moves a score, as far as the endpoint keeps its model the same."""
        return make_signature(
            METRIC.name,
            formula=METRIC.formula,
            model=self._settings.model,
            endpoint=self._judge.endpoint.address,
            criterion=self._name,
            prompt=wording(self._rubric),
            samples=self._settings.samples,
            method=self._method,
            **({"extra_body": digest(self._extra_body)[:8]} if self._extra_body else {}),
            **in_a_signature(self._strip_reasoning),
        )

    def score(
        self,
        candidates: Iterable[str],
        references: Texts | None = None,
        sources: Texts | None = None,
    ) -> GEvalScores:
        """Have each candidate rated. Equal rows are asked about once.

        Args:
            candidates: The generated texts.
            references, sources: For each candidate a text, or a list of texts, for the model to
                see. "consistency" and "relevance" need one of the two.

        Returns:
            The rating of each candidate. Any failure is flagged, and draws a warning.

        Raises:
            EmbedScoreError: The lists differ in length, an entry is no text, or the endpoint fails
                on the first eight rows, and not because of their texts.
        """
        given = {REFERENCE: references, SOURCE: sources}
        columns = {column: texts for column, texts in given.items() if texts is not None}
        answers = only_answers(
            read_columns({CANDIDATE: candidates, **columns}), self._strip_reasoning
        )
        rows = [normalised_row(row)._replace(indent=0) for row in answers]
        for index, row in enumerate(rows):
            self._check(row, index)
        distinct = list(dict.fromkeys(row for row in rows if row.candidate))
        progress.report(len(rows) - len(distinct))
        context = copy_context()
        chats = [as_chat(self._rubric, row) for row in distinct]
        judgements = self._judge.rate(chats, lambda: context.copy().run(progress.report, 1))
        by_row = dict(zip(distinct, judgements, strict=True))
        found = [by_row.get(row, MeanRating(LOWEST)) for row in rows]
        for error in [each.error for each in judgements if each.error][:1]:
            warnings.warn(f"A row has no score, and is flagged as failed. {error}", stacklevel=2)
        sampled = np.array([each.is_sampled for each in found], bool)
        if sampled.any() and self._method == "auto":
            warnings.warn(
                "A reply has no probabilities, so its row is rated by samples, and is flagged as "
                "sampled. Set method to 'sampled' or 'weighted' to rate all rows one way.",
                stacklevel=2,
            )
        values = np.array([each.rating for each in found], np.float64)
        scores = GEvalScores(
            geval=values,
            failed=np.isnan(values),
            truncated=np.zeros(len(rows), bool),
            empty=np.array([not row.candidate for row in rows], bool),
            signature=self.signature,
            sampled=sampled,
        )
        return indexed_as(candidates, scores)

    def _check(self, row: Row, index: int) -> None:
        if sum(map(len, row.texts)) > MOST_CHARACTERS:
            raise Place(index, None).too_long(
                f"has over {MOST_CHARACTERS:,} characters with the other texts of its row, the "
                "most that are sent. Shorten them."
            )
        if (
            self._rubric.needs_grounds
            and row.candidate
            and not any((*row.references, *row.sources))
        ):
            raise UnusableRowError(
                f"The candidate that starts {row.candidate[:40]!r} has no source and no reference "
                f"to judge its {self._name} by. Give one, or choose another criterion."
            )

    def _connect(self) -> Judge:
        key = key_for(self._settings.endpoint, self._key_variable)
        return Judge(self._settings, key, self._method, dict(self._extra_body))

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_judge"}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(state)
        self._judge = self._connect()


def _json_object(given: object) -> dict[str, Any]:
    with suppress(ValueError, TypeError, RecursionError):
        parsed = json.loads(given) if isinstance(given, str) else given
        if parsed is None or isinstance(parsed, Mapping):
            return dict(json.loads(json.dumps(dict(parsed or {}), allow_nan=False)))
    raise EmbedScoreError(
        f'extra_body is {describe(given)}. Give a JSON object, as in {{"reasoning_effort": "low"}}.'
    )


def _required(name: str, value: object, example: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise EmbedScoreError(f"G-Eval's {name} is {describe(value)}. Set {name} to {example}.")
    return value.strip()


METRIC = Metric(
    name="geval",
    title="G-Eval",
    purpose="A language model's rating, by a criterion of your own",
    scorer=GEvalScorer,
    result=GEvalScores,
    fields=(Field("geval", low=LOWEST, high=HIGHEST),),
    main="geval",
    reads=(CANDIDATE,),
    may_read=(REFERENCE, SOURCE),
    is_remote=True,
    own_flags=("sampled",),
    formula=2,
    model_flag="judge_model",
    options=(
        Option("endpoint", "such as http://127.0.0.1:8000/v1", metavar="URL"),
        Option("criterion", f"{', '.join(RUBRICS)}, or your own", metavar="TEXT"),
        Option("method", "auto (default), weighted or sampled", choices=_METHODS),
        Option("extra_body", "for each request, such as reasoning_effort", metavar="JSON"),
        Option("steps", "how to judge it (default: ours)", metavar="TEXT"),
        Option(
            "answers",
            "keeps each answer, so that none is asked for twice (default: beside -o)",
            metavar="FILE",
        ),
        Option(
            "api_key_env",
            "the variable that holds the key (default: OPENAI_API_KEY)",
            metavar="NAME",
        ),
        *(
            Option(name, text, parse=int, metavar="N")
            for name, text in (
                ("samples", "ratings to average, if there are no probabilities (default: 10)"),
                ("max_tokens", "for a reply (default: 32)"),
                ("concurrency", "requests at once (default: 4)"),
                ("retries", "(default: 5)"),
                ("timeout", "seconds for one answer (default: 300)"),
            )
        ),
    ),
)
register(METRIC)
