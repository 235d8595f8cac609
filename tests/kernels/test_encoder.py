import ctypes
import math
import multiprocessing
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

from embedscore import BERTScorer, SemScorer
from embedscore.backends.cpu.backend import open_kernel
from embedscore.backends.cpu.session import Session
from embedscore.bundles.bundle import PLAN_FILE
from embedscore.bundles.contents import Use
from embedscore.bundles.manifest import read_manifest, write_manifest
from embedscore.kernels.codegen import machine_code
from embedscore.kernels.codegen.vector_ir import BYTE, FLOAT, LANES, Code
from embedscore.kernels.encoder import compiled, functions, int16, layers
from embedscore.kernels.encoder import session as kernel_session
from embedscore.kernels.encoder.choice import NoKernelError
from embedscore.kernels.encoder.layout import Instructions, Shape
from embedscore.kernels.encoder.plan import SPANS
from embedscore.kernels.encoder.products import Quantised
from embedscore.text.packed import Packed
from tests.support.helpers import DATA, assert_close, on_cases, refused, sentences
from tests.support.intrinsics import in_plain_arithmetic
from tests.support.wide import wide_bundle as wide

pytestmark = [
    pytest.mark.skipif(not compiled.available(), reason="needs x86-64 Linux with AVX2"),
    pytest.mark.filterwarnings("ignore:In int(8|16)"),
]

both_dtypes = pytest.mark.parametrize("dtype", ["int8", "int16"])
LENGTHS = [1, 2, 15, 16, 17, 31, 32, 33, 7, 160, 3]  # about each edge of a vector and a block


def texts(lengths=LENGTHS):
    chance = np.random.default_rng(0)
    return Packed.of([chance.integers(5, 40, length).astype(np.int32) for length in lengths])


def in_kernel(bundle, *layers, threads=1, dtype=None):
    graphs = [replace(bundle.graph(layer), dtype=dtype or bundle.own_dtype) for layer in layers]
    return open_kernel(bundle, graphs, threads)


def by_runtime(bundle, layer, batch):
    return Session(bundle, bundle.graph(layer).file, 1).run_batch(batch)[0]


def assert_as_the_graph(bundle):
    """A number midway between two bytes may round either way, and that moves its text's rows."""
    batch = texts()
    [found] = in_kernel(bundle, 1).run_batch(batch)
    gaps = np.abs(found - by_runtime(bundle, 1, batch)).max(axis=1)
    assert (np.quantile(gaps, [0.2, 0.8, 1]) < [1e-5, 1e-3, 0.1]).all()


@pytest.mark.parametrize(
    "family", ["bert", "roberta", "xlm-roberta", "distilbert", "mpnet", "deberta-v2"]
)
def test_it_computes_what_the_graph_does(family):
    assert_as_the_graph(wide(family, inner=64))


def test_an_int8_bundle_with_no_plan_runs_in_the_runtime():
    stored = BERTScorer(DATA / "release-0.4.0/wide-int8", layer=1)
    assert "exported again" in stored.runs_on
    exact = BERTScorer(wide(inner=64, dtype="fp32").folder, layer=1)
    assert_close(on_cases(stored), on_cases(exact), 2e-2)


@pytest.mark.parametrize("sizes", [{}, {"width": 192, "heads": 3, "inner": 768}])
def test_it_is_as_near_to_fp32_as_the_graph(sizes):
    batch = texts()
    exact = by_runtime(wide(**sizes, dtype="fp32"), 3, batch)
    [found] = in_kernel(wide(**sizes), 3).run_batch(batch)
    allowed = np.abs(by_runtime(wide(**sizes), 3, batch) - exact).mean()
    assert np.abs(found - exact).mean() < 1.1 * allowed


@both_dtypes
@pytest.mark.skipif(len(compiled.available()) < 2, reason="needs two instruction sets")
def test_every_instruction_set_gives_the_same_bits(dtype):
    bundle = wide("mpnet", inner=64, dtype=dtype)
    [expected] = in_kernel(bundle, 3).run_batch(texts())
    for instructions in compiled.available():
        with patch.object(compiled, "available", return_value=[Instructions.AVX2, instructions]):
            assert np.array_equal(in_kernel(bundle, 3).run_batch(texts())[0], expected)


