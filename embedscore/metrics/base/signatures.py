"""A signature lists every setting that moves a score, as in "metric:semscore|model:…"."""

import re

from embedscore.errors import printable
from embedscore.version import __version__


def make_signature(metric: str, formula: object = 1, **settings: object) -> str:
    """`settings` are all that moves a score."""
    fields = {
        "metric": metric,
        **({} if formula == 1 else {"formula": formula}),
        **settings,
        "version": __version__,
    }
    return "|".join(
        f"{key}:{printable('_'.join(str(value).replace('|', ' ').split()))}"
        for key, value in fields.items()
    )


def setting_in(signature: str, name: str) -> str:
    return dict(part.partition(":")[::2] for part in signature.split("|")).get(name, "")


def metric_in(signature: str) -> str:
    return setting_in(signature, "metric")


def without_version(signature: str) -> str:
    return re.sub(r"\|version:[^|]*$", "", signature)


def comparable(signature: str) -> str:
    """What must be the same in scores that are set side by side. int16 counts as fp32."""
    return without_version(signature).replace("|dtype:int16|", "|dtype:fp32|")


def formula_in(signature: str) -> int:
    found = setting_in(signature, "formula")
    return int(found) if found.isdecimal() else 1
