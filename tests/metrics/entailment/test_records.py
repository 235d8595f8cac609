import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from embedscore.metrics.entailment.records import statements_of


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"OutdoorSeating": False}, "It has no outdoor seating."),
        ({"in_stock": True, "is_new": False}, "It is in stock. It is not new."),
        ({"price": None}, "The price is not known."),
        ({"tags": ["a", "b"]}, "The tags is a, b."),
        (
            {"parking": {"lot": True, "valet": False}},
            "It has lot parking. It has no valet parking.",
        ),
        ({"opens": "9:0"}, "The opens is 9:00 AM (9:00)."),
        ({"score": "3:1"}, "The score is 3:1."),
        ({"rows": [{"n": 1}, {"n": 2}]}, "The n of row 1 is 1. The n of row 2 is 2."),
        ({"data": {"city": "Oslo", "wind": 3}}, "The city of Oslo is Oslo. The wind of Oslo is 3."),
        ({"text": "The cat sat."}, "The cat sat."),
    ],
)
def test_what_a_record_states(record, expected):
    for text in (json.dumps(record), repr(record), f"```json\n{json.dumps(record, indent=1)}\n```"):
        assert " ".join(each.text for each in statements_of(text)) == expected


def test_a_number_stays_as_it_was_written():
    assert [each.text for each in statements_of('{"version": 3.10}\n{"a": 1e999}')] == [
        "The version of record 1 is 3.10.",
        "The a of record 2 is 1e999.",
    ]


@pytest.mark.parametrize(
    "text", ["[1] The cat sat.", "{broken", "[" * 100_000, "It is {}."], ids=len
)
def test_other_text_is_no_record(text):
    assert statements_of(text) is None


_VALUES = st.recursive(
    st.none() | st.booleans() | st.just("needle"),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["a", "name", "", "_", "data"]), inner)
    ),
)


@given(_VALUES)
def test_no_value_is_lost(value):
    text = json.dumps([value])
    assert ("needle" in text) == any("needle" in each.text for each in statements_of(text))
