import ctypes
import math
import multiprocessing
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from unittest.mock import patch

import numpy as np
import pytest

from embedscore import BERTScorer, SemScorer
from embedscore.backends.cpu import int8_session
from embedscore.backends.cpu.int8_session import open_int8
from embedscore.backends.cpu.session import Session
from embedscore.cli.main import main
from embedscore.kernels.codegen import machine_code
from embedscore.kernels.codegen.vector_ir import FLOAT, LANES, Code
from embedscore.kernels.int8 import compiled, functions
from embedscore.models.bundle import Bundle
from embedscore.text.packed import Packed
from tests.support import checkpoints
from tests.support.helpers import DATA, assert_close, on_cases, refused, sentences

pytestmark = [
    pytest.mark.skipif(not compiled.available(), reason="needs x86-64 Linux with AVX2"),
    pytest.mark.filterwarnings("ignore:In int8"),
]

LENGTHS = [1, 2, 15, 16, 17, 31, 32, 33, 7, 160, 3]  # about each edge of a vector and a block


def texts(lengths=LENGTHS):
    chance = np.random.default_rng(0)
    return Packed.of([chance.integers(5, 40, length).astype(np.int32) for length in lengths])


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Makes bundles of models that are wide enough for the kernel."""

    @cache
    def make(family="bert", width=64, heads=2, inner=128, dtype="int8", **config):
        folder = tmp_path_factory.mktemp("wide")
        with patch.multiple(checkpoints, WIDTH=width, HEADS=heads, INNER=inner):
            model = checkpoints.write_checkpoint(folder / "model", family, **config)
        assert main(["export", str(model), "-o", str(folder / "bundle"), "--dtype", dtype]) == 0
        return Bundle(folder / "bundle")

    return make


def own(bundle, *layers, threads=1):
    return open_int8(bundle, [bundle.graph(layer) for layer in layers], threads)


def by_runtime(bundle, layer, batch):
    return Session(bundle, bundle.graph(layer).file, 1).run_batch(batch)[0]


def assert_as_the_graph(bundle):
    """A number midway between two bytes may round either way, and that moves its text's rows."""
    batch = texts()
    [found] = own(bundle, 1).run_batch(batch)
    gaps = np.abs(found - by_runtime(bundle, 1, batch)).max(axis=1)
    assert (np.quantile(gaps, [0.2, 0.8, 1]) < [1e-5, 1e-3, 0.1]).all()


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "distilbert", "mpnet"])
def test_it_computes_what_the_graph_does(wide, family):
    assert_as_the_graph(wide(family, inner=64))


def test_it_reads_the_graph_of_an_earlier_release():
    assert_as_the_graph(Bundle(DATA / "release-0.4.0/wide-int8"))


@pytest.mark.parametrize("sizes", [{}, {"width": 192, "heads": 3, "inner": 768}])
def test_it_is_as_near_to_fp32_as_the_graph(wide, sizes):
    batch = texts()
    exact = by_runtime(wide(**sizes, dtype="fp32"), 3, batch)
    [found] = own(wide(**sizes), 3).run_batch(batch)
    allowed = np.abs(by_runtime(wide(**sizes), 3, batch) - exact).mean()
    assert np.abs(found - exact).mean() < 1.1 * allowed


@pytest.mark.skipif(len(compiled.available()) < 2, reason="needs two instruction sets")
def test_every_instruction_set_gives_the_same_bits(wide):
    bundle = wide("mpnet", inner=64)
    [expected] = own(bundle, 3).run_batch(texts())
    for instructions in compiled.available():
        with patch.object(compiled, "available", return_value=[instructions]):
            assert np.array_equal(own(bundle, 3).run_batch(texts())[0], expected)


