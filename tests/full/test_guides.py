"""The walk-throughs print what their pages show. `python -m tests.support.guides` records anew."""

import re

import pytest

from tests.support import guides

NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?(?:e-\d+)?")


def comparable(output):
    """Its words and its numbers. A signature names the dtype, which depends on the processor."""
    output = re.sub(r"metric:[^\s\"]+", "", output)
    return NUMBER.sub(" ", output).split(), list(map(float, NUMBER.findall(output)))


@pytest.mark.parametrize("page", guides.PAGES, ids=lambda page: page.stem)
def test_a_walk_through(page, tmp_path):
    steps = guides.steps_of(page.read_text())
    assert sum(bool(step.output) for step in steps) >= 2
    for step, output in zip(steps, guides.run(steps, tmp_path), strict=True):
        (words, numbers), (shown_words, shown_numbers) = map(comparable, (output, step.output))
        assert words == shown_words, step.command
        assert numbers == pytest.approx(shown_numbers, abs=0.011), step.command
