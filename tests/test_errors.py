import re
from xml.etree import ElementTree

import pytest

from embedscore import errors


@pytest.mark.parametrize(
    ("installed", "extra", "command"),
    [
        ("embedscore onnxruntime-gpu", "analysis", 'run: pip install ".\\[analysis]"'),
        ("embedscore-cpu onnxruntime", "analysis", 'run: pip install "./cpu\\[analysis]"'),
        ("embedscore onnxruntime", "analysis", 'Run: pip install .*"sacrebleu'),
        ("embedscore onnxruntime", "cuda", "pip uninstall -y onnxruntime && pip install"),
    ],
)
def test_no_hint_puts_one_runtime_over_another(monkeypatch, installed, extra, command):
    monkeypatch.setattr(errors, "is_installed", installed.split().__contains__)
    assert re.search(command, errors.install_hint(extra))


def test_printable_text_has_no_character_that_xml_forbids():
    text = errors.printable("".join(map(chr, range(0x11000))))
    element = ElementTree.Element("text")
    element.text = text
    assert ElementTree.fromstring(ElementTree.tostring(element, "unicode")).text == text
