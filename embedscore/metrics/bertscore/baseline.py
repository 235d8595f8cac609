"""The scores of unrelated texts, which rescaling moves to 0."""

import csv
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from numbers import Real
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from embedscore.bundles import catalog
from embedscore.bundles.contents import ModelInfo
from embedscore.errors import EmbedScoreError, describe
from embedscore.metrics.base.model import Model
from embedscore.metrics.bertscore.fitted_files import Identity, check_fitted, read_stored
from embedscore.support.atomic import atomic_text
from embedscore.support.checksums import digest
from embedscore.text.rows import is_list

_OWN = "pass a baseline of your own, as `embedscore baseline` fits one"
FORMAT = "embedscore-baseline"
FORMAT_VERSION = 1


@dataclass(frozen=True, slots=True, kw_only=True)
class FittedBaseline:
    """The mean scores of random pairs from a corpus. Pass it, or its file, as `rescale`.

    Attributes:
        precision, recall, f1: The means, which rescaling moves to 0.
        pairs: How many pairs were scored.
        layer: The only layer that the baseline serves.
    """

    precision: float
    recall: float
    f1: float
    pairs: int
    layer: int
    _fitted_on: Identity = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the baseline as JSON, whole or not at all."""
        content = {name.lstrip("_"): value for name, value in asdict(self).items()}
        content = {"format": FORMAT, "format_version": FORMAT_VERSION} | content
        with atomic_text(Path(path)) as stream:
            stream.write(json.dumps(content | {"checksum": digest(content)}, indent=1) + "\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "FittedBaseline":
        """Read a baseline that `save` wrote."""
        fix = "Write one with `embedscore baseline`."
        with read_stored(path, "baseline file", FORMAT, FORMAT_VERSION, fix) as content:
            if content.pop("checksum") != digest(content):
                raise ValueError("wrong checksum")
            numbers = {k: content[k] for k in ("precision", "recall", "f1", "pairs", "layer")}
            return cls(**numbers, _fitted_on=content["fitted_on"])


class Baseline(NamedTuple):
    label: str  # for the signature
    values: tuple[float, ...]  # precision, recall, F1
    fitted_on: Identity | None = None

    def check_fits(self, model: Model) -> None:
        if self.fitted_on:
            check_fitted(self.fitted_on, model, "baseline", "baseline")

    def apply(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """Rescale rows of precision, recall and F1."""
        floor = np.array(self.values)
        return np.asarray((scores - floor) / (1 - floor))


def find_baseline(
    rescale: object, info: ModelInfo, layer: int, lang: str | None
) -> Baseline | None:
    if isinstance(rescale, str | os.PathLike) and _is_json(Path(rescale)):
        rescale = FittedBaseline.load(rescale)
    if isinstance(rescale, FittedBaseline):
        fitted_on = rescale._fitted_on
        if rescale.layer != layer:
            raise EmbedScoreError(
                f"The baseline is for layer {rescale.layer} of {fitted_on['name']}, "
                f"and this is layer {layer} of {info.name}. Fit one with `embedscore baseline`."
            )
        checked = _checked([rescale.precision, rescale.recall, rescale.f1], "The baseline")
        return checked._replace(fitted_on=fitted_on)
    if isinstance(rescale, bool | np.bool_):
        return _published(info, layer, lang) if rescale else None
    if rescale is None:
        return None
    if isinstance(rescale, str | os.PathLike):
        return _checked(_read_file(Path(rescale), layer), f"The baseline in {rescale}")
    if is_list(rescale):
        return _checked(list(rescale), "The baseline")
    raise EmbedScoreError(
        f"rescale must be True, False, (precision, recall, f1) or a path, not {describe(rescale)}."
    )


def _is_json(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as stream:
        return b"{" in stream.read(8)
    return False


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
