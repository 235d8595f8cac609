"""The scores of unrelated texts, which rescaling moves to 0."""

import csv
import os
from collections.abc import Iterable, Sequence
from numbers import Real
from pathlib import Path
from typing import NamedTuple

import numpy as np

from embedscore import catalog
from embedscore.bundle import ModelInfo
from embedscore.errors import EmbedScoreError, describe
from embedscore.metrics.pairs import is_list

_OWN = "pass a baseline of your own: a file, or from Python (precision, recall, f1)"


class Baseline(NamedTuple):
    label: str  # for the signature
    values: tuple[float, ...]  # precision, recall, F1


def find_baseline(
    rescale: object, info: ModelInfo, layer: int, lang: str | None
) -> Baseline | None:
    if isinstance(rescale, bool | np.bool_):
        return _published(info, layer, lang) if rescale else None
    if rescale is None:
        return None
    if isinstance(rescale, str | os.PathLike):
        return _checked(_read_file(Path(rescale), layer), f"The baseline in {rescale}")
    if is_list(rescale) and isinstance(rescale, Iterable):
        return _checked(list(rescale), "The baseline")
    raise EmbedScoreError(
        f"rescale must be True, False, (precision, recall, f1) or a path, not {describe(rescale)}."
    )


def _published(info: ModelInfo, layer: int, lang: str | None) -> Baseline:
    known = catalog.baselines(info.catalog_name, layer)
    if not known:
        raise EmbedScoreError(
            f"No baseline is known for {info.name}. Leave rescaling off, or {_OWN}."
        )
    languages = ", ".join(sorted(known))
    if lang is None and catalog.is_multilingual(str(info.catalog_name)):
        raise EmbedScoreError(
            f"{info.name} is multilingual, and its baseline depends on the language. "
            f"Set lang to one of: {languages}."
        )
    lang = lang or next(iter(known))
    if lang not in known:
        raise EmbedScoreError(
            f"No baseline is known for {info.name} in {lang!r}, only in: {languages}. "
            f"Leave rescaling off, or {_OWN}."
        )
    return Baseline(lang, known[lang])


def _read_file(path: Path, layer: int) -> list[float]:
    """bert-score's format: the header LAYER,P,R,F and a row for each layer."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as stream:
            rows = {float(row["LAYER"]): row for row in csv.DictReader(stream)}
        if layer not in rows:
            raise EmbedScoreError(
                f"The baseline file {path} has no row for layer {layer}. Add it, or set layer."
            )
        return [float(rows[layer][column]) for column in "PRF"]
    except OSError as error:
        raise EmbedScoreError(
            f"Cannot read the baseline file {path}: {error.strerror}. Check the path."
        ) from error
    except (ValueError, KeyError, TypeError, csv.Error) as error:
        raise EmbedScoreError(
            f"{path} is not a baseline file. It needs the header LAYER,P,R,F and a row of "
            "comma-separated numbers for each layer."
        ) from error


def _checked(values: Sequence[object], name: str) -> Baseline:
    numbers = tuple(float(value) for value in values if isinstance(value, Real))
    if not (len(values) == len(numbers) == 3 and all(-1 <= n < 1 for n in numbers)):
        raise EmbedScoreError(
            f"{name} is {describe(values)}. It must be three numbers, for precision, recall and "
            "F1, each at least -1 and below 1."
        )
    return Baseline(",".join(f"{number:.8g}" for number in numbers), numbers)
