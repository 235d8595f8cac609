"""A newcomer's first commands."""

import shlex

import pytest

from embedscore.cli.guidance import GUIDES, TYPED
from embedscore.cli.parser import parse
from tests.support.helpers import write_rows
from tests.support.saved import command

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def test_no_command_lists_them(capsys):
    shown = command("", capsys).out
    assert all(name in shown for name in GUIDES)


@pytest.mark.parametrize("name", GUIDES)
def test_help_starts_with_examples_that_parse(capsys, name):
    opening = command(f"{name} --help", capsys).out.splitlines()[:8]
    examples = [shlex.split(line)[1:] for line in opening if line.startswith("  embedscore")]
    assert examples and {parse(words).command for words in examples} == {name}


def test_two_typed_texts(capsys):
    line = "score --candidate-text cat --reference-text dog --reference-text cat --metric chrf"
    assert command(f"{line} --format json", capsys).json["mean"] == {"chrf": 100}
    assert command("score --candidate-text cat", capsys).refuses("both --candidate-text and")


@pytest.mark.parametrize(
    "guess",
    [
        "'It rained.' 'It was wet.'",
        "score 'It rained.' 'It was wet.'",
        "score -c 'It rained.' -r 'It was wet.'",
        "score --candidate rain --reference wet",
        "score",
    ],
)
def test_a_wrong_guess_gets_the_command(capsys, guess):
    assert command(guess, capsys).refuses(f"embedscore score {TYPED}")


def test_sources_suggest_faithfulness(capsys):
    write_rows("p.jsonl", [{"response": "a", "context": "b"}])
    assert command("score p.jsonl", capsys).refuses("--metric faithfulness")


def test_the_cut_side_is_named(cli):
    pairs = [("it " * 999, "a")] * 2 + [("a", "it " * 999), ("a", "a")]
    write_rows("p.jsonl", [{"candidate": c, "reference": r} for c, r in pairs])
    assert (
        "3 truncated (2 in the candidate, 1 in a reference)"
        in cli("score p.jsonl --overflow truncate").err
    )
