"""Runs the walk-throughs of docs/guides. As a program, it records their output in the pages.

A `console` block has commands after "$ ", each followed by what it prints to standard output.
A `python` block is followed by a `text` block with the same. Blocks of `sh` are not run.
"""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tests.support.helpers import ROOT

PAGES = sorted((ROOT / "docs/guides").glob("*.md"))
_CONSOLE = re.compile(r"^```console\n(.*?)^```", re.MULTILINE | re.DOTALL)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
_PYTHON = re.compile(r"^```python\n(.*?)^```\n\n```text\n(.*?)^```", re.MULTILINE | re.DOTALL)
_PORT = "8000"
_END = "\x1e"


class Step(NamedTuple):
    start: int  # of its output in the page
    end: int
    command: str
    output: str


def steps_of(text):
    steps = [
        Step(*found.span(2), *found.groups())
        for block in _CONSOLE.finditer(text)
        for found in _COMMAND.finditer(text, *block.span(1))
    ]
    steps += [
        Step(*found.span(2), f"python -c {shlex.quote(found[1])}", found[2])
        for found in _PYTHON.finditer(text)
    ]
    return sorted(steps)


def run(steps, folder):
    """Each step's output, from one shell in a copy of the checkout."""
    shutil.copytree(ROOT, folder / "clone", ignore=shutil.ignore_patterns(".*", "tests", "site"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    mark = f'\ncode=$?; printf "{_END}$code{_END}"; (exit $code)\n'
    script = "".join(step.command.replace(_PORT, port) + mark for step in steps)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with (folder / "out").open("w") as out, (folder / "err").open("w") as err:
        shell = subprocess.Popen(
            ["bash", "-c", script],
            cwd=folder / "clone",
            env=os.environ | {"PATH": path, "COLUMNS": "100", "PYTHONPATH": ""},
            stdout=out,
            stderr=err,
            start_new_session=True,
        )
        try:
            shell.wait(900)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    *parts, _ = (folder / "out").read_text().split(_END)
    following = [*(step.command for step in steps[1:]), ""]
    for step, code, after in zip(steps, parts[1::2], following, strict=True):
        assert code == "0" or after == "echo $?", (step.command, (folder / "err").read_text())
    return [each and each.rstrip("\n") + "\n" for each in parts[::2]]


def record(page):
    text = page.read_text()
    steps = steps_of(text)
    with tempfile.TemporaryDirectory() as folder:
        outputs = run(steps, Path(folder))
    for step, output in reversed(list(zip(steps, outputs, strict=True))):
        text = text[: step.start] + output + text[step.end :]
    page.write_text(text)


if __name__ == "__main__":
    for page in map(Path, sys.argv[1:] or PAGES):
        record(page)