@both_dtypes
@pytest.mark.parametrize("instructions", [Instructions.AVX_VNNI, Instructions.VNNI])
def test_code_for_other_processors_gives_the_same_bits(dtype, instructions):
    bundle = wide("deberta-v2", dtype=dtype)
    session = in_kernel(bundle, 3)
    [expected] = session.run_batch(texts())
    with in_plain_arithmetic():
        code = layers.write_layers(machine_code.ENTRY, session._shape, instructions)
    entry = machine_code.entry_of(machine_code.optimised(code))
    session._kernel = type(session._kernel)(entry)
    assert np.array_equal(session.run_batch(texts())[0], expected)


@pytest.mark.parametrize(
    ("processor", "instructions", "bits", "expected"),
    [
        ("alderlake", Instructions.AVX_VNNI, 8, r"\{vex\}\s+vpdpbusd.*ymm"),
        ("alderlake", Instructions.AVX_VNNI, 16, r"\{vex\}\s+vpdpwssd.*ymm"),
        ("skylake-avx512", Instructions.AVX512, 16, "vpmaddwd.*zmm"),
        ("icelake-server", Instructions.VNNI, 16, "vpdpwssd.*zmm"),
        ("sapphirerapids", Instructions.AMX, 8, "tdpbusd"),
    ],
)
def test_it_compiles_for_other_processors(processor, instructions, bits, expected):
    shape = Shape(64, 2, 2, 1e-7, 8, True, bits, 64)
    llvm = machine_code.binding()
    module = llvm.parse_assembly(layers.write_layers(machine_code.ENTRY, shape, instructions))
    machine = llvm.Target.from_default_triple().create_target_machine(processor, opt=1)
    assert re.search(expected, machine.emit_assembly(module))


@pytest.mark.parametrize(
    "settings",
    [
        {"family": "roberta"},
        {"family": "mpnet", "width": 256, "heads": 4, "inner": 512},
        {"width": 1024, "heads": 16, "inner": 1024},  # whose matrices hold their biases
        {"family": "deberta-v2"},
        {"family": "deberta-v2", "conv_kernel_size": 3},
    ],
    ids=str,
)
def test_int16_is_next_to_fp32(settings):
    bundle = wide(**settings, dtype="int16")
    gaps = np.abs(in_kernel(bundle, 3).run_batch(texts())[0] - by_runtime(bundle, 3, texts()))
    assert 0 < gaps.mean() < 1e-5 * bundle.model.width  # wider random layers magnify more


@both_dtypes
@pytest.mark.parametrize("family", ["deberta-v2", "bert", "roberta"])
def test_a_classifier_runs_in_it_whatever_its_batch(family, dtype):
    bundle = wide(family, inner=64, dtype=dtype, is_classifier=True)
    graphs, batch = [replace(bundle.top(Use.PAIRS), dtype=dtype)], texts()
    session = open_kernel(bundle, graphs, 2)
    [logits] = session.run_batch(batch)
    gaps = np.abs(logits - Session(bundle, graphs[0].file, 1).run_batch(batch)[0])
    assert np.median(gaps) < 1e-3 and gaps.max() < 0.2
    singles = [session.run_batch(batch.part(i, i + 1))[0] for i in range(len(batch))]
    assert np.array_equal(logits, np.concatenate(singles))


def test_no_sum_of_int16_overflows():
    assert (int16.LARGEST_NORM + math.sqrt(max(SPANS)) / 2 + 1) ** 2 < 2**31
    chance = np.random.default_rng(0)
    rows = [np.ones(128), np.eye(128)[5], np.resize([1, -1], 128), *chance.normal(size=(29, 128))]
    rows = np.array(rows, np.float32)
    for size in (1e-30, 1e-12, 1, 1e15):
        # Each row meets itself, which is the largest sum that its norm allows.
        found = multiplied(rows * size, rows.T)
        exact = size * rows.astype(np.float64) @ rows.T
        assert np.abs(found - exact).max() < 0.05 * size + 1e-27


