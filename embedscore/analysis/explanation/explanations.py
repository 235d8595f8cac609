"""Which tokens make up a score?"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from embedscore.analysis.explanation.alignment import Aligner, Alignment
from embedscore.analysis.explanation.marks import marks
from embedscore.analysis.reports.page import Card, MarkedText, render
from embedscore.metrics.base.scorer import Scorer
from embedscore.metrics.bertscore.matching import FIELDS, matching_of
from embedscore.text.overflow import check_length
from embedscore.text.packed import Packed
from embedscore.text.rows import is_list, read_rows


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Explanation:
    """What `explain` returns.

    Attributes:
        precision, recall, f1: As `score` gives them.
        winners: For each of the three, the index of the reference that gave it.
        alignments: One for each reference.
    """

    precision: float
    recall: float
    f1: float
    winners: dict[str, int]
    alignments: list[Alignment]
    truncated: bool
    signature: str

    @property
    def best(self) -> Alignment:
        """That of the reference which gave the F1."""
        return self.alignments[self.winners["f1"]]

    def _repr_html_(self) -> str:
        """With inline styles, so that none reaches the notebook's other cells."""
        return render("notebook.html", card=explanation_card("", self))


def explain(scorer: Scorer, candidate: str, reference: str | Iterable[str]) -> Explanation:
    """Find each token's best match.

    Args:
        scorer: A `BERTScorer`.
        candidate: The generated text.
        reference: A text, or a list of texts.
    """
    matching = matching_of(scorer)
    model = matching.model
    given = list(reference) if is_list(reference) else [reference]
    [whole] = read_rows([candidate], [given])
    [row] = model.answers([whole])
    if row.texts != whole.texts:
        candidate, given = row.candidate, list(row.references)
    texts = [model.reader.read(text) for text in (row.candidate, *row.references)]
    for index, tokens in enumerate(texts):
        check_length(tokens, model.settings.overflow, 0, index - 1 if index else None)
        texts[index] = model.reader.read("") if model.cannot_read(tokens) else tokens
    matching = matching.weighted_for(row.references)
    packed = Packed.of([tokens.ids for tokens in texts])
    aligner = Aligner(matching, [candidate, *map(str, given)], packed)
    alignments = [aligner.align(index) for index in range(1, len(texts))]
    table = {name: [getattr(each, name) for each in alignments] for name in FIELDS}
    return Explanation(
        **{name: max(values) for name, values in table.items()},
        winners={name: int(np.argmax(values)) for name, values in table.items()},
        alignments=alignments,
        truncated=any(tokens.truncated for tokens in texts),
        signature=matching.signature,
    )


def explanation_card(title: str, explanation: Explanation) -> Card:
    best = explanation.best
    candidate = marks(best.candidate, best.candidate_tokens, best.reference_tokens, "c", "r")
    reference = marks(best.reference, best.reference_tokens, best.candidate_tokens, "r", "c")
    return Card(
        title,
        summary(explanation),
        [
            MarkedText("Candidate", list(candidate), "added"),
            MarkedText("Reference", list(reference), "lost"),
        ],
        {"Left out": best.left_out, "Added": best.added},
        notes(explanation),
    )


def summary(explanation: Explanation) -> str:
    return (
        f"F1 {explanation.f1:.4f}, precision {explanation.precision:.4f}, "
        f"recall {explanation.recall:.4f}"
    )


def notes(explanation: Explanation) -> list[str]:
    found = []
    winners = explanation.winners
    count = len(explanation.alignments)
    if count > 1:
        found.append(f"This is reference {winners['f1'] + 1} of {count}, which gave the F1.")
        found[0] += "".join(
            f" Reference {index + 1} gave the {name}."
            for name, index in winners.items()
            if index != winners["f1"]
        )
    if explanation.truncated:
        found.append("Text past the window was not scored. --overflow window scores all of it.")
    if not explanation.best.candidate_tokens:
        found.append("One side is blank.")
    return found
