"""Models that stay loaded after their users have gone, in case they come back."""

import gc
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
_clearers: list[Callable[[], object]] = []


def model_cache(count: int) -> Callable[[Function], Function]:
    """Remember a function's last results, until `release_models`."""

    def decorate(function: Function) -> Function:
        cached = lru_cache(maxsize=count)(function)
        _clearers.append(cached.cache_clear)
        return cast(Function, cached)

    return decorate


def release_models() -> None:
    """Free the memory and the threads of every model that no scorer or reward still holds.

    The drop-in for bert-score, rewards and unpickled scorers each keep their last few models
    loaded. Any of them loads its model again when it is next used.
    """
    for clear in _clearers:
        clear()
    gc.collect()
