"""The words of a claim that lack support, and those of its evidence that matter.

They are found by comparing words, so that saved claims need no model.
"""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

from embedscore.metrics.entailment.wording import content_words
from embedscore.metrics.faithfulness import asides
from embedscore.metrics.faithfulness.claims import Claim
from embedscore.metrics.faithfulness.markdown import plain_text
from embedscore.text.languages.detection import language_of
from embedscore.text.languages.language import whole

LABELS = {
    "supported": "supported",
    "contradicted": "contradicted",
    "unsupported": "not in the sources",
}
_MOST_CHARACTERS = 3000
Word = tuple[re.Match[str], str]


class Piece(NamedTuple):
    text: str
    is_marked: bool


class MarkedClaim(NamedTuple):
    claim: Claim
    text: list[Piece]
    evidence: list[Piece]

    @property
    def label(self) -> str:
        return LABELS.get(self.claim.verdict, self.claim.verdict)


def marked_claim(claim: Claim) -> MarkedClaim:
    """Evidence is marked where it says otherwise, or else where it has the claim's words."""
    text, evidence = claim.text[:_MOST_CHARACTERS], claim.evidence[:_MOST_CHARACTERS]
    language = language_of(text, evidence)
    stated = " ".join(
        asides.asserted_part(plain_text(asides.without_marks(text, language)), language)
    )
    asserted = {stem for _, stem in content_words(stated, language)}
    own = [word for word in content_words(text, language) if word[1] in asserted]
    theirs = list(content_words(evidence, language))
    known = {stem for _, stem in theirs}
    lacking = [word for word in own if word[1] not in known and claim.verdict != "supported"]
    telling = [word for word in theirs if word[1] in asserted]
    if claim.verdict == "contradicted":
        replaced, replacing = _differences(own, theirs)
        denials = [word for word in theirs if whole(language.denials).fullmatch(word[0][0])]
        others = [word for word in [*replacing, *denials] if word[1] not in asserted]
        lacking, telling = lacking or replaced, others or telling
    return MarkedClaim(claim, _pieces(text, lacking), _pieces(evidence, telling))


def _differences(own: list[Word], theirs: list[Word]) -> tuple[list[Word], list[Word]]:
    """The words that stand in each other's place."""
    matcher = SequenceMatcher(None, [s for _, s in own], [s for _, s in theirs], autojunk=False)
    replaced, replacing = [], []
    for kind, first, last, start, stop in matcher.get_opcodes():
        if kind == "replace":
            replaced += own[first:last]
            nearest = theirs[start:stop][:: 1 if first else -1]
            replacing += nearest[: last - first]
    return replaced, replacing


def _pieces(text: str, words: list[Word]) -> list[Piece]:
    pieces: list[Piece] = []
    last = 0
    for start, end in sorted({word.span() for word, _ in words}):
        gap = text[last:start]
        if pieces and not gap.strip():
            pieces[-1] = Piece(pieces[-1].text + text[last:end], True)
        else:
            pieces += [Piece(gap, False), Piece(text[start:end], True)]
        last = end
    return [*pieces, Piece(text[last:], False)]
