import shlex

import pytest

from embedscore.cli.main import main
from tests.support.helpers import write_rows


@pytest.mark.usefixtures("in_empty_folder")
@pytest.mark.parametrize("flags", ["", "--layer 2", "--metric semscore"])
def test_the_advised_command_works(bert, capsys, flags):
    write_rows("p.jsonl", [{"candidate": "the cat", "reference": "the dog"}])
    assert main(["export", str(bert), "-o", "my bundle", *flags.split()]) == 0
    advice = capsys.readouterr().err.partition("Score with ")[2].splitlines()[0]
    assert main(["score", "p.jsonl", *shlex.split(advice)]) == 0
