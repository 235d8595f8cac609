"""A program written against a release works with every later one. The snapshot only grows."""

import pytest

from tests.support import surface


@pytest.fixture(scope="module")
def current():
    return surface.current()


def test_nothing_released_is_gone_or_changed(current):
    # A parameter that was required may gain a default.
    places = {line.rpartition(", ")[0] for line in current}
    gone = surface.released() - current
    assert [line for line in gone if line.removesuffix(", 'required'") not in places] == []


def test_nothing_released_has_a_new_requirement(current):
    released = surface.released()
    owners = {tuple(line.split()[:2]) for line in released}
    required = [line for line in current - released if line.endswith("'required'")]
    assert [line for line in required if tuple(line.split()[:2]) in owners] == []
