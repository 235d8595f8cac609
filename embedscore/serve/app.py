"""The routes."""

import asyncio
import hmac
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import prometheus_client as prometheus
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect

from embedscore.errors import EmbedScoreError
from embedscore.metrics.base.metric import metric_of
from embedscore.metrics.base.results import Scores
from embedscore.metrics.base.scorer import Scorer
from embedscore.rewards.batches import Batches
from embedscore.rewards.rules import Rules
from embedscore.serve import schemas
from embedscore.serve.admission import AdmissionQueue, QueueFullError
from embedscore.serve.bodies import PAUSE, SECONDS_FOR_A_BODY, Upload, as_json, parse_leniently
from embedscore.serve.request_log import FACTS, Log, RequestLog
from embedscore.serve.served_metric import ServedMetric
from embedscore.text.overflow import TooLongError
from embedscore.text.rows import MissingTextError, Row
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
    app = FastAPIOffline(
        title="embedscore",
        version=__version__,
        description="\n\n".join(f"`{each.signature}`" for each in scorers),
        redoc_url=None,  # ReDoc fetches its logo from another host
    )
    _keep_released_pages(app)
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


def _keep_released_pages(app: FastAPI) -> None:
    """The API's page also answers HEAD, and at /redoc."""
    pages = {route.path: route.endpoint for route in app.routes if isinstance(route, APIRoute)}
    for path, page in (pages | {"/redoc": pages["/docs"]}).items():
        app.add_api_route(path, page, methods=["GET", "HEAD"], include_in_schema=False)


class _Service:
    def __init__(self, scorers: Sequence[Scorer], options: Options) -> None:
        self._options = options
        self._served = {each.metric.name: each for each in map(ServedMetric, scorers)}
        self._first = next(iter(self._served.values()))
        # Large requests have places of their own, so that they cannot crowd out small ones.
        self._small = AdmissionQueue(options.max_queue, options.max_queue * _SMALL_BODY)
        self._large = AdmissionQueue(options.max_queue, _LARGE_BODIES * options.max_body)
        self._uploading = 0  # of the large requests that have a place

        self._registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        ours: dict[str, Any] = {"namespace": "embedscore", "registry": registry}
        self._requests = prometheus.Counter("requests", "Answers", ["route", "status"], **ours)
        self._pairs = prometheus.Counter("pairs", "Pairs scored", **ours)
        self._seconds = prometheus.Histogram("request_seconds", "Time to score", ["route"], **ours)
        prometheus.Gauge("queue", "Requests in progress or waiting", **ours).set_function(
            lambda: sum(queue.inside + len(queue.waiting) for queue in (self._small, self._large))
        )

    async def score(self, request: Request) -> Response:
        """Score each candidate."""
        name = request.query_params.get("metric", self._first.metric.name)
        served = self._served.get(name, self._first)

        def parse(data: bytes) -> tuple[list[Row], str]:
            if name not in self._served:
                raise EmbedScoreError(
                    f"The server runs {', '.join(self._served)}, and not {name[:40]!r}. Set metric "
                    "to match."
                )
            body = served.request.model_validate_json(data)
            return body.rows(served.metric), body.overflow or served.overflow

        def reply(scores: Scores) -> str:
            return as_json({**served.metric.lists(scores), "signature": scores.signature})

        async def work(data: bytes) -> str:
            scores = await self._scores(request, served, *await _aside(data, parse, data))
            return await _aside(data, reply, scores)

        return await self._answer(request, served, served.request, work, wait=False)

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
                    batches.scored(await _aside(data, rules.rewards, rows, scores))
                except TooLongError as error:
                    batches.refused(error)
            return await _aside(data, lambda: as_json(reply(batches.rewards)))

        return await self._answer(request, self._first, kind, work, wait=True)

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
        text = prometheus.generate_latest(self._registry)
        return Response(text, media_type=prometheus.CONTENT_TYPE_LATEST)

    async def _scores(
        self, request: Request, served: ServedMetric, rows: list[Row], overflow: str
    ) -> Scores:
        request.scope[FACTS] = {"metric": served.metric.name, "pairs": len(rows)}
        try:
            scores = await asyncio.wrap_future(served.mergers[overflow].submit(rows))
        except (TooLongError, MissingTextError):
            raise
        except EmbedScoreError as error:  # the rows were sound, so the fault is the server's
            raise RuntimeError(str(error)) from error
        self._pairs.inc(len(rows))
        return scores

    async def _answer(
        self,
        request: Request,
        served: ServedMetric,
        kind: type[BaseModel],
        work: Callable[[bytes], Awaitable[str]],
        wait: bool,
    ) -> Response:
        began = time.perf_counter()
        route = request.scope["route"].path
        try:
            self._check_key(request, in_url=wait)
            text = await self._in_a_place(request, work, wait)
            response = Response(text, media_type="application/json")
            self._seconds.labels(route).observe(time.perf_counter() - began)
        except Exception as error:
            response = _refusal(error, kind, served.metric.name)
        self._requests.labels(route, response.status_code).inc()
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
