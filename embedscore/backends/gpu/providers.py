"""The settings of ONNX Runtime's CUDA and TensorRT providers."""

import os
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from embedscore.backends.base import CPU, Device, Placement
from embedscore.backends.devices import warn_once
from embedscore.backends.gpu import diagnosis, probe
from embedscore.backends.onnx_runtime.library import runtime
from embedscore.backends.onnx_runtime.sessions import ON_CPU, Providers, load_graph
from embedscore.bundles.bundle import Bundle
from embedscore.bundles.contents import DecoderGraph, Graph
from embedscore.errors import EmbedScoreError
from embedscore.support.atomic import is_writable, locked
from embedscore.support.checksums import digest

# Flash, memory-efficient or plain. cuDNN's attention plans anew for each shape, at up to 0.4 s.
_ATTENTION_KERNELS = 1 | 2 | 16
_CHANGE_AN_ENGINE = ("ORT_TENSORRT_", "NVIDIA_TF32_OVERRIDE")  # how such variables begin
_MOST_ELEMENTS = 2**31 - 1  # in one of TensorRT's tensors
_SMALLEST_HEAD = 32  # a bundle does not say how many heads it has
_ROWS_A_TOKEN = 12  # as wide as the model, that a layer holds at once
_cuda_owner: list[int] = []  # the process in which CUDA started


def usable_device(placement: Placement) -> Device:
    if placement.device == CPU:
        return CPU
    if not _cuda_owner:
        _cuda_owner.append(os.getpid())
    if _cuda_owner[0] == os.getpid():
        probe.load_libraries(placement.device.provider)
        return placement.device
    cause = (
        "This process was forked after its parent had used the GPU, and CUDA does not survive "
        "that. Start workers with 'spawn', or fork before the first call."
    )
    if not placement.may_leave:
        raise EmbedScoreError(cause)
    warn_once(f"Scoring on the CPU. {cause}")
    return CPU


def of(device: Device, cap: int | None = None, is_small: bool = False) -> Providers:
    """The CPU's, or else CUDA's with a cap in bytes.

    A model's memory grows by what it asks for, since doubling would crowd a trainer. A small
    graph's doubles, or each new shape would leave a block that the next cannot use.
    """
    if device == CPU:
        return ON_CPU
    options = {
        "device_id": str(device.number),
        "use_ep_level_unified_stream": "1",  # the default stream would wait for a trainer's kernels
        "use_tf32": "0",  # it would round fp32 products to 10 bits
        "sdpa_kernel": str(_ATTENTION_KERNELS),
        # Older releases sum the squares in fp16 without this, and overflow. 1.32 ignores it.
        "enable_skip_layer_norm_strict_mode": "1",
        "arena_extend_strategy": "kNextPowerOfTwo" if is_small else "kSameAsRequested",
    }
    if cap:
        options["gpu_mem_limit"] = str(cap)
    return [(probe.PROVIDERS["cuda"], options)]


def tensorrt_profile(bundle: Bundle, tokens: int, length: int, cap: int | None) -> tuple[int, int]:
    """The most texts of the greatest length, for which TensorRT plans its memory.

    ONNX Runtime's cap does not reach that memory, so it is estimated, and kept to half of what the
    weights leave. The other half is the workspace.
    """
    width = bundle.model.width
    scores = width // _SMALLEST_HEAD * length**2  # of one text's attention
    texts = min(max(1, tokens // length), _MOST_ELEMENTS // scores or 1)
    if cap:
        needed = 4 * (2 * scores + _ROWS_A_TOKEN * length * width)
        texts = min(texts, _share(bundle, cap) // needed)
    if texts < 1:
        raise EmbedScoreError(
            f"gpu_memory_mb leaves TensorRT no room for one text of {length} tokens. Raise it, "
            "lower max_length, or set device to 'cuda'."
        )
    return texts, length


def _share(bundle: Bundle, cap: int) -> int:
    return max(0, cap - bundle.size) // 2


def load_tensorrt(
    bundle: Bundle, graph: Graph, placement: Placement, cap: int | None, profile: tuple[int, int]
) -> Any:
    """The engine is built as the session loads. Other processes wait, and then find it kept."""
    options = tensorrt_options(bundle, graph, placement, cap, *profile)
    key = engine_key(bundle, graph, placement.device, options)
    with ExitStack() as stack:
        if placement.engines and is_writable(placement.engines / key):
            folder = placement.engines / key
            stack.enter_context(locked(folder))
        else:
            folder = Path(stack.enter_context(TemporaryDirectory()))
        options |= {"trt_engine_cache_enable": "True", "trt_engine_cache_path": str(folder)}
        providers = [(probe.PROVIDERS["tensorrt"], options), *of(placement.device, cap)]
        session = load_graph(bundle, graph.file, 1, providers)
        # If TensorRT refuses a graph, ONNX Runtime only logs that, and runs it on CUDA.
        if not any(folder.glob("*.engine")):
            raise EmbedScoreError(
                f"TensorRT built no engine for {bundle.folder / graph.file}. Set device to 'cuda'."
            )
        return session


def tensorrt_options(
    bundle: Bundle, graph: Graph, placement: Placement, cap: int | None, texts: int, length: int
) -> dict[str, str]:
    """trt_fp16_enable stays off. Then the network is strongly typed, and keeps our fp32 sums."""

    def shapes(texts: int, length: int) -> str:
        found = [f"input_ids:{texts}x{length}", f"lengths:{texts}"]
        if not bundle.has_a_row_a_text(graph):
            found.append(f"places:{texts * length}")
        if bundle.template and bundle.template.has_token_types:
            found.append(f"token_types:{texts}x{length}")
        if isinstance(graph, DecoderGraph):
            found += [f"source_{name}:{texts}x{length}" for name in ("rows", "padding")]
            found += [f"source:{texts * length}x{bundle.model.width}", f"labels:{texts * length}"]
        return ",".join(found)

    options = {
        "device_id": str(placement.device.number),
        "trt_profile_min_shapes": shapes(1, 1),
        "trt_profile_opt_shapes": shapes(texts, min(length, 64)),
        "trt_profile_max_shapes": shapes(texts, length),
    }
    if cap:
        options["trt_max_workspace_size"] = str(_share(bundle, cap))
    return options


def engine_key(bundle: Bundle, graph: Graph, device: Device, options: dict[str, str]) -> str:
    """ONNX Runtime tells engines apart only by graph and compute capability.

    The card's kind counts and not its number, so that a trainer's ranks share one engine.
    """
    card = diagnosis.examine(device)
    return digest(
        [
            bundle.checksum,
            graph.file,
            {name: value for name, value in options.items() if name != "device_id"},
            {name: text for name, text in os.environ.items() if name.startswith(_CHANGE_AN_ENGINE)},
            card.cards[device.number : device.number + 1],
            probe.tensorrt_version(),
            runtime().__version__,
        ]
    )
