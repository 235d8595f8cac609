"""Refuses a checkpoint whose weights are only the base of an adapter."""

import re
from collections.abc import Iterable

from embedscore.errors import EmbedScoreError
from embedscore.export.checkpoint.source import Source

_FILES = ("adapter_config.json", "adapter_model.safetensors", "adapter_model.bin")
_WEIGHT = re.compile(r"(^|\.)(lora_\w+|adapters|ia3_l)(\.|$)")


def refuse_adapter(source: Source, weight_names: Iterable[str] = ()) -> None:
    """transformers would apply it, so the base model's scores would not be the reference's."""
    signs = [*filter(source.has, _FILES), *filter(_WEIGHT.search, weight_names)]
    if signs:
        raise EmbedScoreError(
            f"{source.name} has an adapter, such as LoRA ({signs[0]}), and embedscore does not "
            "apply one. Merge it with PEFT's merge_and_unload(), and save the result to a new "
            "folder. For the base model's scores, name the base model."
        )
