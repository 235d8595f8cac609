"""A candidate's claims, as `explain` shows them in a terminal."""

import shutil
import textwrap
from collections.abc import Sequence

from embedscore.analysis.page import SUPPORTED
from embedscore.errors import printable
from embedscore.metrics.results import Claim

_UNSUPPORTED = "\x1b[1;31m{}\x1b[0m"
_MOST_CHARACTERS = 600


def claim_lines(claims: Sequence[Claim], colour: bool) -> str:
    text = ""
    for claim in claims:
        is_supported = claim.support >= SUPPORTED
        verdict = "supported" if is_supported else "UNSUPPORTED"
        head = _wrapped(f"  {claim.support:.2f} {verdict}", claim.text)
        text += f"{_UNSUPPORTED.format(head) if colour and not is_supported else head}\n"
        label = "evidence" if is_supported else "closest"
        text += f"{_wrapped(f'       {label}', claim.evidence or '(no source)')}\n"
    return text or "  The candidate has no claim.\n"


def _wrapped(label: str, text: str) -> str:
    lead = label.ljust(20)
    width = max(60, min(shutil.get_terminal_size((100, 0)).columns, 120))
    shown = printable(" ".join(text.split()), _MOST_CHARACTERS)
    return textwrap.fill(shown, width, initial_indent=lead, subsequent_indent=" " * len(lead))
