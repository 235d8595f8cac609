"""Has the entailment model judge the answers that no checker could."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from embedscore.backends.base import Floats
from embedscore.bundles import catalog
from embedscore.engine import progress
from embedscore.metrics.base.model import Model
from embedscore.metrics.bertscore.idf import Weighting
from embedscore.metrics.bertscore.matching import Matching
from embedscore.metrics.correctness import short_answers, tricks
from embedscore.metrics.correctness.constants import CONSTANTS, MULTILINGUAL
from embedscore.metrics.correctness.scoring import Signals, correctness
from embedscore.metrics.entailment.evidence import Case, ClaimChecker, check_characters
from embedscore.metrics.entailment.inference import PLAIN, Frame, Inference, infer
from embedscore.metrics.entailment.sentences import with_overlap
from embedscore.text.languages.detection import language_of
from embedscore.text.overflow import Place, check_length
from embedscore.text.packed import Indices
from embedscore.text.pairs import Pair
from embedscore.text.rows import Row

_LONE_ANSWER = Frame('The correct answer is "', '".')  # by itself, "B" states nothing


class Pairing(NamedTuple):
    """A candidate's answer, against that of one of its references."""

    row: int  # in the call
    number: int  # of the reference
    candidate: str
    reference: str
    question: str
    references: Sequence[str] = ()  # all of the row's
    frame: Frame = PLAIN


class Grades(NamedTuple):
    """For each row that is not blank to the model, against its best reference."""

    winners: list[Pairing]
    values: Floats  # correctness, supported, covered and contradiction
    truncated: NDArray[np.bool_]


