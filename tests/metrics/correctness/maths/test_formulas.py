import pytest

from embedscore.metrics.correctness.maths.formulas import find_formulas
from embedscore.metrics.correctness.maths.tokens import Context
from embedscore.text.languages.detection import LANGUAGES


@pytest.mark.parametrize("digits", ["0", "7", "007", "1200", "9" * 18])
def test_bare_digits_are_read_as_the_parser_reads_them(digits):
    for context in map(Context, LANGUAGES):
        parsed = find_formulas(f"{digits} ", context, keeps_lists=False)
        assert find_formulas(digits, context, keeps_lists=False) == parsed != []
