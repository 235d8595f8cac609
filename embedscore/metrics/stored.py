"""What IDF tables and baselines have in common as files. See docs/formats.md."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from embedscore.bundle import digest
from embedscore.errors import EmbedScoreError
from embedscore.metrics.model import Model
from embedscore.version import __version__


@contextmanager
def read_stored(
    path: str | os.PathLike[str], kind: str, form: str, newest: int, fix: str
) -> Iterator[Any]:
    """The file's JSON. A fault in the block, too, is reported as damage to the file."""
    try:
        content = json.loads(Path(path).read_bytes())
        if content["format"] != form:
            raise ValueError("another format")
        if content["format_version"] > newest:
            raise EmbedScoreError(
                f"The {kind} {path} has format version {content['format_version']}, and "
                f"embedscore {__version__} reads up to version {newest}. Upgrade embedscore."
            )
        yield content
    except OSError as error:
        raise EmbedScoreError(
            f"Cannot read the {kind} {path}: {error.strerror}. Check the path."
        ) from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        article = "an" if kind[0] in "AEIOU" else "a"
        raise EmbedScoreError(f"{path} is not {article} {kind}, or is damaged. {fix}") from error


def identity(model: Model) -> dict[str, str]:
    """The same for every dtype and device, and for a known model's copy in a folder."""
    tokenizer = model.tokenizer
    return {
        "name": model.info.catalog_name or model.info.name,
        "model": model.info.catalog_name or model.info.revision,
        "tokenizer": digest([tokenizer["vocabulary"], tokenizer["kind"]]),
    }


def check_fitted(fitted_on: Mapping[str, Any], model: Model, kind: str, command: str) -> None:
    now = identity(model)
    for part in ("model", "tokenizer"):
        if fitted_on[part] != now[part]:
            raise EmbedScoreError(
                f"The {kind} was fitted with another {part} (that of {fitted_on['name']}) than "
                f"this scorer's ({now['name']}). Fit one with `embedscore {command}`."
            )
