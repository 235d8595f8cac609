"""The routes."""

import asyncio
import hmac
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import prometheus_client as prometheus
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect

from embedscore.errors import EmbedScoreError
from embedscore.metrics.base.metric import metric_of
from embedscore.metrics.base.results import Scores
from embedscore.metrics.base.scorer import Scorer
from embedscore.rewards.batches import Batches
from embedscore.rewards.outcomes import Outcome
from embedscore.rewards.rules import Rules
from embedscore.serve import schemas
from embedscore.serve.admission import AdmissionQueue, QueueFullError
from embedscore.serve.api_page import app_with_page
from embedscore.serve.bodies import PAUSE, SECONDS_FOR_A_BODY, Upload, as_json, parse_leniently
from embedscore.serve.monitoring import Monitor
from embedscore.serve.request_log import FACTS, Log, RequestLog
from embedscore.serve.served_metric import ServedMetric
from embedscore.text.overflow import TooLongError
from embedscore.text.rows import Row, UnusableRowError
from embedscore.version import __version__

T = TypeVar("T")
Rewards = Sequence[float | None]
_SMALL_BODY = 16_000  # bytes
_LARGE_BODIES = 8  # of the greatest size, in progress at once
_GONE = 499


class Options(NamedTuple):
    rules: Rules
    reward_overflow: str = "window"
    max_queue: int = 128
    max_body: int = 8 * 10**6
    key: str | None = None
    log: Log | None = None


def build_app(scorer: Scorer, options: Options, more: Sequence[Scorer] = ()) -> FastAPI:
    """Returns once the models are warm. `scorer` answers a request that names no metric."""
    scorers = [scorer, *more]
    service = _Service(scorers, options)
    app = app_with_page("\n\n".join(f"`{each.signature}`" for each in scorers))
    # This gives the page its Authorize button. The routes check the key themselves.
    keyed = [Depends(HTTPBearer(auto_error=False))] if options.key else []
    metrics = list(map(metric_of, scorers))
    app.post("/v1/score", dependencies=keyed, **schemas.score_route(metrics))(service.score)
    reward = schemas.documented([schemas.RewardRequest], [schemas.RewardReply])
    app.post("/get_reward", dependencies=keyed, **reward)(service.get_reward)
    sample = schemas.documented([schemas.SampleRequest], [float])
    app.post("/v1/reward", dependencies=keyed, **sample)(service.reward)
    app.get("/health")(service.health)
    app.get("/info", dependencies=keyed)(service.info)
    app.get("/metrics", dependencies=keyed)(service.metrics)
    if options.log:
        app.add_middleware(RequestLog, log=options.log)
    return app


@dataclass
class _Call:
    """What a request asks for, as far as is known yet."""

    metrics: list[ServedMetric]
    body: type[Any]


