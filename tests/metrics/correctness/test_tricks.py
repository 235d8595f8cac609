import pytest

from embedscore.metrics.correctness.short_answers import references_named
from embedscore.metrics.correctness.tricks import alternatives


@pytest.mark.parametrize(
    ("answer", "count"),
    [
        ("Lima", 1),
        ("Lima or Quito", 2),
        ("Quito, Lima, Cusco", 3),
        ("in Quito, in Lima, in Cusco", 3),
        ("Quito. Cusco. La Paz. The capital may well be Lima.", 3),
        ("On 18 January, 1535, Lima, a port city, became the capital of all Peru.", 1),
        (
            "The capital of Peru is Lima. It lies on the coast. It sells fish, ore, tin and wool.",
            1,
        ),
    ],
)
def test_how_many_answers_it_offers(answer, count):
    assert alternatives(answer, lambda item: "Lima" in item) == count


def test_aliases_count_as_one_reference():
    assert (
        references_named("Bob Dylan, Dylan and Tom Petty", ["Bob Dylan", "Dylan", "Tom Petty"]) == 2
    )
