"""The ratings in a file, and any scores of the user's own beside them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress

import numpy as np

from embedscore.analysis.correlation.coefficients import check_ratings
from embedscore.analysis.samples import Floats
from embedscore.engine.progress import Reporter
from embedscore.errors import EmbedScoreError, warn
from embedscore.files.columns.roles import Role, plain
from embedscore.files.reading import metadata
from embedscore.files.reading.records import Record

_NOT_A_SCORE = re.compile(
    r"(.*_)?(id|idx|index)|line|row|seed|(column|unnamed:)_\d+|seg(ment)?|doc"
)


def rated_records(records: list[Record], human: str, file: str) -> tuple[list[Record], Floats]:
    ratings = np.array(metadata.numbers(records, human, file))
    is_rated = ~np.isnan(ratings)
    if not is_rated.all():
        unrated = f"{(~is_rated).sum()} of {len(records)} rows"
        warn(f"{unrated} have no {human}, and are left out.")
    check_ratings(ratings[is_rated])
    return list(compress(records, is_rated)), ratings[is_rated]


def own_scores(
    records: list[Record],
    names: list[str],
    named: Sequence[str] | None,
    file: str,
    reporter: Reporter,
) -> dict[str, Floats]:
    """The columns that were named, or else every one that holds a score on every row."""
    found = {}
    if not named:
        for name in (name for name in names if not _NOT_A_SCORE.fullmatch(plain(name))):
            with suppress(EmbedScoreError):
                values = np.array(metadata.numbers(records, name, file))
                gaps = np.isnan(values).sum()
                if 0 < gaps < len(values):
                    reporter.tell(f"Leaving out {name}, which {gaps} rows lack.")
                elif not gaps and np.ptp(values):
                    found[name] = values
        return found
    for name in Role("column", "", "--column", True).named(named).choose(names, file):
        found[name] = np.array(metadata.numbers(records, name, file))
        for record in compress(records, np.isnan(found[name])):
            raise EmbedScoreError(f"{metadata.place_of(record, file)} has no {name}. Fill it in.")
    return found
