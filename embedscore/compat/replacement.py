"""What `import bert_score` gives after `replace_bert_score()`."""

import functools
import inspect
import math
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import Any

import numpy as np

from embedscore.bundles import catalog
from embedscore.compat import bert_score as drop_in
from embedscore.compat import hashes
from embedscore.metrics.base.settings import CPU_DTYPES
from embedscore.metrics.bertscore.scorer import METRIC

_NAME = "bert_score"
_ORIGIN = "embedscore"
_settings: dict[str, Any] = {}


def _tensors(result: Any) -> Any:
    """The same nest of tuples, with each array as a tensor if there is PyTorch."""
    if isinstance(result, tuple):
        return tuple(map(_tensors, result))
    if not isinstance(result, np.ndarray) or not find_spec("torch"):
        return result
    import torch

    return torch.from_numpy(np.array(result))


def _with_settings(function: Any, given: tuple[Any, ...], named: Mapping[str, Any]) -> Any:
    """Ours win over a caller's `device`, which other packages choose for PyTorch."""
    bound = inspect.signature(function).bind(*given, **named)
    ours = dict(_settings)
    if "device" in ours or ours.get("dtype") in CPU_DTYPES:
        bound.arguments["device"] = ours.pop("device", "cpu")
    return function(*bound.args, **ours | bound.kwargs)


class BERTScorer(drop_in.BERTScorer):
    """As bert-score's."""

    def __init__(self, *given: Any, **named: Any) -> None:
        _with_settings(super().__init__, given, named)

    @property
    def baseline_vals(self) -> Any:
        return _tensors(super().baseline_vals)

    @functools.wraps(drop_in.BERTScorer.score)
    def score(self, *given: Any, **named: Any) -> Any:
        return _tensors(super().score(*given, **named))


@functools.wraps(drop_in.score, assigned=("__doc__",))
def score(*given: Any, **named: Any) -> Any:
    return _tensors(_with_settings(drop_in.score, given, named))


def get_hash(
    model: str,
    num_layers: int,
    idf: object,
    rescale_with_baseline: bool,
    use_custom_baseline: bool,
    use_fast_tokenizer: bool,
) -> str:
    switches = rescale_with_baseline, use_custom_baseline, use_fast_tokenizer
    return hashes.get_hash(model, num_layers, idf, *switches, _settings)


def get_tokenizer(model_type: str, use_fast: bool = False) -> Any:
    """transformers' own, for `get_idf_dict`."""
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(model_type, use_fast=use_fast)


def sent_encode(tokenizer: Any, sent: str) -> list[int]:
    """Byte-level tokenizers get the leading space that they get when scoring."""
    kinds = {kind.__name__ for kind in type(tokenizer).__mro__}
    space = " " * bool(sent.strip() and kinds & {"RobertaTokenizer", "GPT2Tokenizer"})
    return list(tokenizer.encode(space + sent.strip(), truncation=True))


def get_idf_dict(arr: Iterable[str], tokenizer: Any, nthreads: int = 4) -> dict[int, float]:
    texts = list(arr)
    counts = Counter(token for text in texts for token in set(sent_encode(tokenizer, text)))
    weights = {token: math.log((len(texts) + 1) / (count + 1)) for token, count in counts.items()}
    return defaultdict(functools.partial(math.log, len(texts) + 1), weights)


def install(settings: Mapping[str, Any]) -> None:
    METRIC.check_keywords(settings)
    _settings.clear()
    _settings.update(settings)
    present = sys.modules.get(_NAME)
    if present and getattr(present.__spec__, "origin", None) == _ORIGIN:
        return
    if present:
        warnings.warn(
            "bert_score was imported before replace_bert_score(), and whatever imported it keeps "
            "the original. Call it first.",
            stacklevel=3,
        )
    languages = {lang: catalog.default_model(lang) for lang in ("en", "zh", "tr", "en-sci")}
    utils = _module(
        f"{_NAME}.utils",
        lang2model=defaultdict(functools.partial(catalog.default_model, "other"), languages),
        model2layers=catalog.tuned_layers(),
        get_hash=get_hash,
        get_idf_dict=get_idf_dict,
        get_tokenizer=get_tokenizer,
        sent_encode=sent_encode,
    )
    functions = {"score": score, "plot_example": drop_in.plot_example}
    _module(f"{_NAME}.score", **functions)
    scorer = _module(f"{_NAME}.scorer", BERTScorer=BERTScorer)
    parts = {"utils": utils, "scorer": scorer, "__version__": hashes.VERSION}
    _module(_NAME, **functions, **parts, BERTScorer=BERTScorer)


def _module(name: str, **members: object) -> ModuleType:
    module = module_from_spec(ModuleSpec(name, None, origin=_ORIGIN, is_package=name == _NAME))
    vars(module).update(members)
    sys.modules[name] = module
    return module
