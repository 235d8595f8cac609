"""The inside of the correctness score. docs/truth.md gives the formula and its reasons."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from embedscore.backends.base import Floats
from embedscore.engine import progress
from embedscore.metrics.base.model import Model
from embedscore.metrics.bertscore.idf import Weighting
from embedscore.metrics.bertscore.matching import Matching
from embedscore.metrics.correctness import answers
from embedscore.metrics.correctness.answers import LONE_ANSWER
from embedscore.metrics.entailment.evidence import Case, ClaimChecker
from embedscore.metrics.entailment.inference import PLAIN, Frame, Inference, by_likeness, infer
from embedscore.text.overflow import Place, check_length
from embedscore.text.packed import Indices
from embedscore.text.pairs import Pair
from embedscore.text.rows import Row

# What a right answer keeps if it has further details, which the reference does not support.
_WITH_DETAILS = 0.75
# A candidate of more tokens than this, and the question's, is padded.
_LONGER = 1.5
_SLACK = 6


class Grades(NamedTuple):
    """For each row, against its best reference."""

    values: Floats  # correctness, supported, covered and contradiction
    truncated: NDArray[np.bool_]
    empty: NDArray[np.bool_]


class _Pairing(NamedTuple):
    """A candidate against one of its references."""

    row: int
    number: int  # of the reference
    candidate: str
    reference: str
    frame: Frame


class _Factors(NamedTuple):
    """From 0 to 1, for each pairing. They need no inference."""

    commitment: Floats  # less, the more answers it offers
    brevity: Floats
    overall: Floats

    def of(self, chosen: Indices) -> "_Factors":
        return _Factors(*(values[chosen] for values in self))


def _combine(forward: Inference, backward: Inference, factors: _Factors) -> Floats:
    """It never falls as `forward.entailment` rises, or as `forward.contradiction` falls."""
    supported = forward.entailment
    credit = supported + (1 - supported) * factors.commitment
    exactness = _WITH_DETAILS * credit + (1 - _WITH_DETAILS) * supported * factors.brevity
    # Any reference supports a text that says nothing, so all of the score rests on `covered`.
    agreed = backward.entailment * exactness
    contradiction = np.maximum(forward.contradiction, backward.contradiction)
    values: Floats = agreed * (1 - contradiction) * factors.overall
    return values


class Grader:
    """Scores one step's rows. The first has the index `start` in its call."""

    def __init__(self, model: Model, rows: Sequence[Row], start: int) -> None:
        self._model = model
        self._rows = rows
        self._start = start
        self._reader = model.classifier.reader
        self._read = cache(self._reader.texts.read)
        self._checker = ClaimChecker(model)
        self._overflow = model.settings.overflow
        self._truncated = np.zeros(len(rows), bool)

    def grade(self) -> Grades:
        pairings = [
            pairing for index in range(len(self._rows)) for pairing in self._pairings(index)
        ]
        shares_read = np.array([self._share_read(pairing) for pairing in pairings])
        backward = self._infer(pairings, is_backward=True, share=0.4 * len(self._rows))
        factors = self._factors(pairings, shares_read)

        # Most references cannot win whatever the other direction gives, and are spared it.
        upper_bounds = _combine(
            Inference(np.ones(len(pairings)), np.zeros(len(pairings))), backward, factors
        )
        is_same = np.array([pairing.candidate == pairing.reference for pairing in pairings], bool)
        upper_bounds[is_same] = 1.0
        owners = np.array([pairing.row for pairing in pairings], np.int64)
        values = np.full((len(pairings), 4), -1.0)

        def complete(chosen: Indices, share: float) -> None:
            forward = self._infer([pairings[i] for i in chosen], is_backward=False, share=share)
            known = Inference(*(each[chosen] for each in backward))
            scores = np.where(is_same[chosen], 1.0, _combine(forward, known, factors.of(chosen)))
            values[chosen] = np.column_stack([scores, *_fields(forward, known)])

        likeliest = _best_of_each(owners, upper_bounds)
        complete(likeliest, 0.4 * len(self._rows))
        to_beat = np.zeros(len(self._rows))
        to_beat[owners[likeliest]] = values[likeliest, 0]
        complete(np.flatnonzero((values[:, 0] < 0) & (upper_bounds > to_beat[owners])), 0.0)

        winners = _best_of_each(owners, values[:, 0])
        lone = [index for index in winners if pairings[index].frame == LONE_ANSWER]
        values[lone, 1:] = self._unframed([pairings[index] for index in lone])
        best = np.zeros((len(self._rows), 4))
        best[owners[winners]] = values[winners]
        return Grades(best, self._truncated, ~np.isin(np.arange(len(self._rows)), owners))

    def _pairings(self, index: int) -> list[_Pairing]:
        row = self._rows[index]
        if not self._size(row.candidate):
            return []
        asked = answers.after_question(self._question(index)) if row.question else None
        pairings = {}
        for number, reference in enumerate(row.references):
            if reference in pairings or not self._size(reference):
                continue
            pairing = _Pairing(index, number, row.candidate, reference, asked or PLAIN)
            if answers.is_short(reference):
                candidate = answers.respelt(row.candidate, reference)
                pairing = pairing._replace(candidate=candidate, frame=asked or LONE_ANSWER)
            pairings[reference] = pairing
        return list(pairings.values())

    def _question(self, index: int) -> str:
        """It goes before both texts, so it may fill a quarter of the window. Its end is kept."""
        most = self._reader.room // 4
        whole = self._rows[index].question
        question = whole[-most * 32 :]
        while self._size(question) > most:
            question = question[len(question) // 8 + 1 :].lstrip()
        if question != whole and self._overflow == "error":
            raise Place(self._start + index, 0, "question").too_long(
                f"has over {most} tokens, a quarter of the window. Shorten it, or set overflow to "
                "'window' to keep its end."
            )
        self._truncated[index] |= question != whole
        return question

    def _share_read(self, pairing: _Pairing) -> float:
        """Of the two texts' tokens. Refuses a pairing that is too long under the scorer's rule."""
        row = self._start + pairing.row
        rule = "truncate" if self._overflow == "truncate" else "window"
        candidate, reference = map(self._read, (pairing.candidate, pairing.reference))
        check_length(candidate, rule, row, None)
        check_length(reference, rule, row, pairing.number)
        pair = self._pair(pairing)
        if pair.size <= self._reader.room or self._overflow == "window":
            return 1.0
        if self._overflow == "error":
            is_longer = candidate.full_length >= reference.full_length
            self._reader.check_fits(pair, Place(row, None if is_longer else pairing.number))
        self._truncated[pairing.row] = True
        return self._reader.room / pair.size

    def _infer(self, pairings: Sequence[_Pairing], is_backward: bool, share: float) -> Inference:
        """Forward, the reference is the premise."""
        pairs = [self._pair(pairing) for pairing in pairings]
        pairs = [Pair(*reversed(pair)) for pair in pairs] if is_backward else pairs
        sizes = np.array([pair.size for pair in pairs])
        is_long = (sizes > self._reader.room) & (self._overflow == "window")
        long = np.flatnonzero(is_long).tolist()
        short = np.flatnonzero(~is_long).tolist()
        found = np.zeros((2, len(pairings)))
        checked = self._checker.check([self._case(pairings[i], is_backward) for i in long])
        for index, findings in zip(long, checked, strict=True):
            if findings:
                lengths = [len(each.claim.tokens.ids) for each in findings]
                entailment = np.average([each.entailment for each in findings], weights=lengths)
                found[:, index] = entailment, max(each.contradiction for each in findings)
        found[:, short] = infer(self._model, [pairs[index] for index in short], share)
        return Inference(*found)

    def _case(self, pairing: _Pairing, is_backward: bool) -> Case:
        of_candidate = Place(self._start + pairing.row, None)
        of_reference = Place(self._start + pairing.row, pairing.number)
        if is_backward:
            return Case(
                pairing.reference, [pairing.candidate], of_reference, of_candidate, pairing.frame
            )
        return Case(
            pairing.candidate, [pairing.reference], of_candidate, of_reference, pairing.frame
        )

    def _unframed(self, pairings: Sequence[_Pairing]) -> Floats:
        """With no question, the three fields are the model's own numbers for the bare texts."""
        bare = [t._replace(candidate=self._rows[t.row].candidate, frame=PLAIN) for t in pairings]
        forward, backward = (self._infer(bare, direction, 0.0) for direction in (False, True))
        return np.column_stack(_fields(forward, backward))

    def _factors(self, pairings: Sequence[_Pairing], shares_read: Floats) -> _Factors:
        matching = Matching(self._model, Weighting(None, self._model))
        pairs = [Row(pairing.candidate, (pairing.reference,)) for pairing in pairings]
        with progress.scaled(0.0):
            likeness = self._model.best_of_references(pairs, matching.comparator).values[:, 2]
        progress.report(0.2 * len(self._rows))
        offered = cache(answers.alternatives)
        fresh = cache(lambda text: answers.freshness(self._read(text).ids[1:-1]))

        def ratios(pairing: _Pairing) -> tuple[float, float, float]:
            _, _, candidate, reference, frame = pairing
            allowed = _LONGER * self._size(reference) + self._size(frame.around("")) + _SLACK
            return (
                offered(reference) / offered(candidate),
                allowed / self._size(candidate),
                fresh(candidate) / fresh(reference),
            )

        commitment, brevity, variety = np.minimum(list(map(ratios, pairings)), 1).reshape(-1, 3).T
        return _Factors(commitment, brevity, by_likeness(likeness) * variety * shares_read)

    def _pair(self, pairing: _Pairing) -> Pair:
        texts = map(pairing.frame.around, (pairing.reference, pairing.candidate))
        return Pair(*(self._reader.bare(self._read(text)) for text in texts))

    def _size(self, text: str) -> int:
        return self._read(text).full_length - self._reader.texts.wrapping


def _fields(forward: Inference, backward: Inference) -> list[Floats]:
    contradiction = np.maximum(forward.contradiction, backward.contradiction)
    return [forward.entailment, backward.entailment, contradiction]


def _best_of_each(owners: Indices, values: Floats) -> Indices:
    """The index of each owner's highest value."""
    order = np.lexsort((-values, owners))
    return order[np.unique(owners[order], return_index=True)[1]]
