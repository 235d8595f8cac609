"""Natural-language inference: does one text follow from another, or contradict it?"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from embedscore.backends.base import Floats
from embedscore.bundles import catalog, names
from embedscore.bundles.contents import ModelInfo
from embedscore.engine.classifier import probabilities
from embedscore.errors import EmbedScoreError
from embedscore.metrics.base.metric import Metric
from embedscore.metrics.base.model import Model, open_model
from embedscore.metrics.base.settings import Settings
from embedscore.text.pairs import Pair

# How a model with two labels may name the one for support.
_SUPPORT = re.compile(r"entail|support|consistent|faithful|grounded|factual", re.IGNORECASE)


class Frame(NamedTuple):
    """The words that go around both texts of a pair."""

    before: str = ""
    after: str = ""

    def around(self, text: str) -> str:
        return f"{self.before}{text}{self.after}"


PLAIN = Frame()


class Inference(NamedTuple):
    """Probabilities, for each premise and hypothesis."""

    entailment: Floats
    contradiction: Floats


def open_inference(
    model: object,
    metric: Metric,
    settings: Settings,
    check: Callable[[ModelInfo], object],
) -> Model:
    """`check` may refuse the model, before its weights are downloaded."""

    def middle_layer(info: ModelInfo) -> int:
        check(info)
        return (info.layers + 1) // 2

    place = names.locate(catalog.INFERENCE_MODEL if model is None else model, settings.revision)
    return open_model(place, metric, settings, middle_layer)


def infer(model: Model, pairs: Sequence[Pair], share: float = 0.0) -> Inference:
    """Each pair is a premise and a hypothesis, cut to fit. Reports `share` rows of progress.

    A model with two labels never finds a contradiction.
    """
    classifier = model.classifier
    shares = probabilities(
        classifier.logits([classifier.reader.cut(*pair) for pair in pairs], share)
    )
    support = support_label(model.info)
    if support is not None:
        return Inference(shares[:, support], np.zeros(len(pairs)))
    entailment, contradiction = inference_labels(model.info)
    return Inference(shares[:, entailment], shares[:, contradiction])


def finds_contradictions(info: ModelInfo) -> bool:
    return any(name.lower().startswith("contradict") for name in info.labels)


def support_label(info: ModelInfo) -> int | None:
    """Of a model whose only other label is for the lack of support."""
    found = [index for index, name in enumerate(info.labels) if _SUPPORT.match(name)]
    is_binary = len(info.labels) == 2 and not finds_contradictions(info)
    return found[0] if is_binary and len(found) == 1 else None


def inference_labels(info: ModelInfo) -> tuple[int, int]:
    """Of entailment and contradiction. Their order differs by model, so it is never guessed."""
    entailment, contradiction = (
        [index for index, name in enumerate(info.labels) if name.lower().startswith(stem)]
        for stem in ("entail", "contradict")
    )
    if len(entailment) != 1 or len(contradiction) != 1:
        raise EmbedScoreError(
            f"{info.name} has the labels {', '.join(info.labels[:8])}, and this metric needs "
            f"entailment and contradiction. Choose a model for natural-language inference, such as "
            f"{catalog.INFERENCE_MODEL}, or name its labels under id2label in its config.json."
        )
    return entailment[0], contradiction[0]