class _Service:
    def __init__(self, scorers: Sequence[Scorer], options: Options) -> None:
        self._options = options
        self._served = {each.metric.name: each for each in map(ServedMetric, scorers)}
        self._first = next(iter(self._served.values()))
        # Large requests have places of their own, so that they cannot crowd out small ones.
        self._small = AdmissionQueue(options.max_queue, options.max_queue * _SMALL_BODY)
        self._large = AdmissionQueue(options.max_queue, _LARGE_BODIES * options.max_body)
        self._uploading = 0  # of the large requests that have a place
        self._monitor = Monitor(
            [each.metric for each in self._served.values()],
            lambda: sum(queue.inside + len(queue.waiting) for queue in (self._small, self._large)),
        )

    async def score(self, request: Request) -> Response:
        """Score each candidate. For several metrics, each one's reply is under `metrics`."""
        call = _Call([self._first], self._first.request)

        def parse(data: bytes) -> tuple[schemas.ScoreRequest, list[Row], bool]:
            named = schemas.metric_named_in(data) or request.query_params.get("metric")
            names = (
                named.split(",") if isinstance(named, str) else named or [self._first.metric.name]
            )
            call.metrics = [self._find(name.strip()) for name in dict.fromkeys(names)]
            call.body = schemas.score_request(*(each.metric for each in call.metrics))
            body = call.body.model_validate_json(data)
            return body, body.rows(), len(names) > 1 or isinstance(named, list)

        def reply(results: Sequence[Scores], has_several: bool) -> str:
            by_name = {
                each.metric.name: {**each.metric.lists(scores), "signature": scores.signature}
                for each, scores in zip(call.metrics, results, strict=True)
            }
            return as_json({"metrics": by_name} if has_several else next(iter(by_name.values())))

        async def work(data: bytes) -> str:
            body, rows, has_several = await _aside(data, parse, data)
            results = [
                await self._scores(
                    request, each, rows, body.overflow or each.overflow, body.threshold
                )
                for each in call.metrics
            ]
            request.scope[FACTS]["metric"] = ",".join(each.metric.name for each in call.metrics)
            return await _aside(data, reply, results, has_several)

        return await self._answer(request, call, work, wait=False)

    def _find(self, name: str) -> ServedMetric:
        if name not in self._served:
            raise EmbedScoreError(
                f"The server runs {', '.join(self._served)}, and not {name[:40]!r}. Set metric to "
                "match."
            )
        return self._served[name]

    async def get_reward(self, request: Request) -> Response:
        """OpenRLHF's remote reward. Under overload it waits. A key may be given as `?key=`."""
        rules = self._options.rules

        def parse(data: bytes) -> list[Row]:
            body = parse_leniently(schemas.RewardRequest, data)
            return rules.query_rows(body.query, body.prompts, body.labels)

        return await self._reward(request, schemas.RewardRequest, parse, rules.for_openrlhf)

    async def reward(self, request: Request) -> Response:
        """slime's remote reward: a bare number for one sample. Otherwise as `/get_reward`."""
        rules = self._options.rules

        def parse(data: bytes) -> list[Row]:
            body = parse_leniently(schemas.SampleRequest, data)
            return rules.rows([body.response], [body.label], {"prompt": [body.prompt]})

        def reply(rewards: Rewards) -> float:
            return rules.floor if rewards[0] is None else rewards[0]

        return await self._reward(request, schemas.SampleRequest, parse, reply)

    async def _reward(
        self,
        request: Request,
        kind: type[BaseModel],
        parse: Callable[[bytes], list[Row]],
        reply: Callable[[Rewards], object],
    ) -> Response:
        rules = self._options.rules
        overflow = self._options.reward_overflow

        async def work(data: bytes) -> str:
            batches = Batches(await _aside(data, parse, data), overflow, may_raise=False)
            for rows in batches:
                try:
                    scorable = await _aside(data, rules.scorable, rows)
                    scores = await self._scores(request, self._first, scorable, overflow)
                    rewards = await _aside(data, rules.rewards, rows, scores)
                    batches.scored(list(map(Outcome, rewards)))
                except TooLongError as error:
                    batches.refused(error)
            given = [each.reward for each in batches.outcomes]
            return await _aside(data, lambda: as_json(reply(given)))

        return await self._answer(request, _Call([self._first], kind), work, wait=True)

    async def health(self) -> dict[str, str]:
        """The port opens only once the model is warm. Needs no key."""
        return {"status": "ready"}

    async def info(self, request: Request) -> dict[str, object]:
        """The model, the settings and the limits."""
        self._check_key(request)
        return self._first.facts() | {
            "metrics": {name: served.facts() for name, served in self._served.items()},
            "max_queue": self._options.max_queue,
            "max_body_bytes": self._options.max_body,
            "version": __version__,
        }

    async def metrics(self, request: Request) -> Response:
        """In Prometheus' text format."""
        self._check_key(request)
        return Response(self._monitor.text(), media_type=prometheus.CONTENT_TYPE_LATEST)

    async def _scores(
        self,
        request: Request,
        served: ServedMetric,
        rows: list[Row],
        overflow: str,
        threshold: float | None = None,
    ) -> Scores:
        request.scope[FACTS] = {"metric": served.metric.name, "pairs": len(rows)}
        try:
            scores = await asyncio.wrap_future(served.mergers[overflow].submit(rows))
        except (TooLongError, UnusableRowError):
            raise
        except EmbedScoreError as error:  # the rows were sound, so the fault is the server's
            raise RuntimeError(str(error)) from error
        if threshold is not None and served.metric.at_threshold:
            scores = served.metric.at_threshold(scores, threshold)
        self._monitor.scored(served.metric, scores)
        return scores

    async def _answer(
        self,
        request: Request,
        call: _Call,
        work: Callable[[bytes], Awaitable[str]],
        wait: bool,
    ) -> Response:
        began = time.perf_counter()
        route = request.scope["route"].path
        try:
            self._check_key(request, in_url=wait)
            text = await self._in_a_place(request, work, wait)
            response = Response(text, media_type="application/json")
        except Exception as error:
            response = _refusal(error, call.body, call.metrics[0].metric.name)
        names = [each.metric.name for each in call.metrics]
        self._monitor.answered(route, response.status_code, names, time.perf_counter() - began)
        return response

    async def _in_a_place(
        self, request: Request, work: Callable[[bytes], Awaitable[str]], wait: bool
    ) -> str:
        """A client that stalls holds no place, or else loses it to the next that needs one."""
        upload = Upload(request, self._options.max_body)
        await upload.read_start(_SMALL_BODY)
        is_small = upload.size <= _SMALL_BODY
        queue = self._small if is_small else self._large
        may_free_up = not is_small and self._uploading and len(queue.waiting) < _LARGE_BODIES
        timeout = 1.5 * PAUSE if may_free_up else 0
        async with queue.place(upload.size, None if wait else timeout):
            self._uploading += 1
            try:
                data = await upload.read_rest(lambda: bool(queue.waiting))
            finally:
                self._uploading -= 1
            return await _unless_gone(request, work(data))

    def _check_key(self, request: Request, in_url: bool = False) -> None:
        key = self._options.key
        if not key:
            return
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            given = request.query_params.get("key", "") if in_url else ""
        if not hmac.compare_digest(given.strip().encode(), key.encode()):
            detail = "The API key is missing or wrong. Send the header 'Authorization: Bearer KEY'."
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


