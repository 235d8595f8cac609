"""A scorer's settings, as bert-score spells them."""

from collections.abc import Mapping
from typing import Any

from embedscore import version

VERSION = "0.3.12"  # what bert-score 0.3.13 calls itself


def get_hash(
    model: object,
    num_layers: int,
    idf: object,
    rescale_with_baseline: bool,
    use_custom_baseline: bool,
    use_fast_tokenizer: bool,
    settings: Mapping[str, Any],
) -> str:
    """`settings` are our own further keywords."""
    dtype = settings.get("dtype", "fp32")
    moving = "max_length", "overflow", "strip_reasoning", "unknown"
    own = {name: settings.get(name) for name in moving}
    parts = [
        f"{model}_L{num_layers}_{'idf' if idf else 'no-idf'}",
        f"_version={VERSION}(hug_trans=embedscore-{version.__version__})",
        "-custom" * bool(rescale_with_baseline and use_custom_baseline),
        "-rescaled" * bool(rescale_with_baseline),
        "_fast-tokenizer" * bool(use_fast_tokenizer),
        f"_{dtype}" * (dtype != "fp32"),
        *(f"_{name}={value}" for name, value in own.items() if value),
    ]
    return "".join(parts)