class Grader:
    """It keeps the tokens of the texts that it has seen, so it serves one step of one call."""

    def __init__(self, model: Model) -> None:
        self._model = model
        is_multilingual = Path(model.name).name == Path(catalog.MOST_LANGUAGES_INFERENCE).name
        self._constants = MULTILINGUAL if is_multilingual else CONSTANTS
        self._reader = model.classifier.reader
        self._read = cache(self._reader.texts.read)
        self._checker = ClaimChecker(model)
        self._overflow = model.settings.overflow
        self._truncated: set[int] = set()

    def grade(self, given: Sequence[Pairing]) -> Grades:
        rows = len({each.row for each in given})
        pairings = self.framed(given)
        signals = self.signals(pairings)
        progress.report(0.2 * rows)
        backward = self.infer(pairings, is_backward=True, share=0.4 * rows)

        # Most references cannot win whatever the other direction gives, and are spared it.
        at_best = Inference(np.ones(len(pairings)), np.zeros(len(pairings)))
        is_same = np.array([each.candidate == each.reference for each in pairings], bool)
        upper_bounds = np.where(
            is_same, 1.0, correctness(at_best, backward, signals, self._constants)
        )
        _, owners = np.unique([each.row for each in pairings], return_inverse=True)
        values = np.full((len(pairings), 4), -1.0)

        def complete(chosen: Indices, share: float) -> None:
            forward = self.infer([pairings[i] for i in chosen], is_backward=False, share=share)
            known = Inference(*(each[chosen] for each in backward))
            inferred = correctness(forward, known, signals.of(chosen), self._constants)
            scores = np.where(is_same[chosen], 1.0, inferred)
            values[chosen] = np.column_stack([scores, *_fields(forward, known)])

        likeliest = _best_of_each(owners, upper_bounds)
        complete(likeliest, 0.4 * rows)
        to_beat = values[likeliest, 0]
        complete(np.flatnonzero((values[:, 0] < 0) & (upper_bounds > to_beat[owners])), 0.0)

        best = _best_of_each(owners, values[:, 0])
        lone = [index for index in best if pairings[index].frame == _LONE_ANSWER]
        values[lone, 1:] = self._unframed([pairings[index] for index in lone])
        winners = [pairings[index] for index in best]
        truncated = np.array([each.row in self._truncated for each in winners], bool)
        return Grades(winners, values[best], truncated)

    def framed(self, pairings: Sequence[Pairing]) -> list[Pairing]:
        """With the words that go around both texts. One that it cannot read is left out."""
        frame = cache(self._frame)
        return [
            each._replace(
                frame=frame(each.row, each.question, short_answers.is_short(each.reference))
            )
            for each in pairings
            if self._is_readable(each.candidate) and self._is_readable(each.reference)
        ]

    def _frame(self, row: int, whole: str, is_short: bool) -> Frame:
        """A question goes before both texts, so it may fill a quarter of the window."""
        if not whole:
            return _LONE_ANSWER if is_short else PLAIN
        most = self._reader.room // 4
        question = whole[-most * 32 :]
        while self._size(question) > most:
            question = question[len(question) // 8 + 1 :].lstrip()
        if question != whole and self._overflow == "error":
            raise Place(row, 0, "question").too_long(
                f"has over {most} tokens, a quarter of the window. Shorten it, or set overflow to "
                "'window' to keep its end."
            )
        if question != whole:
            self._truncated.add(row)
        return Frame(f"Question: {question} Answer: ")

    def signals(self, pairings: Sequence[Pairing]) -> Signals:
        shares_read = list(
            map(self._share_read, pairings)
        )  # first, so that a refusal comes at once
        for each in filter(self._is_long, pairings):
            self._case(each, is_backward=False)
        matching = Matching(self._model, Weighting(None, self._model))
        rows = [Row(each.candidate, (each.reference,)) for each in pairings]
        with progress.scaled(0.0):
            likeness = self._model.best_of_references(rows, matching.comparator).values[:, 2]
        named = cache(short_answers.references_named)
        fresh = cache(lambda text: tricks.freshness(self._read(text).ids[1:-1].tolist()))
        found = [
            (
                _commitment(each, named(each.candidate, tuple(each.references))),
                min(fresh(each.candidate) / fresh(each.reference), 1) * share_read,
                its_likeness,
                *map(self._size, (each.candidate, each.reference, each.frame.around(""))),
                *short_answers.naming_of(each.candidate, each.reference, each.question),
            )
            for each, share_read, its_likeness in zip(pairings, shares_read, likeness, strict=True)
        ]
        return Signals(*np.array(found, np.float64).reshape(-1, len(Signals._fields)).T)

    def _share_read(self, pairing: Pairing) -> float:
        """Of the two texts' tokens. Refuses a pairing that is too long under the scorer's rule."""
        rule = "truncate" if self._overflow == "truncate" else "window"
        candidate, reference = map(self._read, (pairing.candidate, pairing.reference))
        check_length(candidate, rule, pairing.row, None)
        check_length(reference, rule, pairing.row, pairing.number)
        pair = self._pair(pairing)
        if pair.size <= self._reader.room or self._overflow == "window":
            return 1.0
        if self._overflow == "error":
            is_longer = candidate.full_length >= reference.full_length
            self._reader.check_fits(pair, Place(pairing.row, None if is_longer else pairing.number))
        self._truncated.add(pairing.row)
        return self._reader.room / pair.size

    def infer(self, pairings: Sequence[Pairing], is_backward: bool, share: float = 0) -> Inference:
        """Forward, the reference is the premise."""
        is_long = np.array(list(map(self._is_long, pairings)), bool)
        long = np.flatnonzero(is_long).tolist()
        short = np.flatnonzero(~is_long).tolist()
        found = np.zeros((2, len(pairings)))
        cases = [self._case(pairings[index], is_backward) for index in long]
        for index, case, findings in zip(long, cases, self._checker.check(cases), strict=True):
            if findings:
                lengths = list(map(self._size, case.claims))
                entailment = np.average([each.entailment for each in findings], weights=lengths)
                found[:, index] = entailment, max(each.contradiction for each in findings)
        pairs = [self._pair(pairings[index]) for index in short]
        pairs = [Pair(*reversed(pair)) for pair in pairs] if is_backward else pairs
        found[:, short] = infer(self._model, pairs, share)
        return Inference(*found)

    def _is_long(self, pairing: Pairing) -> bool:
        """Then it is read sentence by sentence."""
        return self._overflow == "window" and self._pair(pairing).size > self._reader.room

    def _case(self, pairing: Pairing, is_backward: bool) -> Case:
        """Refuses one that is too large."""
        sides = [
            (pairing.candidate, Place(pairing.row, None)),
            (pairing.reference, Place(pairing.row, pairing.number)),
        ]
        (text, place), (other, its_place) = sides[::-1] if is_backward else sides
        check_characters([text], place)
        claims = with_overlap(self._checker.splitter(pairing.frame)(text))
        source = self._checker.read_source([other], its_place, pairing.frame)
        return self._checker.case(claims, place, source, pairing.frame)

    def _unframed(self, pairings: Sequence[Pairing]) -> Floats:
        """With no question, the three fields are the model's own numbers for the bare texts."""
        bare = [each._replace(frame=PLAIN) for each in pairings]
        forward, backward = (self.infer(bare, direction) for direction in (False, True))
        return np.column_stack(_fields(forward, backward))

    def _pair(self, pairing: Pairing) -> Pair:
        texts = map(pairing.frame.around, (pairing.reference, pairing.candidate))
        return Pair(*(self._reader.bare(self._read(text)) for text in texts))

    def _is_readable(self, text: str) -> bool:
        return bool(self._size(text)) and not self._read(text).is_mostly_unknown

    def _size(self, text: str) -> int:
        return self._read(text).full_length - self._reader.texts.wrapping


def _commitment(pairing: Pairing, references_named: int) -> float:
    """An answer may list twice as many things as it has further references among them."""
    has_reference = short_answers.finder_of(pairing.reference, language_of(pairing.candidate))
    allowed = tricks.alternatives(pairing.reference) + 2 * max(references_named - 1, 0)
    return min(allowed / tricks.alternatives(pairing.candidate, has_reference), 1)


def _fields(forward: Inference, backward: Inference) -> list[Floats]:
    contradiction = np.maximum(forward.contradiction, backward.contradiction)
    return [forward.entailment, backward.entailment, contradiction]


def _best_of_each(owners: Indices, values: Floats) -> Indices:
    """The index of each owner's highest value."""
    order = np.lexsort((-values, owners))
    return order[np.unique(owners[order], return_index=True)[1]]
