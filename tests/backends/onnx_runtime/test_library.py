import json
import re

import pytest

from embedscore.backends.onnx_runtime import library
from embedscore.cli.main import main
from tests.support.helpers import finish, start


@pytest.mark.parametrize(
    "source", ["raise ImportError('undefined symbol')", "raise OSError(8)", ""]
)
@pytest.mark.parametrize("command", ["info", "export ./none -o out", "score p.csv --model ."])
def test_a_broken_runtime_gets_a_message_with_the_fix(tmp_path, source, command):
    (tmp_path / "onnxruntime.py").write_text(source)
    (tmp_path / "p.csv").write_text("hyp,ref\na,b\n")
    code, out, err = finish(start("-m", "embedscore", *command.split(), cwd=tmp_path))
    assert (code, out, len(err.splitlines())) == (2, "", 1)
    assert "pip uninstall -y onnxruntime onnxruntime-gpu && pip install onnxruntime" in err


def test_two_runtimes_are_named(monkeypatch):
    assert library.clash() is None
    monkeypatch.setattr(library, "is_installed", {"onnxruntime", "onnxruntime-gpu"}.__contains__)
    assert "onnxruntime and onnxruntime-gpu are both installed" in library.clash()


@pytest.mark.parametrize(
    ("packages", "ours", "message"),
    [
        ({"torch": ("2.8.0", "nvidia-cudnn-cu12==9.1")}, "13.0", 'for CUDA 13. .*".\\[cuda12\\]"'),
        ({"torch": ("2.9.0+cu130", "numpy")}, "12.8", 'for CUDA 12. .*".\\[cuda\\]"'),
        (dict.fromkeys(["nvidia-cudnn-cu12", "nvidia-cudnn-cu13"], ("9", "")), "13.0", "overwrite"),
        ({"torch": ("2.8.0+cu128", "numpy")}, "12.8", None),
        ({"torch": ("2.8.0+cpu", "numpy")}, "13.0", None),
    ],
)
def test_info_names_a_clash_of_cuda_versions(
    packages, ours, message, tmp_path, monkeypatch, capsys
):
    for name, (version, needs) in packages.items():
        folder = tmp_path / f"{name.replace('-', '_')}-{version}.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text(
            f"Name: {name}\nVersion: {version}\nRequires-Dist: {needs}"
        )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(library.runtime(), "cuda_version", ours, raising=False)
    assert main(["info", "--format", "json"]) == 0
    clash = json.loads(capsys.readouterr().out).get("clash")
    assert re.search(message, clash) if message else clash is None
