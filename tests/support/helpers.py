import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from embedscore import EmbedScoreError
from embedscore.metrics.results import score_columns
from tests.support.cases import CANDIDATES, REFERENCES

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"


def recorded(name):
    return json.loads((DATA / "reference_scores.json").read_text())[name]


def values(scores):
    """A row for each score, and a column for each pair."""
    return np.array(list(score_columns(scores).values()))


def on_cases(scorer):
    return values(scorer.score(CANDIDATES, REFERENCES))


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


def finish(process, stdin=None):
    try:
        out, err = process.communicate(stdin, timeout=120)
    finally:
        process.kill()
    return process.returncode, out, err
