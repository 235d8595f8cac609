"""The series that Prometheus reads."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import prometheus_client as prometheus
from prometheus_client.metrics_core import Metric as Family
from prometheus_client.registry import Collector

from embedscore.metrics.base.metric import Metric
from embedscore.metrics.base.results import Scores

_FLAGS = {"empty": "blank"}  # the others keep their names


class Monitor:
    """Only the event loop calls it."""

    def __init__(self, metrics: Sequence[Metric], queue_length: Callable[[], float]) -> None:
        self._registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        ours: dict[str, Any] = {"namespace": "embedscore", "registry": registry}
        counter, histogram = prometheus.Counter, prometheus.Histogram
        prometheus.Gauge("queue", "Requests in progress or waiting", **ours).set_function(
            queue_length
        )

        self._requests = counter(
            "metric_requests", "Answers", ["metric", "route", "status"], **ours
        )
        self._pairs = counter("metric_pairs", "Pairs scored", ["metric"], **ours)
        self._seconds = histogram(
            "metric_request_seconds", "Time to score", ["metric", "route"], **ours
        )
        flags = {flag: _FLAGS.get(flag, flag) for each in metrics for flag in each.flag_names}
        self._flagged = {
            flag: counter(f"{name}_rows", f"Rows that were {name}", ["metric"], **ours)
            for flag, name in flags.items()
        }
        edges = np.linspace(0, 1, 21).round(2).tolist()
        self._alarms = {
            name: histogram(name, f"Scores, by the field {name}", buckets=edges, **ours)
            for name in {each.alarm_field for each in metrics if each.alarm_field}
        }
        self._counts = {
            name: counter(name, f"The sum of the count {name}", **ours)
            for name in {name for each in metrics for name in each.counts}
        }
        self._scores = _ScoreHistogram(metrics)
        registry.register(self._scores)
        for metric in metrics:  # so that a rate starts from 0
            for each in (self._pairs, *map(self._flagged.__getitem__, metric.flag_names)):
                each.labels(metric.name)

    def answered(self, route: str, status: int, metrics: Sequence[str], seconds: float) -> None:
        for name in metrics:
            self._requests.labels(name, route, status).inc()
        if status == 200:
            for name in metrics:
                self._seconds.labels(name, route).observe(seconds)

    def scored(self, metric: Metric, scores: Scores) -> None:
        self._pairs.labels(metric.name).inc(len(scores.empty))
        for flag in metric.flag_names:
            self._flagged[flag].labels(metric.name).inc(int(getattr(scores, flag).sum()))
        self._scores.add(metric, scores)
        for name in metric.counts:
            self._counts[name].inc(int(getattr(scores, name).sum()))
        if metric.alarm_field:
            for value in metric.values(scores, metric.alarm_field).tolist():
                self._alarms[metric.alarm_field].observe(value)

    def text(self) -> bytes:
        return prometheus.generate_latest(self._registry)


class _ScoreHistogram(Collector):
    """Of each metric's main field. The library's own has one set of buckets for all labels."""

    def __init__(self, metrics: Sequence[Metric]) -> None:
        self._edges = {each.name: _edges(each) for each in metrics}
        self._counts = {name: np.zeros(len(edges), np.int64) for name, edges in self._edges.items()}
        self._sums = dict.fromkeys(self._edges, 0.0)

    def add(self, metric: Metric, scores: Scores) -> None:
        values = metric.values(scores)
        values = values[~np.isnan(values)]
        np.add.at(self._counts[metric.name], np.searchsorted(self._edges[metric.name], values), 1)
        self._sums[metric.name] += float(values.sum())

    def collect(self) -> Iterator[Family]:
        family = Family("embedscore_score", "Scores, by the metric's main field", "histogram")
        for name, edges in self._edges.items():
            labels = {"metric": name}
            counts = self._counts[name].cumsum().tolist()
            for edge, count in zip(edges, counts, strict=True):
                bucket = labels | {"le": "+Inf" if edge == np.inf else str(edge)}
                family.add_sample("embedscore_score_bucket", bucket, count)
            family.add_sample("embedscore_score_count", labels, counts[-1])
            family.add_sample("embedscore_score_sum", labels, self._sums[name])
        yield family


def _edges(metric: Metric) -> list[float]:
    """Cosines gather between 0.8 and 1, so the buckets are finer there."""
    _, low, high = metric.field()
    edges = set(np.linspace(low, high, 21))
    if high >= 1 and low < 0:
        edges |= {*np.linspace(0, 1, 11), *np.linspace(0.8, 1, 11)}
    return [*sorted({round(float(edge), 6) + 0.0 for edge in edges}), np.inf]
