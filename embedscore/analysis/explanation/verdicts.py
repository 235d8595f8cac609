"""Why a row has its correctness."""

from collections.abc import Sequence
from typing import NamedTuple

from embedscore.analysis.reports.page import Card, Mark, MarkedText, visible
from embedscore.metrics.correctness.judgement import MODEL
from embedscore.metrics.correctness.scorer import CorrectnessScores
from embedscore.metrics.correctness.strictness import strictness_in
from embedscore.metrics.correctness.verifier import deciding_verdicts
from embedscore.text.rows import Row

_DISMISSED = "The model finds nothing around it that takes it back."
_UPHELD = "But the text around it takes it back or doubts it, or could not be read."
_LIKELY = 0.5
_MOST_CHARACTERS = 2000


class Reasoning(NamedTuple):
    question: str
    answer: str
    expected: str  # the final answer of each reference that was weighed
    decided_by: str
    reason: str

    @property
    def lines(self) -> dict[str, str]:
        named = {name.replace("_", " "): text for name, text in self._asdict().items()}
        return {name: text for name, text in named.items() if text}


def reasoning_card(title: str, score: str, reasoning: Reasoning) -> Card:
    sides = [
        MarkedText(name.capitalize(), [Mark(visible(text[:_MOST_CHARACTERS]))])
        for name, text in reasoning.lines.items()
    ]
    return Card(title, score, sides)


def reasonings(rows: Sequence[Row], scores: CorrectnessScores) -> list[Reasoning]:
    found = []
    for index, row in enumerate(rows):
        # Saved scores may come without their texts.
        verdicts = list(deciding_verdicts(row, strictness_in(scores.signature)).values())
        reasons = ["A text is blank."] if scores.empty[index] else [e.reason for e in verdicts[:1]]
        is_doubted = any(each.doubts for each in verdicts)
        if is_doubted and (verdicts[0].is_right or not scores.correctness[index]):
            reasons.append(_DISMISSED if scores.correctness[index] else _UPHELD)
        elif scores.decided_by[index] in (MODEL, "") and not scores.empty[index]:
            reasons.append(_by_the_model(scores, index))
        reason = " ".join(reasons)
        expected = " | ".join(each.reference for each in verdicts)
        answer, decided_by = scores.answer[index], scores.decided_by[index]
        found.append(Reasoning(row.question, answer, expected, decided_by, reason))
    return found


def _by_the_model(scores: CorrectnessScores, index: int) -> str:
    names = ("supported", "covered", "contradiction")
    supported, covered, contradiction = numbers = [getattr(scores, name)[index] for name in names]
    if scores.correctness[index] > _LIKELY:
        finding = "gives the reference" + ("" if supported > _LIKELY else ", with further details")
    elif contradiction > _LIKELY:
        finding = "contradicts the reference"
    elif covered <= _LIKELY:
        finding = "does not give all that the reference says"
    else:
        finding = "has the reference among much else"
    listed = ", ".join(f"{name} {number:.2f}" for name, number in zip(names, numbers, strict=True))
    return f"The model finds that the answer {finding} ({listed})."
