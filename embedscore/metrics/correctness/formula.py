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
from embedscore.metrics.entailment.evidence import Case, Examiner
from embedscore.metrics.entailment.inference import PLAIN, Frame, Verdicts, by_likeness, infer
from embedscore.text.overflow import Place, check_length
from embedscore.text.packed import Indices
from embedscore.text.pairs import Pair
from embedscore.text.rows import Row

# What a right answer keeps if it has further details, which the reference does not support.
_WITH_DETAILS = 0.75
# A candidate of more tokens than this, and the question's, is padded.
_LONGER = 1.5
_SLACK = 6


class Agreement(NamedTuple):
    """For each row, against its best reference."""

    values: Floats  # correctness, supported, covered and contradiction
    truncated: NDArray[np.bool_]
    empty: NDArray[np.bool_]


class _Trial(NamedTuple):
    """A candidate against one of its references."""

    row: int
    number: int  # of the reference
    candidate: str
    reference: str
    frame: Frame


class _Factors(NamedTuple):
    """From 0 to 1, for each trial. They need no inference."""

    commitment: Floats  # less, the more answers it offers
    brevity: Floats
    overall: Floats

    def of(self, chosen: Indices) -> "_Factors":
        return _Factors(*(values[chosen] for values in self))


def _combine(forward: Verdicts, backward: Verdicts, factors: _Factors) -> Floats:
    """It never falls as `forward.entailment` rises, or as `forward.contradiction` falls."""
    supported = forward.entailment
    credit = supported + (1 - supported) * factors.commitment
    exactness = _WITH_DETAILS * credit + (1 - _WITH_DETAILS) * supported * factors.brevity
    # Any reference supports a text that says nothing, so all of the score rests on `covered`.
    agreed = backward.entailment * exactness
    contradiction = np.maximum(forward.contradiction, backward.contradiction)
    values: Floats = agreed * (1 - contradiction) * factors.overall
    return values


