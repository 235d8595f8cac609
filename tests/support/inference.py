"""Rows for the tiny model of natural-language inference, and its raw probabilities."""

from embedscore import CorrectnessScorer
from embedscore.engine.classifier import probabilities
from embedscore.metrics.entailment.sentences import split_sentences
from embedscore.text.reader import Tokens
from tests.support import cases

CANDIDATES = ["the cat sat on the mat", "Paris", "it ran", ""]
REFERENCES = [
    "the dog ran on the mat",
    ["paris", "it is the cafe and it was"],
    "the dog ran.",
    "it",
]
QUESTIONS = ["it sat?", "is it paris?", "", "the cat?"]
CLAIMS = ["  The cat sat. It is Paris!", "The dog ran.", "..."]
SOURCES = ["The cat sat. The mat was on it.", ["It ran.", "The dog. The cafe was Paris."], "It."]


def classify(model, pairs=cases.TEXT_PAIRS, device="cpu", **settings):
    classifier = CorrectnessScorer(model, device=device, **settings)._core.model.classifier
    reader = classifier.reader
    logits = classifier.logits([reader.cut(reader.ids(a), reader.ids(b)) for a, b in pairs])
    return probabilities(logits)


def split(text):
    """Into sentences, with no model."""
    return list(split_sentences(text, lambda piece: Tokens(bytes(4 * len(piece.split())), 1), 9))
