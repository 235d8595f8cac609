"""A model as a user names it: on the Hub, or in a folder."""

import os
import re
from pathlib import Path

from embedscore.bundles import catalog
from embedscore.bundles.contents import Use
from embedscore.errors import EmbedScoreError, describe

_HUB_NAME = re.compile(r"(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", re.ASCII)


def locate(model: object, revision: object, use: Use = Use.TOKENS) -> str | Path:
    """A Hub name as a string, or a folder as a path."""
    if not isinstance(model, str | os.PathLike) or not str(model).strip():
        raise EmbedScoreError(f"model must be a Hub name or a folder, not {describe(model)}.")
    if revision is not None and not (isinstance(revision, str) and revision.strip(".")):
        raise EmbedScoreError(
            f"revision must be a branch, tag or commit, not {describe(revision)}."
        )
    path = Path(os.path.expanduser(model))  # noqa: PTH111  (pathlib raises on an unknown user)
    if os.path.isdir(path):  # noqa: PTH112  (pathlib raises on a name that is too long)
        if revision is not None:
            raise EmbedScoreError(f"{model} is a folder, which has no revisions. Drop revision.")
        return path.resolve()
    if isinstance(model, str) and _HUB_NAME.fullmatch(model):
        # As in sentence-transformers, a name with no owner is theirs, unless it is an old encoder.
        is_theirs = use is Use.SENTENCES and "/" not in model and not catalog.is_ownerless(model)
        return f"sentence-transformers/{model}" if is_theirs else model
    raise EmbedScoreError(
        f"Unknown model {str(model)!r}: it is neither a folder nor a Hub name. Give a name such "
        "as 'roberta-large', or the folder of a checkpoint or a bundle."
    )