class Judge:
    """Scores one step's rows. The first has the index `start` in its call."""

    def __init__(self, model: Model, rows: Sequence[Row], start: int) -> None:
        self._model = model
        self._rows = rows
        self._start = start
        self._reader = model.classifier.reader
        self._read = cache(self._reader.texts.read)
        self._examiner = Examiner(model)
        self._overflow = model.settings.overflow
        self._truncated = np.zeros(len(rows), bool)

    def judge(self) -> Agreement:
        trials = [trial for index in range(len(self._rows)) for trial in self._trials(index)]
        shares_read = np.array([self._share_read(trial) for trial in trials])
        backward = self._infer(trials, is_backward=True, share=0.4 * len(self._rows))
        factors = self._factors(trials, shares_read)

        # Most references cannot win whatever the other direction gives, and are spared it.
        hopes = _combine(Verdicts(np.ones(len(trials)), np.zeros(len(trials))), backward, factors)
        is_same = np.array([trial.candidate == trial.reference for trial in trials], bool)
        hopes[is_same] = 1.0
        owners = np.array([trial.row for trial in trials], np.int64)
        values = np.full((len(trials), 4), -1.0)

        def complete(chosen: Indices, share: float) -> None:
            forward = self._infer([trials[i] for i in chosen], is_backward=False, share=share)
            known = Verdicts(*(each[chosen] for each in backward))
            scores = np.where(is_same[chosen], 1.0, _combine(forward, known, factors.of(chosen)))
            values[chosen] = np.column_stack([scores, *_fields(forward, known)])

        likeliest = _best_of_each(owners, hopes)
        complete(likeliest, 0.4 * len(self._rows))
        to_beat = np.zeros(len(self._rows))
        to_beat[owners[likeliest]] = values[likeliest, 0]
        complete(np.flatnonzero((values[:, 0] < 0) & (hopes > to_beat[owners])), 0.0)

        winners = _best_of_each(owners, values[:, 0])
        lone = [index for index in winners if trials[index].frame == LONE_ANSWER]
        values[lone, 1:] = self._unframed([trials[index] for index in lone])
        best = np.zeros((len(self._rows), 4))
        best[owners[winners]] = values[winners]
        return Agreement(best, self._truncated, ~np.isin(np.arange(len(self._rows)), owners))

    def _trials(self, index: int) -> list[_Trial]:
        row = self._rows[index]
        if not self._size(row.candidate):
            return []
        asked = answers.after_question(self._question(index)) if row.question else None
        trials = {}
        for number, reference in enumerate(row.references):
            if reference in trials or not self._size(reference):
                continue
            trial = _Trial(index, number, row.candidate, reference, asked or PLAIN)
            if answers.is_short(reference):
                candidate = answers.respelt(row.candidate, reference)
                trial = trial._replace(candidate=candidate, frame=asked or LONE_ANSWER)
            trials[reference] = trial
        return list(trials.values())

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

    def _share_read(self, trial: _Trial) -> float:
        """Of the two texts' tokens. Refuses a trial that is too long under the scorer's rule."""
        row = self._start + trial.row
        rule = "truncate" if self._overflow == "truncate" else "window"
        candidate, reference = map(self._read, (trial.candidate, trial.reference))
        check_length(candidate, rule, row, None)
        check_length(reference, rule, row, trial.number)
        pair = self._pair(trial)
        if pair.size <= self._reader.room or self._overflow == "window":
            return 1.0
        if self._overflow == "error":
            is_longer = candidate.full_length >= reference.full_length
            self._reader.check_fits(pair, Place(row, None if is_longer else trial.number))
        self._truncated[trial.row] = True
        return self._reader.room / pair.size

    def _infer(self, trials: Sequence[_Trial], is_backward: bool, share: float) -> Verdicts:
        """Forward, the reference is the premise."""
        pairs = [self._pair(trial) for trial in trials]
        pairs = [Pair(*reversed(pair)) for pair in pairs] if is_backward else pairs
        sizes = np.array([pair.size for pair in pairs])
        is_long = (sizes > self._reader.room) & (self._overflow == "window")
        long = np.flatnonzero(is_long).tolist()
        short = np.flatnonzero(~is_long).tolist()
        found = np.zeros((2, len(trials)))
        examined = self._examiner.examine([self._case(trials[i], is_backward) for i in long])
        for index, findings in zip(long, examined, strict=True):
            if findings:
                lengths = [len(each.claim.tokens.ids) for each in findings]
                entailment = np.average([each.entailment for each in findings], weights=lengths)
                found[:, index] = entailment, max(each.contradiction for each in findings)
        found[:, short] = infer(self._model, [pairs[index] for index in short], share)
        return Verdicts(*found)

    def _case(self, trial: _Trial, is_backward: bool) -> Case:
        of_candidate = Place(self._start + trial.row, None)
        of_reference = Place(self._start + trial.row, trial.number)
        if is_backward:
            return Case(trial.reference, [trial.candidate], of_reference, of_candidate, trial.frame)
        return Case(trial.candidate, [trial.reference], of_candidate, of_reference, trial.frame)

    def _unframed(self, trials: Sequence[_Trial]) -> Floats:
        """With no question, the three fields are the model's own numbers for the bare texts."""
        bare = [t._replace(candidate=self._rows[t.row].candidate, frame=PLAIN) for t in trials]
        forward, backward = (self._infer(bare, direction, 0.0) for direction in (False, True))
        return np.column_stack(_fields(forward, backward))

    def _factors(self, trials: Sequence[_Trial], shares_read: Floats) -> _Factors:
        matching = Matching(self._model, Weighting(None, self._model))
        pairs = [Row(trial.candidate, (trial.reference,)) for trial in trials]
        with progress.scaled(0.0):
            likeness = self._model.best_of_references(pairs, matching.comparison).values[:, 2]
        progress.report(0.2 * len(self._rows))
        offered = cache(answers.alternatives)
        fresh = cache(lambda text: answers.freshness(self._read(text).ids[1:-1]))

        def ratios(trial: _Trial) -> tuple[float, float, float]:
            _, _, candidate, reference, frame = trial
            allowed = _LONGER * self._size(reference) + self._size(frame.around("")) + _SLACK
            return (
                offered(reference) / offered(candidate),
                allowed / self._size(candidate),
                fresh(candidate) / fresh(reference),
            )

        commitment, brevity, variety = np.minimum(list(map(ratios, trials)), 1).reshape(-1, 3).T
        return _Factors(commitment, brevity, by_likeness(likeness) * variety * shares_read)

    def _pair(self, trial: _Trial) -> Pair:
        texts = map(trial.frame.around, (trial.reference, trial.candidate))
        return Pair(*(self._reader.bare(self._read(text)) for text in texts))

    def _size(self, text: str) -> int:
        return self._read(text).full_length - self._reader.texts.wrapping


def _fields(forward: Verdicts, backward: Verdicts) -> list[Floats]:
    contradiction = np.maximum(forward.contradiction, backward.contradiction)
    return [forward.entailment, backward.entailment, contradiction]


def _best_of_each(owners: Indices, values: Floats) -> Indices:
    """The index of each owner's highest value."""
    order = np.lexsort((-values, owners))
    return order[np.unique(owners[order], return_index=True)[1]]
