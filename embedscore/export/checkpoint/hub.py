"""Checkpoints on the Hugging Face Hub. Each file is downloaded when it is first read."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from huggingface_hub import HfApi, constants, get_token, hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, HFValidationError

from embedscore.errors import EmbedScoreError
from embedscore.export.checkpoint.source import Source
from embedscore.remote.retries import refusal, with_retries
from embedscore.support.atomic import is_writable, spare_folder

T = TypeVar("T")
_RATE_LIMITED = 429
_RETRIES = 5
_SENTENCE_FILES = ("modules.json", "sentence_bert_config.json", "config_sentence_transformers.json")


class _HubSource(Source):
    def __init__(self, name: str, commit: str, files: set[str]) -> None:
        super().__init__(name, Path(), commit)
        self._files = files
        self._cache: Path | None = None
        spare = None if is_writable(Path(constants.HF_HUB_CACHE)) else spare_folder()
        if spare:
            self._cache = spare / "hub"
            os.environ.setdefault("HF_XET_CACHE", str(spare / "xet"))  # its downloader's own files

    def has(self, file: str) -> bool:
        return file in self._files

    def _fetch(self, file: str) -> Path:
        download = partial(
            hf_hub_download, self.name, file, revision=self.commit, cache_dir=self._cache
        )
        try:
            return Path(_patiently(lambda: download(token=_token())))
        except Exception as error:  # the client raises its HTTP library's errors too
            usual = "Check the network and the free space, then try again."
            advice = _advice(error, self.name) or usual
            raise EmbedScoreError(
                f"Cannot download {file} of {self.name}: {_first_line(error)} {advice}"
            ) from error


def open_hub(name: str, revision: str | None) -> Source:
    try:
        info = _model_info(name, revision)
    except HFValidationError as error:
        raise EmbedScoreError(
            f"The model {name!r} is neither a folder nor a valid Hub name. "
            "Give a name such as 'roberta-large', or the path of a checkpoint or a bundle."
        ) from error
    except Exception as error:  # the client raises its HTTP library's errors too
        source = _downloaded(name, revision)
        if source:
            return source
        raise _not_found(name, revision, error) from error
    return _HubSource(name, str(info.sha), {file.rfilename for file in info.siblings or ()})


def _model_info(name: str, revision: str | None) -> Any:
    """A mirror may list only the main branch, which will do while it is at the wanted commit."""
    ask = partial(HfApi().model_info, name, timeout=30, token=_token())
    try:
        return _patiently(partial(ask, revision=revision))
    except Exception as error:
        if revision and _status(error) == 404:
            main = _patiently(partial(ask, revision=None))
            if main.sha == revision:
                return main
        raise


def _not_found(name: str, revision: str | None, error: Exception) -> EmbedScoreError:
    wanted = f"{name!r} at revision {revision!r}" if revision else repr(name)
    status = _status(error)
    if status == _RATE_LIMITED or isinstance(error, GatedRepoError):
        return EmbedScoreError(f"Cannot get the model {wanted}. {_advice(error, name)}")
    if status in (401, 403, 404):
        return EmbedScoreError(
            f"Unknown model {wanted}: it is not a folder here, and the Hugging Face Hub does "
            f"not serve it (HTTP {status}). Check the spelling. If the model is private, set "
            "HF_TOKEN to a token that may read it."
        )
    return EmbedScoreError(
        f"The model {wanted} is not a folder or in the cache, and the Hugging Face Hub cannot "
        f"be reached: {_first_line(error)} Connect once, or copy in a bundle made elsewhere "
        "by `embedscore export` and give its path."
    )


def _advice(error: Exception, name: str) -> str | None:
    """The Hub lists a gated model's files for anyone, and refuses only their download."""
    status = _status(error)
    if status in (401, 403):
        return (
            f"The model is gated or private. Ask for access at {constants.ENDPOINT}/{name}, and "
            "set HF_TOKEN to a token of that account that may read it."
        )
    if status == _RATE_LIMITED:
        return "The Hub limits your requests (HTTP 429). Try again later, or set HF_TOKEN."
    return None


def _patiently(call: Callable[[], T]) -> T:
    """Waits out a rate limit. Whether the client does depends on the request and its version."""

    def attempt() -> T:
        try:
            return call()
        except Exception as error:
            if _status(error) != _RATE_LIMITED:
                raise
            raise refusal(str(error), _RATE_LIMITED, _response(error).headers) from error

    return with_retries(attempt, _RETRIES)


def _response(error: BaseException | None) -> Any:
    """The Hub's answer behind an error, which the client may have wrapped in another."""
    while error is not None and getattr(error, "response", None) is None:
        error = error.__cause__
    return getattr(error, "response", None)


def _status(error: Exception) -> int | None:
    return getattr(_response(error), "status_code", None)


def _downloaded(name: str, revision: str | None) -> Source | None:
    """The copy in the Hub client's own cache, for when the Hub does not answer.

    That copy may be partial, and must not pass for a model that lacks the missing settings.
    """

    def settled(*files: str) -> bool:  # downloaded, or recorded as absent from the Hub
        return all(try_to_load_from_cache(name, f, revision=revision) is not None for f in files)

    config = try_to_load_from_cache(name, "config.json", revision=revision)
    if not isinstance(config, str) or not settled("tokenizer_config.json"):
        return None
    snapshot = Path(config).parent
    source = Source(name, snapshot, commit=snapshot.name)
    source.partial = not settled(*_SENTENCE_FILES[: None if source.has("modules.json") else 1])
    return source


def _token() -> bool | None:
    """The client's own choice, unless it would fail on a home folder that cannot be read."""
    try:
        get_token()
    except OSError:
        return False
    return None


def _first_line(error: Exception) -> str:
    line = str(error).strip().partition("\n")[0].rstrip(".")
    return f"{line or type(error).__name__}."