async def _aside(body: bytes, function: Callable[..., T], *given: object) -> T:
    """Keeps the work on a large body off the event loop."""
    if len(body) > _SMALL_BODY:
        return await asyncio.to_thread(function, *given)
    return function(*given)


async def _unless_gone(request: Request, work: Awaitable[T]) -> T:
    # Once the body is read, the only message left is that the client has gone.
    gone = asyncio.ensure_future(request.receive())
    result = asyncio.ensure_future(work)
    try:
        await asyncio.wait([result, gone], return_when=asyncio.FIRST_COMPLETED)
        if not result.done():
            raise ClientDisconnect
        return result.result()
    finally:
        result.cancel()
        gone.cancel()


def _refusal(error: Exception, kind: type[BaseModel], metric: str) -> JSONResponse:
    def reply(status: int, detail: str, headers: Any = None, **more: object) -> JSONResponse:
        return JSONResponse({"detail": detail, **more}, status, headers)

    match error:
        case HTTPException():
            return reply(error.status_code, error.detail, error.headers)
        case QueueFullError():
            return reply(429, "The queue is full. Try again shortly.", {"Retry-After": "1"})
        case ValidationError():
            return reply(*schemas.cause(error, kind), metric=metric)
        case TooLongError():
            where = {"row": error.row, "reference": error.reference, "problem": error.problem}
            return reply(422, str(error), too_long=where | {"column": error.column})
        case EmbedScoreError():
            return reply(422, str(error))
        case ClientDisconnect():
            return reply(_GONE, "The client has gone.")
        case TimeoutError():
            return reply(408, f"The body took over {SECONDS_FOR_A_BODY} seconds. Send it again.")
    logging.getLogger("uvicorn.error").error("Scoring failed", exc_info=error)
    return reply(500, "Scoring failed. The server's log has the cause.")
