import json
import os
import random
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from embedscore import EmbedScoreError
from embedscore.metrics.base.metric import metric_of
from tests.support.cases import CANDIDATES, REFERENCES
from tests.support.checkpoints import WORDS

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"
AS_REFERENCES = {"overflow": "truncate", "unknown": "score"}
REFERENCE_FLAGS = "--overflow truncate --unknown score"

only_on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
only_on_posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX")


class Run(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code in (0, 1), self.err
        return json.loads(self.out)

    @property
    def rows(self):
        assert self.code == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]

    def refuses(self, message):
        return (self.code, self.out) == (2, "") and message in self.err


def words_of(line):
    """As a shell would split it, but that a path keeps Windows' backslashes."""
    return shlex.split(line.replace("\\", "\\\\") if os.name == "nt" else line)


def write_rows(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


def sentences(count, seed=0, words=6):
    """Distinct texts from the tiny models' words."""
    chance = random.Random(seed)
    return [f"{' '.join(chance.choices(WORDS, k=words))} {index}" for index in range(count)]


def recorded(name):
    return json.loads((DATA / "reference_scores.json").read_text())[name]


def values(scores):
    """A row for each score, and a column for each pair."""
    metric = metric_of(scores)
    return np.array([metric.values(scores, name) for name in metric.field_names])


def as_the_references(scorer):
    """The same loaded scorer, cutting long texts and scoring unknown ones as they do."""
    if not hasattr(scorer, "_core"):  # a client
        return scorer
    twin = object.__new__(type(scorer))
    twin._core = scorer._core.with_overflow("truncate")
    twin._core.model.settings = replace(twin._core.model.settings, **AS_REFERENCES)
    return twin


def on_cases(scorer):
    return values(as_the_references(scorer).score(CANDIDATES, REFERENCES))


def assert_close(actual, expected, tolerance=1e-6):
    actual, expected = np.squeeze(actual), np.squeeze(expected)
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, equal_nan=False)


def refused(pattern):
    return pytest.raises(EmbedScoreError, match=pattern)


def start(*arguments, env=None, **options):
    """Start Python in a new process."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | (env or {}), **(pipes | options))


def finish(process, stdin=None, timeout=120):
    try:
        out, err = process.communicate(stdin, timeout=timeout)
    finally:
        process.kill()
    return process.returncode, out, err
