"""Which detector a model is."""

from embedscore.bundles.contents import ModelInfo
from embedscore.errors import EmbedScoreError
from embedscore.metrics.entailment.inference import (
    finds_contradictions,
    inference_labels,
    support_label,
)
from embedscore.metrics.faithfulness.detectors.base import Detector
from embedscore.metrics.faithfulness.detectors.by_inference import INFERENCE
from embedscore.metrics.faithfulness.detectors.by_token import LETTUCEDETECT
from embedscore.metrics.faithfulness.detectors.chunked import FACTCG, MINICHECK


def detector_of(info: ModelInfo) -> Detector:
    """Refuses a model whose labels we would have to guess."""
    if len(info.labels) == 2:
        named = (each for each in (MINICHECK, FACTCG) if each.name in info.name.lower())
        known = LETTUCEDETECT if info.labels_tokens else next(named, None)
        if known or support_label(info) is not None:
            return known or INFERENCE
        if not finds_contradictions(info):
            raise EmbedScoreError(
                f"{info.name} has the labels {' and '.join(info.labels)}, and nothing says which "
                "is for support. Name that one entailment under id2label in its config.json, or "
                "keep MiniCheck or FactCG in the name of such a model's folder."
            )
    if info.labels_tokens:
        raise EmbedScoreError(
            f"{info.name} has {len(info.labels)} labels for a token. Choose one with two."
        )
    inference_labels(info)
    return INFERENCE
