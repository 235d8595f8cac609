"""The settings of any scorer that runs a model."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from embedscore.backends.base import Device
from embedscore.backends.devices import is_gpu, parse_device
from embedscore.errors import EmbedScoreError, describe, one_of, whole_number
from embedscore.support.migrations import migrated
from embedscore.text.overflow import OVERFLOWS
from embedscore.text.reasoning import check_rule

CPU_DTYPES = ("int16", "int8")
DTYPES = ("auto", "fp32", "fp16", *CPU_DTYPES)
CACHE_MB = 64
TOKENIZERS = ("slow", "fast")
FOR_UNKNOWN = ("blank", "score")


@migrated
@dataclass(frozen=True)
class Settings:
    device: str
    dtype: str
    revision: str | None
    threads: int | None = None
    max_length: int | None = None
    overflow: str = "window"
    cache_mb: int = 0
    gpu_memory_mb: int | None = None
    tokenizer: str = "slow"
    strip_reasoning: bool | str = True
    unknown: str = "blank"

    @classmethod
    def among(cls, arguments: Mapping[str, Any], **fixed: Any) -> Self:
        """Those among a scorer's arguments. Any that it does not take keep their defaults."""
        given = {each.name: arguments[each.name] for each in fields(cls) if each.name in arguments}
        return cls(**given, **fixed)

    def __post_init__(self) -> None:
        device = parse_device(self.device)
        one_of("dtype", self.dtype, DTYPES)
        one_of("overflow", self.overflow, OVERFLOWS)
        one_of("tokenizer", self.tokenizer, TOKENIZERS)
        one_of("unknown", self.unknown, FOR_UNKNOWN)
        check_rule(self.strip_reasoning)
        whole_number("threads", self.threads, 1)
        whole_number("max_length", self.max_length, 3)  # the start and end tokens count
        whole_number("cache_mb", self.cache_mb, 0)
        whole_number("gpu_memory_mb", self.gpu_memory_mb, 1)
        if self.dtype in CPU_DTYPES and is_gpu(device):
            raise EmbedScoreError(
                f"{self.dtype} runs on CPUs only, not on {self.device!r}. Choose 'fp16' or "
                "'fp32' there."
            )

    def variant(self, device: Device) -> str:
        """What to export, if the model is not a bundle already."""
        if is_gpu(device):
            return "fp32-gpu" if self.dtype == "fp32" else "fp16"
        return self.dtype


def language(lang: object) -> str | None:
    if lang is None:
        return None
    if not isinstance(lang, str) or not re.fullmatch("[a-z]{2}|en-sci", lang.lower()):
        raise EmbedScoreError(
            f"lang must be a two-letter code such as 'en' or 'zh', or 'en-sci', not "
            f"{describe(lang)}. For a language without one, set model instead."
        )
    return lang.lower()
