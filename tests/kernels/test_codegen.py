import re
import shutil
import sys

import numpy as np
import pytest

from embedscore import kernels
from embedscore.kernels.codegen import disk_cache, machine_code
from embedscore.kernels.codegen.jit import kernel
from embedscore.kernels.greedy_matching import normalize_rows
from tests.support.helpers import assert_close, finish, start


def floats(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def test_a_later_process_needs_no_numba_and_damage_costs_a_compilation(tmp_path):
    program = (
        "import sys, numpy as np; from embedscore.kernels.greedy_matching import normalize_rows;"
        "rows = np.float32([[3, 4]]); normalize_rows(rows, rows);"
        "print(round(10 * rows[0, 0]), 'numba' in sys.modules)"
    )

    def run(folder=tmp_path):
        return finish(start("-c", program, env={"NUMBA_CACHE_DIR": str(folder)}))

    assert [run(), run()] == [(0, "6 True\n", ""), (0, "6 False\n", "")]
    [kept] = tmp_path.iterdir()
    kept.write_bytes(kept.read_bytes()[:-99] + bytes(99))
    assert run() == run(kept / "no folder") == (0, "6 True\n", "")


def test_a_kernel_refuses_an_array_with_gaps():
    with pytest.raises(ValueError, match="contiguous"):
        normalize_rows(floats(4, 6)[:, ::2], floats(4, 3))


def test_code_that_needs_numbas_runtime_runs_and_is_not_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(machine_code, "_NEVER_CALLED", re.compile("nothing"))
    rows = np.float32([[3, 4]])
    assert kernel(normalize_rows.__wrapped__)(rows, rows)
    assert_close(rows, [0.6, 0.8])
    assert not any(tmp_path.iterdir())


def test_an_edit_anywhere_among_the_kernels_is_noticed(tmp_path, monkeypatch):
    sources = shutil.copytree(kernels.__path__[0], tmp_path / "kernels")
    monkeypatch.setattr(kernels, "__path__", [str(sources)])
    monkeypatch.setattr(disk_cache, "_sources", disk_cache._sources.__wrapped__)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    assert disk_cache.cached_code("a", 0, lambda: b"first") == b"first"
    assert disk_cache.cached_code("a", 0, lambda: b"unused") == b"first"
    for file in ("pooling.py", "encoder/int8.py", "codegen/vector_ir.py"):
        (sources / file).write_text("edited")
        assert disk_cache.cached_code("a", 0, file.encode) == file.encode()


NO_EXECUTABLE_MEMORY = """
import ctypes, sys
from embedscore.cli.main import main
sys.exit(77 if ctypes.CDLL(None).prctl(65, 1, 0, 0, 0) else main())  # PR_SET_MDWE
"""
TYPED = "score", "--candidate-text", "cat", "--reference-text", "cat", "--layer", 1, "--model"


@pytest.mark.skipif(sys.platform != "linux", reason="needs prctl")
def test_a_process_that_may_not_make_memory_executable(bert):
    code, _, err = finish(start("-c", NO_EXECUTABLE_MEMORY, *TYPED, bert))
    if code == 77:
        pytest.skip("needs Linux 6.3")
    assert code == 2 and "MemoryDenyWriteExecute" in err


def test_numbas_switch_is_not_for_our_kernels(bert, tmp_path):
    env = {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    code, out, err = finish(start("-m", "embedscore", *TYPED, bert, env=env))
    assert code == 0 and "1.000000" in out, err
