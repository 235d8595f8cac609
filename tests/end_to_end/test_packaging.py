import tomllib

import pytest
from packaging.requirements import Requirement

from tests.support.helpers import ROOT

REQUIRED = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]


@pytest.mark.parametrize(
    ("system", "machine", "runtime"),
    [
        ("linux", "x86_64", "onnxruntime-gpu"),
        ("win32", "AMD64", "onnxruntime-gpu"),
        ("linux", "aarch64", "onnxruntime"),
        ("darwin", "arm64", "onnxruntime"),
        ("darwin", "x86_64", "onnxruntime"),
        ("win32", "ARM64", "onnxruntime"),
    ],
)
def test_each_platform_gets_one_runtime(system, machine, runtime):
    platform = {"sys_platform": system, "platform_machine": machine}
    marked = [r for r in map(Requirement, REQUIRED) if r.name.startswith("onnxruntime")]
    assert [r.name for r in marked if r.marker.evaluate(platform)] == [runtime]


def test_the_slim_requirements_are_the_projects():
    lines = (ROOT / "requirements-slim.txt").read_text().splitlines()
    slim = {line for line in lines if not line.startswith("#")}
    assert slim < {entry.partition(";")[0] for entry in REQUIRED}
