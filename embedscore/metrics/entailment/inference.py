"""Natural-language inference: does one text follow from another, or contradict it?"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from embedscore.backends.base import Floats
from embedscore.engine.classifier import probabilities
from embedscore.errors import EmbedScoreError
from embedscore.metrics.base.metric import Metric
from embedscore.metrics.base.model import Model, open_model
from embedscore.metrics.base.settings import Settings
from embedscore.models import catalog, names
from embedscore.models.contents import ModelInfo
from embedscore.text.pairs import Pair

# Inference is coarse between two sound texts. So this much of a score rests on how well their
# tokens match, in the middle layer of the same model.
_LIKENESS = 0.4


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


def open_inference(model: object, metric: Metric, settings: Settings) -> Model:
    def middle_layer(info: ModelInfo) -> int:
        _label(info, "entail")
        _label(info, "contradict")
        return (info.layers + 1) // 2

    place = names.locate(catalog.INFERENCE_MODEL if model is None else model, settings.revision)
    return open_model(place, metric, settings, middle_layer)


def infer(model: Model, pairs: Sequence[Pair], share: float = 0.0) -> Inference:
    """Each pair is a premise and a hypothesis, cut to fit. Reports `share` rows of progress."""
    classifier = model.classifier
    shares = probabilities(
        classifier.logits([classifier.reader.cut(*pair) for pair in pairs], share)
    )
    info = model.info
    return Inference(shares[:, _label(info, "entail")], shares[:, _label(info, "contradict")])


def by_likeness(likeness: Floats) -> Floats:
    """The factor that a score gets for this mean cosine of matched tokens."""
    return 1 - _LIKENESS * (1 - np.clip(likeness, 0, 1))


def _label(info: ModelInfo, stem: str) -> int:
    """Their order differs between models, so it is never guessed."""
    found = [index for index, name in enumerate(info.labels) if name.lower().startswith(stem)]
    if len(found) != 1:
        raise EmbedScoreError(
            f"{info.name} has the labels {', '.join(info.labels[:8])}, and this metric needs "
            f"entailment and contradiction. Choose a model for natural-language inference, such as "
            f"{catalog.INFERENCE_MODEL}, or name its labels under id2label in its config.json."
        )
    return found[0]
