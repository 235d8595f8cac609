"""What is known about public models: defaults, tuned layers and rescaling baselines.

The figures in tables/layers.csv and tables/baselines.csv were measured by the authors of bert-score
(Zhang et al., 2020), and are those of its release 0.3.13. See LICENSE.
ModernBERT's layer is our own: docs/agreement.md has how it was chosen.
"""

import csv
import re
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files

SENTENCE_MODEL = "sentence-transformers/all-mpnet-base-v2"
LIKELIHOOD_MODEL = "facebook/bart-large-cnn"
INFERENCE_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
# Each has a vocabulary for a hundred languages.
MOST_LANGUAGES_INFERENCE = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
MOST_LANGUAGES = "xlm-roberta-base"
MOST_LANGUAGES_SENTENCES = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_BY_LANGUAGE = {
    "en": "roberta-large",
    "zh": "bert-base-chinese",
    "tr": "dbmdz/bert-base-turkish-cased",
    "en-sci": "allenai/scibert_scivocab_uncased",
}
_TUNED_BY_US = ("answerdotai/ModernBERT-base",)
_OTHER_LANGUAGES = "bert-base-multilingual-cased"
# The Hub moved the models that once had no owner. Keyed by a pattern for the old name.
_LATER_OWNERS = {
    "*-openai-detector": "openai-community",
    "roberta-*": "FacebookAI",
    "xlm-*": "FacebookAI",
    "bert-*": "google-bert",
    "distil*": "distilbert",
    "albert-*": "albert",
    "xlnet-*": "xlnet",
    "t5-*": "google-t5",
}


def default_model(lang: str | None) -> str:
    return _BY_LANGUAGE.get(lang or "en", _OTHER_LANGUAGES)


def default_sentence_model(lang: str | None) -> str:
    return SENTENCE_MODEL if lang in (None, "en", "en-sci") else MOST_LANGUAGES_SENTENCES


def by_name(hub_name: str) -> str | None:
    """The catalog's name for a model on the Hub."""
    for name in _layers():
        owners = [owner for old, owner in _LATER_OWNERS.items() if fnmatchcase(name, old)]
        spellings = [name, *(f"{owner}/{name}" for owner in owners[:1])]
        if hub_name.lower() in map(str.lower, spellings):
            return name
    return None


def is_ownerless(name: str) -> bool:
    """Whether a bare name is one of the Hub's first encoders, not a sentence-transformers model."""
    is_encoder = re.match("(al|camem|distil|xlm-)?(bert|roberta)-", name) or by_name(name)
    return bool(is_encoder) and not re.search("nli-|stsb|paraphrase|msmarco|wikipedia", name)


def by_weights(fingerprint: str, folder_name: str) -> str | None:
    """The catalog's name for a local checkpoint.

    The weights decide where we know their fingerprint, so a fine-tuned model never passes for its
    parent. For other models the folder's name decides.
    """
    known = {row["fingerprint"]: row["model"] for row in _table("fingerprints.csv")}
    if fingerprint in known:
        return known[fingerprint]
    unknown = {name.rpartition("/")[2].lower(): name for name in _layers().keys() - known.values()}
    return unknown.get(folder_name.lower())


def tuned_layer(name: str | None) -> int | None:
    return _layers().get(name or "")


def tuned_layers() -> dict[str, int]:
    """Those of bert-score alone."""
    return {name: layer for name, layer in _layers().items() if name not in _TUNED_BY_US}


def is_multilingual(name: str) -> bool:
    return any(mark in name for mark in ("multilingual", "xlm-roberta", "xlm-mlm-100"))


def baselines(name: str | None, layer: int) -> dict[str, tuple[float, float, float]]:
    """A model's baseline precision, recall and F1 at one layer, by language."""
    return {
        row["lang"]: (float(row["precision"]), float(row["recall"]), float(row["f1"]))
        for row in _table("baselines.csv")
        if row["model"] == name and int(row["layer"]) == layer
    }


@cache
def _layers() -> dict[str, int]:
    return {row["model"]: int(row["layer"]) for row in _table("layers.csv")}


@cache
def _table(file: str) -> list[dict[str, str]]:
    return list(
        csv.DictReader((files(__package__) / "tables" / file).read_text("utf-8").splitlines())
    )
