"""Every constant in the model's part of the score. `benchmarks.fit_correctness` chooses them."""

from typing import NamedTuple


class Constants(NamedTuple):
    # What a right answer keeps if it has further details, which the reference does not support.
    with_details: float = 0.65
    # A candidate is padded once it has so many times the reference's tokens, plus the slack.
    longer: float = 1.5
    slack: float = 6
    # The share of a score that rests on how well the tokens match.
    likeness: float = 0.2
    # A sentence is on the topic if it has this share of the question's words.
    on_topic: float = 0.3
    # What such a sentence gets for giving a short reference.
    stated: float = 0.8
    # The power of the contradiction that counts against it, if it has the reference's very words.
    doubt: float = 4
    # The power of each entailment. Under 1, it makes up for a model that is unsure of paraphrases.
    confidence: float = 1


CONSTANTS = Constants()
MULTILINGUAL = Constants(confidence=0.5)  # chosen on half of tests/support/other_languages.py