def test_neither_batch_nor_threads_nor_other_layers_move_a_bit(wide):
    batch = texts()
    alone = own(wide(), 3)
    singles = [alone.run_batch(batch.part(i, i + 1))[0] for i in range(len(batch))]
    with patch.object(int8_session, "_WORK_A_THREAD", 1), ThreadPoolExecutor(6) as pool:
        shared = own(wide(), 3, 0, 1, threads=4)
        results = [shared.run_batch(batch), *pool.map(shared.run_batch, [batch] * 60)]
    for last, first, second in results:
        assert np.array_equal(last, np.concatenate(singles))
        assert np.array_equal(first, by_runtime(wide(), 0, batch))
        assert np.array_equal(second, results[0][2])
    assert np.array_equal(results[0][2], own(wide(), 1).run_batch(batch)[0])


@pytest.mark.parametrize(
    "settings",
    [
        {"hidden_act": "relu"},
        {"hidden_act": "gelu_new"},
        {"heads": 4},
        {"inner": 96},
        {"width": 96, "heads": 3, "inner": 96},
        {"family": "deberta-v2"},
        {"family": "modernbert"},
        {"dtype": "fp32"},
    ],
)
def test_any_other_model_is_left_to_the_runtime(wide, settings):
    assert own(wide(**settings), 2) is None


def test_scorers_use_it_and_need_no_file_once_loaded(wide, tmp_path):
    folder = shutil.copytree(wide().folder, tmp_path / "copy")
    for make in (SemScorer, lambda model: BERTScorer(model, layer=2)):
        with patch.object(Session, "run_batch", side_effect=AssertionError):
            found = on_cases(make(folder))
        assert_close(found, on_cases(make(wide(dtype="fp32").folder)), 2e-2)
    scorer = SemScorer(folder, cache_mb=0)
    before = on_cases(scorer)
    (folder / "weights-01.int8.bin").write_bytes(b"")
    assert np.array_equal(on_cases(scorer), before)


@pytest.mark.parametrize("fault", [np.nan, np.inf])
def test_a_number_that_is_not_finite_is_never_rounded_away(wide, fault):
    session = own(wide(), 1)
    shape, panels = session._shape, session._weights.panels[0].view(np.float32)
    for square in range(shape.panels // shape.square):
        place = square * shape.square, -33  # the scale of the panel's last output
        kept = panels[place]
        panels[place] = fault
        assert not np.isfinite(session.run_batch(texts([9]))[0]).all()
        panels[place] = kept


def test_a_forked_child_scores_alike(wide):
    scorer = SemScorer(wide().folder, cache_mb=0, threads=2)
    sides = sentences(50), sentences(50, 1)
    expected = scorer.score(*sides).similarity

    def child():
        assert np.array_equal(scorer.score(*sides).similarity, expected)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(60)
    assert process.exitcode == 0


def test_a_damaged_bundle_is_refused(wide, tmp_path):
    folder = shutil.copytree(wide().folder, tmp_path / "copy")
    scorer = SemScorer(folder)
    (folder / "weights-01.int8.bin").write_bytes(b"")
    with refused("weights-01"):
        on_cases(scorer)


def applied(function, numbers):
    code = Code(machine_code.ENTRY, 1)
    memory = code.memory(code.arguments[0], FLOAT)
    for at in code.range(len(numbers), LANES):
        memory.put(at, function(memory.vector(at)))
    results = numbers.copy()
    entry = machine_code.entry_of(machine_code.optimised(code.finished()))
    ctypes.CFUNCTYPE(None, ctypes.c_ssize_t)(entry)(results.ctypes.data)
    return results


def test_the_approximations_keep_their_bounds():
    numbers = np.linspace(-60, 60, 1 << 16, dtype=np.float32)
    exact = [x * math.erfc(-x / math.sqrt(2)) / 2 for x in numbers.tolist()]
    assert_close(applied(functions.gelu, numbers), exact, 2e-6)
    powers = -np.abs(numbers)
    assert np.abs(applied(functions.exp2, powers) / np.exp2(powers) - 1).max() < 4e-6
