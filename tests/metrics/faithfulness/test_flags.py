import json

import pytest

from embedscore.metrics.entailment.passages import read_passage
from embedscore.metrics.faithfulness.flags import Flags
from tests.support.inference import split

CAR = {"name": "Vega", "sunroof": None, "brakes": {"abs": True, "regenerative": False}}
FLEET = [{"name": "Vega", "in_stock": True}, {"name": "Lyra", "in_stock": False}]


def source_of(*passages):
    return [read_passage(e if isinstance(e, str) else json.dumps(e), split) for e in passages]


@pytest.mark.parametrize(
    ("passages", "claim", "expected"),
    [
        ([CAR], "The car has regenerative braking.", [("It has regenerative brakes.", False)]),
        ([CAR], "Vega lacks ABS.", [("Vega has abs brakes.", True)]),
        ([CAR], "There is a sun-roof.", [("It has sunroof.", None)]),
        ([CAR, "The sunroof is of glass."], "There is a sunroof.", []),
        ([CAR], "The brakes are red.", []),
        ([FLEET], "Lyra is in stock.", [("Lyra is in stock.", False)]),
        ([FLEET], "One car is in stock.", []),
        (["It has no sunroof."], "There is a sunroof.", []),
    ],
)
def test_the_flags_that_a_claim_is_held_to(passages, claim, expected):
    mentions = Flags(source_of(*passages)).mentioned_in(claim)
    assert [(each.affirmed, each.value) for each in mentions] == expected


def test_a_record_that_wraps_a_document_is_prose():
    fields = dict.fromkeys(["id", "url", "title", "author", "page"], "a")
    sources = source_of(fields, fields | {"text": "The cat sat."}, "The cat sat.")
    assert [passage[0].is_of_data for passage in sources] == [True, False, False]
