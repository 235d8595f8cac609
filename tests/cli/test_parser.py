from tests.support.helpers import finish, start


def test_the_help_loads_nothing_heavy():
    program = (
        "import sys; from embedscore.cli.parser import build_parser; build_parser();"
        "print({'numba', 'onnx', 'onnxruntime', 'scipy', 'jinja2', 'chardet'} & set(sys.modules))"
    )
    assert finish(start("-c", program)) == (0, "set()\n", "")
