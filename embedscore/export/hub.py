"""Checkpoints on the Hugging Face Hub. Each file is downloaded when it is first read."""

import os
from pathlib import Path

from huggingface_hub import HfApi, constants, get_token, hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import HFValidationError

from embedscore.atomic import is_writable, spare_folder
from embedscore.errors import EmbedScoreError
from embedscore.export.source import Source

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
        try:
            return Path(
                hf_hub_download(
                    self.name, file, revision=self.commit, cache_dir=self._cache, token=_token()
                )
            )
        except Exception as error:  # the client raises its HTTP library's errors too
            raise EmbedScoreError(
                f"Cannot download {file} of {self.name}: {_first_line(error)} "
                "Check the network and the free space, then try again."
            ) from error


def open_hub(name: str, revision: str | None) -> Source:
    try:
        info = HfApi().model_info(name, revision=revision, timeout=30, token=_token())
    except HFValidationError as error:
        raise EmbedScoreError(
            f"The model {name!r} is neither a folder nor a valid Hub name. "
            "Give a name such as 'roberta-large', or the path of a checkpoint or a bundle."
        ) from error
    except Exception as error:  # the client raises its HTTP library's errors too
        source = _downloaded(name, revision)
        if source:
            return source
        wanted = f"{name!r} at revision {revision!r}" if revision else repr(name)
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            raise EmbedScoreError(
                f"Unknown model {wanted}: it is not a folder here, and the Hugging Face Hub does "
                f"not serve it (HTTP {status}). Check the spelling, and set HF_TOKEN if the model "
                "is private."
            ) from error
        raise EmbedScoreError(
            f"The model {wanted} is not a folder or in the cache, and the Hugging Face Hub cannot "
            f"be reached: {_first_line(error)} Connect once, or copy in a bundle made elsewhere "
            "by `embedscore export` and give its path."
        ) from error
    return _HubSource(name, str(info.sha), {file.rfilename for file in info.siblings or ()})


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
