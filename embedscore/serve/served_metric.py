"""One of a server's metrics, warm and ready to merge calls."""

from embedscore.metrics.base.calls import merger_for
from embedscore.metrics.base.core import model_of
from embedscore.metrics.base.metric import metric_of
from embedscore.metrics.base.scorer import Scorer
from embedscore.serve import schemas
from embedscore.text.overflow import OVERFLOWS
from embedscore.text.rows import Row

# A short row and a long one, which load the weights and compile the kernels.
_WARM_UP = [
    Row("Warm.", ("Ready.",), "Ready?", ("Ready.",)),
    Row("up " * 140, ("go " * 140,), "Ready?", ("go " * 140,)),
]


class ServedMetric:
    def __init__(self, scorer: Scorer) -> None:
        self.signature = scorer.signature
        self.metric = metric_of(scorer)
        self.model = model_of(scorer)
        self.request = schemas.score_request(self.metric)
        self.overflow = self.model.settings.overflow if self.model else "truncate"
        self.mergers = {rule: merger_for(scorer, rule) for rule in OVERFLOWS}
        if not self.metric.is_remote:
            self.mergers["truncate"].scoring.score(_WARM_UP)

    def facts(self) -> dict[str, object]:
        facts: dict[str, object] = {"signature": self.signature, "metric": self.metric.name}
        if self.model:
            facts["model"] = self.model.info.name
            facts["dtype"] = self.model.graph.dtype
            facts["provider"] = self.model.backend.provider
            facts["window"] = self.model.reader.window
        return facts
