"""The manual's Python examples run. Those that need a server or another tool are tested with it."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.support.helpers import ROOT

BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if BLOCK.search(page.read_text()) and page.stem not in ("recipes", "server", "ray", "gpu")
]
# What the examples take as given.
GIVEN = """
candidates = ["It rained.", "The shop shuts at six.", "A dog barked.", "We left.", "No one came."]
references = ["It was wet.", "The store closes at 6 pm.", "A cat slept.", "We went.", "All came."]
ratings = [4, 5, 1, 4, 2]
"""
CALL_THE_TESTS = "[test() for name, test in [*vars().items()] if name.startswith('test_')]"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_its_examples_run(page, tmp_path):
    for name in ("old", "new"):
        shutil.copy(ROOT / "examples/pairs.jsonl", tmp_path / f"{name}.jsonl")
    blocks = [each for each in BLOCK.findall(page.read_text()) if "from swift" not in each]
    program = "\n".join([GIVEN, *blocks, CALL_THE_TESTS])
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
