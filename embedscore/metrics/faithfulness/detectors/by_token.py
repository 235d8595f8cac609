"""LettuceDetect (Kovács and Recski, 2025), which labels each token of an answer in one pass."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from embedscore.backends.base import Floats
from embedscore.engine.classifier import probabilities
from embedscore.metrics.base.model import Model
from embedscore.metrics.entailment.evidence import ClaimChecker
from embedscore.metrics.entailment.passages import Source
from embedscore.metrics.entailment.wording import stems_of
from embedscore.metrics.faithfulness.detectors.base import Detector, Grounding, Support, runs_within
from embedscore.text.languages.detection import language_of
from embedscore.text.tokenizers.offsets import token_spans

_SUPPORTED = 0  # the label
_TOKENS_OF_A_NUMBER = 6  # "passage 12: ", and the end of its line
# The model was trained on these, which are RAGTruth's prompts.
_WITH_A_QUESTION = (
    "Briefly answer the following question:\n{question}\n"
    "Bear in mind that your response should be strictly based on the following {count} passages:\n"
    "{passages}\nIn case the passages do not contain the necessary information to answer the "
    'question, please reply with: "Unable to answer based on given passages."\noutput:'
)
_WITH_NONE = "Summarize the following text:\n{passages}\noutput:"


class _Part(NamedTuple):
    """Of an answer; all of it, unless it would fill half of the window."""

    start: int
    text: str
    assertions: slice


def _judge(
    model: Model, checker: ClaimChecker, groundings: Sequence[Grounding]
) -> list[list[Support]]:
    reader = model.classifier.reader
    asked = []
    for index, grounding in enumerate(groundings):
        for part in _parts(model, grounding):
            ids = reader.ids(part.text)
            prompts = _prompts(model, checker, grounding, reader.room - len(ids))
            asked += [(index, part, reader.cut(reader.ids(prompt), ids)) for prompt in prompts]
    logits = model.classifier.token_logits([pair for *_, pair in asked], len(groundings))
    supports = [np.zeros(len(grounding.answer.assertions)) for grounding in groundings]
    for (index, part, pair), its in zip(asked, logits, strict=True):
        spans = token_spans(model.bundle, reader.texts.spec, part.text, pair.second.tolist())
        found = _weakest_tokens(
            groundings[index], part, np.array(spans), probabilities(its)[:, _SUPPORTED]
        )
        # One part of a long source is enough.
        supports[index][part.assertions] = np.maximum(supports[index][part.assertions], found)
    return [
        list(_with_evidence(grounding, its))
        for grounding, its in zip(groundings, supports, strict=True)
    ]


def _weakest_tokens(
    grounding: Grounding, part: _Part, spans: Floats, shares: Floats
) -> list[float]:
    starts, ends = spans.reshape(-1, 2).T + part.start
    own = (
        (starts < each.end) & (ends > each.start)
        for each in grounding.answer.assertions[part.assertions]
    )
    return [float(shares[is_own].min()) if is_own.any() else 0.0 for is_own in own]


def _parts(model: Model, grounding: Grounding) -> Iterator[_Part]:
    reader, text, assertions = (
        model.classifier.reader,
        grounding.row.candidate,
        grounding.answer.assertions,
    )
    starts = [0, *(each.start for each in assertions[1:]), len(text)]
    sizes = [(len(reader.ids(text[starts[at] : starts[at + 1]])),) for at in range(len(assertions))]
    for run in runs_within(sizes, (reader.room // 2,)):
        yield _Part(starts[run.start], text[starts[run.start] : starts[run.stop]].rstrip(), run)


def _prompts(model: Model, checker: ClaimChecker, grounding: Grounding, room: int) -> Iterator[str]:
    """One, unless the sources are too long for it."""
    reader = model.classifier.reader
    question = grounding.row.question[-reader.room // 2 :]

    def prompt(passages: Sequence[str]) -> str:
        lines = "\n".join(f"passage {number}: {text}" for number, text in enumerate(passages, 1))
        template = _WITH_A_QUESTION if question else _WITH_NONE
        return template.format(question=question, count=len(passages), passages=lines)

    room -= len(reader.ids(prompt([""])))
    pieces = []
    for text in filter(None, grounding.row.sources):
        if len(reader.ids(text)) + _TOKENS_OF_A_NUMBER <= room:
            pieces.append(text)
            continue
        sentences = checker.splitter()(text)
        runs = runs_within([(len(each.tokens.ids),) for each in sentences], (room,))
        pieces += [text[sentences[run][0].start : sentences[run][-1].end] for run in runs]
    sizes = [(len(reader.ids(text)) + _TOKENS_OF_A_NUMBER,) for text in pieces]
    return (prompt(pieces[run]) for run in runs_within(sizes, (room,)))


def _with_evidence(grounding: Grounding, supports: Floats) -> Iterator[Support]:
    """The model names none, so it is the sentence that shares most words with the claim."""
    language = language_of(grounding.row.candidate)
    source: Source = grounding.case.source
    sentences = [
        (passage, each.sentence.text) for passage, its in enumerate(source) for each in its
    ]
    stems = [set(stems_of(text, language)) for _, text in sentences]
    for claim, support in zip(grounding.case.claims, supports.tolist(), strict=True):
        own = set(stems_of(claim, language))
        shared = [len(own & each) for each in stems]
        if shared:
            passage, evidence = sentences[shared.index(max(shared))]
            yield Support(support, 0.0, evidence, passage, is_about_its_words=True)
        else:
            yield Support()


LETTUCEDETECT = Detector("lettucedetect", _judge, window=4096)
