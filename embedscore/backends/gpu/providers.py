"""The settings of ONNX Runtime's CUDA and TensorRT providers."""

import os
from contextlib import nullcontext
from typing import Any

from embedscore.backends.base import CPU, Device, Placement
from embedscore.backends.devices import warn_once
from embedscore.backends.gpu import diagnosis, probe
from embedscore.backends.onnx_runtime.library import runtime
from embedscore.backends.onnx_runtime.sessions import ON_CPU, Providers, load_graph
from embedscore.errors import EmbedScoreError
from embedscore.models.bundle import Bundle
from embedscore.models.contents import DecoderGraph, Graph, PairGraph
from embedscore.support.atomic import is_writable, locked
from embedscore.support.checksums import digest

# Flash, memory-efficient or plain. cuDNN's attention plans anew for each shape, at up to 0.4 s.
_ATTENTION_KERNELS = 1 | 2 | 16
_CHANGE_AN_ENGINE = ("ORT_TENSORRT_", "NVIDIA_TF32_OVERRIDE")  # how such variables begin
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
        "use_tf32": "0",  # it would round fp32 products to 10 bits
        "sdpa_kernel": str(_ATTENTION_KERNELS),
        # Older releases sum the squares in fp16 without this, and overflow. 1.32 ignores it.
        "enable_skip_layer_norm_strict_mode": "1",
        "arena_extend_strategy": "kNextPowerOfTwo" if is_small else "kSameAsRequested",
    }
    if cap:
        options["gpu_mem_limit"] = str(cap)
    return [(probe.PROVIDERS["cuda"], options)]


def load_tensorrt(
    bundle: Bundle, graph: Graph, placement: Placement, cap: int | None, profile: tuple[int, int]
) -> Any:
    """The engine is built as the session loads. Other processes wait, and then find it kept."""
    options = tensorrt_options(bundle, graph, placement, cap, *profile)
    key = engine_key(bundle, graph, placement.device, options)
    folder = placement.engines / key if placement.engines else None
    if folder and is_writable(folder):
        options |= {"trt_engine_cache_enable": "True", "trt_engine_cache_path": str(folder)}
    else:
        folder = None
    providers = [(probe.PROVIDERS["tensorrt"], options), *of(placement.device, cap)]
    with locked(folder) if folder else nullcontext():
        return load_graph(bundle, graph.file, 1, providers)


def tensorrt_options(
    bundle: Bundle, graph: Graph, placement: Placement, cap: int | None, texts: int, length: int
) -> dict[str, str]:
    """trt_fp16_enable stays off. Then the network is strongly typed, and keeps our fp32 sums."""

    def shapes(texts: int, length: int) -> str:
        found = [f"input_ids:{texts}x{length}", f"lengths:{texts}"]
        if not isinstance(graph, PairGraph):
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
        options["trt_max_workspace_size"] = str(cap)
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