def multiplied(rows, matrix):
    shape = Shape(128, 1, 1, 0.0, 0, False, 16, 128)
    panel, place = np.zeros(2 * shape.panel_bytes, np.int8), np.zeros(1, np.int64)
    matrix = np.ascontiguousarray(matrix)
    compiled.packing(shape)(matrix.ctypes.data, 32, panel.ctypes.data, place.ctypes.data)
    arrays = rows, panel, np.zeros(32 * 128, np.int16), np.zeros(32, "f4"), np.zeros((32, 32), "f4")
    code = Code(machine_code.ENTRY, len(arrays))
    kinds = FLOAT, BYTE, BYTE, FLOAT, FLOAT
    given, weights, values, scales, out = map(code.memory, code.arguments, kinds)
    products = int16.Int16Products(code, shape, compiled.fastest(16), code.index(32))
    for token in code.range(32):
        products.quantise_inner(given + token * 128, Quantised(values, scales), token)
    products.multiply(Quantised(values, scales), weights, lambda found, _: found, out, 32)
    entry = machine_code.entry_of(machine_code.optimised(code.finished()))
    ctypes.CFUNCTYPE(None, *[ctypes.c_ssize_t] * 5)(entry)(*(a.ctypes.data for a in arrays))
    return arrays[-1]


@both_dtypes
def test_neither_batch_nor_threads_nor_other_layers_move_a_bit(dtype):
    bundle = wide(dtype=dtype)
    batch = texts()
    alone = in_kernel(bundle, 3)
    singles = [alone.run_batch(batch.part(i, i + 1))[0] for i in range(len(batch))]
    with patch.object(kernel_session, "_WORK_A_THREAD", 1), ThreadPoolExecutor(6) as pool:
        shared = in_kernel(bundle, 3, 0, 1, threads=4)
        results = [shared.run_batch(batch), *pool.map(shared.run_batch, [batch] * 60)]
    for last, first, second in results:
        assert np.array_equal(last, np.concatenate(singles))
        assert np.array_equal(first, by_runtime(bundle, 0, batch))
        assert np.array_equal(second, results[0][2])
    assert np.array_equal(results[0][2], in_kernel(bundle, 1).run_batch(batch)[0])


@pytest.mark.parametrize(
    "settings",
    [
        {"hidden_act": "relu"},
        {"hidden_act": "gelu_new"},
        {"heads": 4},
        {"inner": 96},
        {"width": 96, "heads": 3, "inner": 96},
        {"family": "modernbert"},
        {"dtype": "fp32"},
    ],
)
def test_any_other_model_is_left_to_the_runtime(settings):
    with pytest.raises(NoKernelError, match="the kernel"):
        in_kernel(wide(**settings), 2)


def test_scorers_use_it_and_need_no_file_once_loaded(tmp_path):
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
@both_dtypes
def test_a_number_that_is_not_finite_is_never_rounded_away(fault, dtype):
    session = in_kernel(wide(dtype=dtype), 1)
    shape, panels = session._shape, session._weights.panels[0].view(np.float32)
    for matrix in range(shape.panels // shape.panels_per_width):
        place = matrix * shape.panels_per_width, -33  # the scale of the panel's last output
        kept = panels[place]
        panels[place] = fault
        assert not np.isfinite(session.run_batch(texts([9]))[0]).all()
        panels[place] = kept


def test_a_forked_child_scores_alike():
    scorer = SemScorer(wide().folder, cache_mb=0, threads=2)
    sides = sentences(50), sentences(50, 1)
    expected = scorer.score(*sides).similarity

    def child():
        assert np.array_equal(scorer.score(*sides).similarity, expected)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(60)
    assert process.exitcode == 0


def test_a_damaged_bundle_is_refused(tmp_path):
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


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"head_size": 32', '"head_size": 64'),
        ('"head_size": 32', '"head_size": 0'),
        ('"shape": [64, 128]', '"shape": [64, 4096]'),
        ('"shape": [64]', '"shape": [1]'),
        ('"span": ', '"span": 1'),
        ('"offset": ', '"offset": 9999999'),
        ('"first": 0', '"first": -2'),
    ],
)
def test_a_plan_that_does_not_fit_its_weights_is_refused(tmp_path, old, new):
    folder = shutil.copytree(wide().folder, tmp_path / "copy")
    plan = (folder / PLAN_FILE).read_text()
    assert old in plan
    (folder / PLAN_FILE).write_text(plan.replace(old, new, 1 if "head" in old else -1))
    write_manifest(folder, read_manifest(folder).contents)
    with refused("does not fit its weights"):
        on_cases(SemScorer(folder))
