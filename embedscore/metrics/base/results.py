"""What every result has, and how its arrays are read, listed and joined."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from embedscore.errors import EmbedScoreError, one_of
from embedscore.metrics.base.notebook import first_rows
from embedscore.metrics.base.signatures import setting_in
from embedscore.support.registry import Registry

Result = TypeVar("Result", bound="Scores")
FLAGS = ("truncated", "empty")
FAILED = "failed"  # a further flag, of a metric that asks a server


class Scores:
    """A metric's result: a dataclass with an array for each of its fields, and these three."""

    __slots__ = ("_index",)  # that of the candidates, if they came as a pandas Series

    truncated: NDArray[np.bool_]
    empty: NDArray[np.bool_]
    signature: str

    def to_dict(self) -> dict[str, list[Any]]:
        """Plain lists by column, as `embedscore score` names them. None stands for NaN."""
        return _schema_of(self).lists(self) | {"signature": [self.signature] * len(self.empty)}

    def to_pandas(self) -> Any:
        """A DataFrame with the columns of `to_dict`, and the index of a scored Series."""
        try:
            import pandas
        except ImportError as error:
            raise EmbedScoreError("to_pandas needs pandas. Run: pip install pandas") from error
        if self.empty.ndim > 1:
            raise EmbedScoreError("These scores are squares. Make a DataFrame of one field.")
        columns = self.to_dict() | _schema_of(self).arrays(self)
        return pandas.DataFrame(columns, index=getattr(self, "_index", None))

    def _repr_html_(self) -> str | None:
        if self.empty.ndim > 1:
            return None
        schema = _schema_of(self)
        fields = {name: schema.values(self, name) for name in schema.field_names}
        flags = {name: schema.values(self, name) for name in schema.flag_names}
        note = schema.details.note if schema.details else None
        notes = (note(its) if its else "" for its in schema.details_of(self)) if note else ()
        if schema.texts:
            texts = zip(*(schema.values(self, name) for name in schema.texts), strict=True)
            notes = (f"{text[:60]} ({kind})" if kind else "" for text, kind in texts)
        return first_rows(fields, flags, notes, self.signature)


def indexed_as(candidates: object, scores: Result) -> Result:
    """pandas assigns by index, so without it the scores would land on other rows."""
    if hasattr(candidates, "iloc") and hasattr(candidates, "index"):
        object.__setattr__(scores, "_index", candidates.index)
    return scores


class CorpusScore(NamedTuple):
    """One score for many rows together, with the signature of the library that computes it."""

    score: float
    signature: str


class Field(NamedTuple):
    """One of a metric's scores. A reward is held within its range, so both ends are finite."""

    name: str
    low: float
    high: float


class Details(NamedTuple):
    """A part of a result that has a list of records for each row."""

    name: str
    kind: type[Any]  # a dataclass of texts and numbers
    note: Callable[[Sequence[Any]], str] | None = None  # on one row's records, for a notebook


@dataclass(frozen=True, kw_only=True, eq=False)
class Schema:
    """The part of a `Metric` that describes its result."""

    result: type[Scores]
    fields: tuple[Field, ...]  # in the order of their columns
    main: str  # the field that ranks, gates and rewards
    details: Details | None = None
    narrowed_by: str | None = None  # a setting that may name the only field to compute
    is_remote: bool = False  # it pays a server for each row, may fail, and takes `answers`
    own_flags: tuple[str, ...] = ()  # beside those that every metric has
    texts: tuple[str, ...] = ()  # arrays that have a text for each row
    counts: tuple[str, ...] = ()  # and those that have a whole number
    formula: int = 1  # rises whenever a release corrects its scores; from 2, signatures have it

    @property
    def field_names(self) -> list[str]:
        return [field.name for field in self.fields]

    @property
    def flag_names(self) -> tuple[str, ...]:
        return *FLAGS, *([FAILED] if self.is_remote else []), *self.own_flags

    @property
    def array_names(self) -> list[str]:
        return [*self.field_names, *self.flag_names, *self.counts, *self.texts]

    @property
    def output_names(self) -> list[str]:
        """All that a result has for each row, in the order of `lists`."""
        return [*self.array_names, *([self.details.name] if self.details else [])]

    def field(self, name: str | None = None) -> Field:
        """By default, the main one."""
        name = self.main if name is None else name
        one_of("score", name, self.field_names)
        return self.fields[self.field_names.index(name)]

    def main_in(self, signature: str) -> str:
        """The main field, or the only one that a scorer with this signature computes."""
        only = setting_in(signature, self.narrowed_by or "")
        return only if only in self.field_names else self.main

    def values(self, scores: Scores, name: str | None = None) -> NDArray[np.float64]:
        """One field of a result: by default, the main one."""
        return np.asarray(getattr(scores, _attribute(name or self.main_in(scores.signature))))

    def details_of(self, scores: Scores) -> list[list[Any]]:
        """Each row's records, for a metric that has details."""
        assert self.details is not None
        return list(getattr(scores, self.details.name))

    def arrays(self, scores: Scores) -> dict[str, NDArray[Any]]:
        """The fields, the flags and any texts."""
        return {name: self.values(scores, name) for name in self.array_names}

    def lists(self, scores: Scores) -> dict[str, list[Any]]:
        """The same and any details, as plain lists. None stands for NaN."""
        lists = {name: _plain(array) for name, array in self.arrays(scores).items()}
        if self.details:
            rows = self.details_of(scores)
            lists[self.details.name] = [list(map(asdict, records)) for records in rows]
        return lists

    def result_from(self, columns: Mapping[str, Any], signature: str) -> Scores:
        """The reverse of `arrays` or `lists`."""
        kinds = dict.fromkeys(self.field_names, np.float64) | dict.fromkeys(self.counts, np.int64)
        parts: dict[str, Any] = {
            _attribute(name): np.array(columns[name], kind) for name, kind in kinds.items()
        }
        parts |= {name: np.array(columns[name], bool) for name in self.flag_names}
        parts |= {name: np.array(columns[name], object) for name in self.texts}
        if self.details:
            name, kind, _ = self.details
            parts[name] = [
                [each if isinstance(each, kind) else kind(**each) for each in records]
                for records in columns[name]
            ]
        make: Callable[..., Scores] = self.result
        return make(**parts, signature=signature)

    def join(self, parts: Sequence[tuple[Scores, slice]]) -> Scores:
        """One result, from these rows of several."""
        columns: dict[str, Any] = {
            name: np.concatenate([self.values(scores, name)[rows] for scores, rows in parts])
            for name in self.array_names
        }
        if self.details:
            name = self.details.name
            columns[name] = [each for scores, rows in parts for each in getattr(scores, name)[rows]]
        last, _ = parts[-1]
        return self.result_from(columns, last.signature)


SCHEMAS: Registry[Schema] = Registry("embedscore.metrics", "scorer")  # each is a whole `Metric`


def _schema_of(scores: Scores) -> Schema:
    return next(each for each in SCHEMAS.all().values() if isinstance(scores, each.result))


def _attribute(name: str) -> str:
    return name.replace("-", "_")


def _plain(array: NDArray[Any]) -> list[Any]:
    values: list[Any] = array.tolist()
    for index in np.flatnonzero(array != array):
        values[index] = None
    return values
