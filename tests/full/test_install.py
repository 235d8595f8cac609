"""Every documented way to install, used from outside the checkout."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from embedscore.cli.main import main
from embedscore.client import Client
from tests.support.helpers import ROOT, assert_close, recorded
from tests.support.server import ask, until

PAIR = json.dumps({"candidate": "Paris", "reference": "It is Paris"})


def run(*command, check=True, **options):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=env, **options
    )
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


def new_environment(folder):
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin"


def installed(programs):
    listing = json.loads(run(programs / "pip", "list", "--format", "json").stdout)
    return {package["name"].lower().replace("_", "-") for package in listing}


def assert_scores(programs, model, folder):
    flags = "--model", model, "--layer", 2, "--format", "json"
    out = run(programs / "embedscore", "score", "-", *flags, input=PAIR, cwd=folder).stdout
    assert_close(json.loads(out)["mean"]["f1"], recorded("bertscore/bert")[2][1], 2e-6)
    program = (
        "from embedscore.bundles import catalog as c; print(len(c.baselines('roberta-large', 17)))"
    )
    assert run(programs / "python", "-c", program, cwd=folder).stdout == "1\n"


def assert_serves(programs, bundle):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = "--model", bundle, "--layer", "2", "--port", str(port)
    server = subprocess.Popen([programs / "embedscore", "serve", *flags], cwd=bundle.parent)

    def is_up():
        with suppress(OSError):
            return ask(f"http://127.0.0.1:{port}", "/health")[0] == 200

    try:
        until(is_up)
        scores = Client(f"http://127.0.0.1:{port}").score(["Paris"], ["It is Paris"])
    finally:
        server.kill()
        server.wait()
    assert_close(scores.f1, recorded("bertscore/bert")[2][1], 2e-6)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the working tree's files."""
    folder = tmp_path_factory.mktemp("clone") / "embedscore"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".venv*", ".git", ".*_cache"))
    identity = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for command in (["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "All"]):
        run("git", *command, cwd=folder)
    return folder


def test_a_folder_a_wheel_and_a_git_url(clone, tmp_path, bert):
    programs = new_environment(tmp_path / "env")
    run(programs / "pip", "wheel", "--no-deps", "-w", tmp_path / "dist", clone)
    sources = [clone, *(tmp_path / "dist").glob("*.whl"), f"git+{clone.as_uri()}"]
    assert len(sources) == 3
    for index, source in enumerate(sources):
        run(programs / "pip", "install", source)
        packages = installed(programs)
        assert not packages & {"torch", "transformers"}
        assert len(packages & {"onnxruntime", "onnxruntime-gpu"}) == 1
        assert_scores(programs, shutil.copytree(bert, tmp_path / f"model{index}"), tmp_path)
        run(programs / "pip", "uninstall", "-y", "embedscore")


def test_the_cpu_install_leaves_a_runtime_alone(clone, tmp_path, bert):
    programs = new_environment(tmp_path / "env")
    run(programs / "pip", "install", "onnxruntime")
    run(programs / "pip", "install", clone / "cpu")
    assert installed(programs) & {"onnxruntime", "onnxruntime-gpu", "torch"} == {"onnxruntime"}
    assert_scores(programs, shutil.copytree(bert, tmp_path / "model"), tmp_path)
    done = run(programs / "embedscore", "serve", check=False)
    assert 'pip install "./cpu[serve]"' in done.stderr


def test_the_slim_install(clone, tmp_path, bert):
    programs = new_environment(tmp_path / "env")
    run(
        programs / "pip",
        "install",
        "-r",
        clone / "requirements-slim.txt",
        "-r",
        clone / "requirements-serve.txt",
    )
    run(programs / "pip", "install", "--no-deps", clone)
    assert not installed(programs) & {"onnxruntime-gpu", "onnx"}
    assert main(["export", str(bert), "-o", str(tmp_path / "bundle")]) == 0
    assert_scores(programs, tmp_path / "bundle", tmp_path)
    assert_serves(programs, tmp_path / "bundle")
    done = run(programs / "embedscore", "export", bert, "-o", tmp_path / "other", check=False)
    assert (done.returncode, "pip install" in done.stderr) == (2, True)
