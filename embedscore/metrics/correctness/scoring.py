"""The model's part of the score. docs/correctness.md gives the formula and its reasons."""

from typing import NamedTuple

import numpy as np

from embedscore.backends.base import Floats
from embedscore.metrics.correctness.constants import CONSTANTS, Constants
from embedscore.metrics.entailment.inference import Inference
from embedscore.text.packed import Indices


class Signals(NamedTuple):
    """For each answer and reference, all but the inference."""

    commitment: Floats  # from 0 to 1: less, the more answers it offers
    variety: Floats  # from 0 to 1: less, the more it repeats itself, or was cut
    likeness: Floats  # the F1 of matched tokens
    tokens: Floats  # the answer's
    reference_tokens: Floats
    frame_tokens: Floats
    topic: Floats  # as in `Naming`
    names_reference: Floats

    def of(self, chosen: Indices) -> "Signals":
        return Signals(*(values[chosen] for values in self))


def correctness(
    forward: Inference, backward: Inference, signals: Signals, constants: Constants = CONSTANTS
) -> Floats:
    """It never falls as `forward.entailment` rises, or as `forward.contradiction` falls."""
    contradiction = np.maximum(forward.contradiction, backward.contradiction)
    # Any reference supports a text that says nothing, so all of the score rests on `covered`.
    agreed = backward.entailment**constants.confidence * (1 - contradiction)
    likeness = 1 - constants.likeness * (1 - np.clip(signals.likeness, 0, 1))
    inferred = (
        agreed * _exactness(forward.entailment**constants.confidence, signals, constants) * likeness
    )

    # A model is unsure whether a whole sentence gives a bare name, even if it has that name. It
    # does better at whether the name rules out the sentence.
    named = signals.names_reference * (1 - forward.contradiction**constants.doubt)
    is_on_topic = signals.topic >= constants.on_topic
    stated = constants.stated * np.maximum(named, agreed) * is_on_topic * signals.commitment
    values: Floats = np.maximum(inferred, stated) * signals.variety
    return values


def _exactness(supported: Floats, signals: Signals, constants: Constants) -> Floats:
    credit = supported + (1 - supported) * signals.commitment
    allowed = constants.longer * signals.reference_tokens + signals.frame_tokens + constants.slack
    brevity = np.minimum(allowed / np.maximum(signals.tokens, 1), 1)
    return constants.with_details * credit + (1 - constants.with_details) * supported * brevity
