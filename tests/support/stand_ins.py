"""Checkpoints with the shapes of the default models and random weights, for want of the Hub."""

import os
from functools import cache
from unittest.mock import patch

from embedscore.bundles import catalog
from embedscore.bundles.cache import cache_folder
from tests.support import checkpoints

_BUCKETS = {"position_buckets": 256, "max_relative_positions": -1, "pooler_hidden_size": 768}
# The family, its width and layers, BERTScore's layer, and any further settings.
_SHAPES = {
    "roberta-large": ("roberta", 1024, 24, 17, {}),
    "distilroberta-base": ("roberta", 768, 6, 5, {}),
    catalog.SENTENCE_MODEL: ("mpnet", 768, 12, 12, {}),
    catalog.INFERENCE_MODEL: ("deberta-v2", 768, 12, 12, _BUCKETS),
    catalog.LIKELIHOOD_MODEL: ("bart", 1024, 2, 2, {}),
}


@cache
def is_offline():
    from huggingface_hub import constants, hf_hub_download

    try:
        if not constants.HF_HUB_OFFLINE:
            hf_hub_download("roberta-large", "config.json", force_download=True)
    except Exception:  # its causes have no common base
        return True
    return constants.HF_HUB_OFFLINE


def model_or_stand_in(name):
    return os.fspath(stand_in(name)) if is_offline() else name


def layer_of(name):
    return _SHAPES[name][3]


def stand_in(name):
    """Its vocabulary is tiny, so a text has about four times as many tokens as it really would."""
    family, width, layers, _, config = _SHAPES[name]
    folder = cache_folder() / "stand-ins" / name.replace("/", "--")
    if (folder / "whole").exists():
        return folder
    usual = checkpoints._normal

    def as_trained(random, scale, *shape):
        """Larger weights would magnify every rounding, layer by layer."""
        return usual(random, 0.02 if len(shape) > 1 else scale, *shape)

    sizes = {"WIDTH": width, "INNER": 4 * width, "HEADS": width // 64, "LAYERS": layers}
    with patch.multiple(checkpoints, WINDOW=512, _normal=as_trained, **sizes):
        if family == "bart":
            checkpoints.write_bart(folder, unused=50_000)
        elif family == "deberta-v2":
            checkpoints.write_classifier(folder, family, **config)
        else:
            checkpoints.write_checkpoint(folder, family, **config)
    if family == "mpnet":
        checkpoints.add_sentence_modules(folder)
    (folder / "whole").touch()
    return folder
