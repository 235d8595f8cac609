"""The results of one call, which the checkers and the model fill in."""

import numpy as np

from embedscore.metrics.correctness.grader import Grades
from embedscore.metrics.correctness.judgement import MODEL, Verdict

FIELDS = ("correctness", "supported", "covered", "contradiction")
_RIGHT, _WRONG = (1, 1, 1, 0), (0, 0, 0, 1)  # by a checker
_LONGEST_ANSWER = 300  # characters, in a result


class Sheet:
    def __init__(self, count: int) -> None:
        self.values = np.zeros((count, len(FIELDS)))
        self.truncated = np.zeros(count, bool)
        self.answers, self.deciders = np.full((2, count), "", object)

    def enter(self, index: int, verdict: Verdict) -> None:
        self.values[index] = _RIGHT if verdict.is_right else _WRONG
        self.answers[index], self.deciders[index] = _shortened(verdict.answer), verdict.decided_by

    def fail(self, indices: list[int], decided_by: str) -> None:
        self.values[indices], self.deciders[indices] = _WRONG, decided_by

    def enter_grades(self, grades: Grades) -> None:
        graded = [each.row for each in grades.winners]
        self.values[graded], self.truncated[graded] = grades.values, grades.truncated
        self.answers[graded] = [_shortened(each.candidate) for each in grades.winners]
        self.deciders[graded] = MODEL


def _shortened(answer: str) -> str:
    return answer if len(answer) <= _LONGEST_ANSWER else f"{answer[: _LONGEST_ANSWER - 1]}…"
