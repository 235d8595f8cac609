"""A signature lists every setting that moves a score, as in "metric:semscore|model:…"."""

import re
from collections.abc import Collection

from embedscore.errors import printable
from embedscore.text.reasoning import REQUIRED
from embedscore.version import __version__

SAFE_DEFAULTS = (0, 7)  # from this release, reasoning is stripped and unknown texts are blanks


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


def reasoning_in(signature: str) -> bool | str:
    """Its `strip_reasoning`."""
    found = setting_in(signature, "reasoning")
    return found if found == REQUIRED else bool(found)


def release_in(signature: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", setting_in(signature, "version"))[:2]))


def without_settings(signature: str, names: Collection[str]) -> str:
    return "|".join(part for part in signature.split("|") if part.partition(":")[0] not in names)


def without_safe_defaults(signature: str) -> str:
    """As a release before SAFE_DEFAULTS signed the same call. They mend only its wrong rows."""
    signature = signature.replace("|reasoning:stripped|", "|").replace("|unknown:blank|", "|")
    return re.sub(r"^(metric:bleu\|tokenize:)auto", r"\g<1>13a", signature)
