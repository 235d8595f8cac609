import tomllib

import pytest
from packaging.requirements import Requirement

from tests.support.helpers import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
REQUIRED = PROJECT["dependencies"]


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


def requirements_in(file):
    return {line for line in (ROOT / file).read_text().splitlines() if not line.startswith("#")}


def test_the_slim_requirements_are_the_projects():
    assert requirements_in("requirements-slim.txt") < {each.partition(";")[0] for each in REQUIRED}
    assert requirements_in("requirements-serve.txt") == set(
        PROJECT["optional-dependencies"]["serve"]
    )
