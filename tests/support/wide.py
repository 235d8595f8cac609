"""Tiny models that are wide enough for our kernel."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path
from unittest.mock import patch

from embedscore.bundles.bundle import Bundle
from embedscore.cli.main import main
from tests.support import checkpoints


def wide_checkpoint(family="bert", width=64, heads=2, inner=128, is_classifier=False, **config):
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    write = checkpoints.write_classifier if is_classifier else checkpoints.write_checkpoint
    with patch.multiple(checkpoints, WIDTH=width, HEADS=heads, INNER=inner):
        return Path(write(folder / "model", family, **config))


@cache
def wide_bundle(family="bert", dtype="int8", **settings):
    model = wide_checkpoint(family, **settings)
    assert main(["export", str(model), "-o", str(model.parent / "bundle"), "--dtype", dtype]) == 0
    return Bundle(model.parent / "bundle")
