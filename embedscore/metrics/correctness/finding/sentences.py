"""The sentences at the end of a completion, and the part that each plays."""

import re
from collections.abc import Sequence

from embedscore.text.languages.language import Language, whole

# Unlike prose, a solution ends a sentence with each line, and may end one with a lone letter.
SENTENCE_END = re.compile(
    r"[.!?](?<!\b[A-Z].)(?<!\b(?:Mr|Ms|Dr|St|vs|sq|Rs).)(?<!\bMrs.)(?<!\b[ap]\.m.)(?<!\.\..)"
    r"[*\"”)]{0,3}(?=\s{1,20}[^a-z\s]|\Z)(?!(?<=\d\.) [A-Z][a-zä]{2,9} \d{4})"
    r"|[。！？\n]|\.(?<=\bis [A-Z].)(?= )"
)
CALCULATION = re.compile(r"[=≈](?<=[\w)} ].) ?[-\d\\$<(]")
_DISPLAY = re.compile(r"\s{0,9}(\\\[.{0,999}?\\\]|\$\$.{0,999}?\$\$)", re.DOTALL)
_MARKUP = re.compile(r"(?:[\s*#>_\"'(（【-]|\d{1,2}\. )*")
_LAST_FEW = 6


def sentences_of(text: str) -> list[str]:
    """A displayed formula belongs to the sentence that leads up to it."""
    if "\\[" in text or "$$" in text:
        text = _DISPLAY.sub(lambda found: " " + " ".join(found[1].split()), text)
    ends = [found.end() for found in SENTENCE_END.finditer(text)]
    pieces = (text[start:end].strip() for start, end in zip([0, *ends], [*ends, None], strict=True))
    return [each for each in pieces if any(map(str.isalnum, each))]


def lead_up_to(text: str, place: int) -> str:
    """What a sentence has before this place."""
    return SENTENCE_END.split(text[max(0, place - 200) : place].rstrip(" \n\\[$(*:"))[-1]


def opens_with(words: str, sentence: str) -> bool:
    markup = _MARKUP.match(sentence)
    return bool(whole(words).match(sentence, markup.end() if markup else 0))


def closing_place(sentences: Sequence[str], language: Language) -> int:
    """That of the last sentence before any check or courtesy."""
    places = range(len(sentences))[-_LAST_FEW:]
    asides = [at for at in places if at and opens_with(language.asides, sentences[at])]
    if not asides:
        return places[-1]
    later = [at for at in places if at > asides[0]]
    conclusions = [at for at in later if opens_with(language.conclusions, sentences[at])]
    return conclusions[-1] if conclusions else asides[0] - 1


def revision(sentences: Sequence[str], language: Language) -> list[str]:
    """The last correction, and what follows it. A check of the answer is none."""
    starts = [at for at, each in enumerate(sentences) if opens_with(language.corrections, each)]
    found = list(sentences[starts[-1] :]) if starts else []
    if found and whole(language.asides).search(found[0]):
        found = [each for each in found[1:] if opens_with(language.conclusions, each)]
    return [each for each in found if not opens_with(language.asides, each)]


def is_hedged(sentence: str, language: Language) -> bool:
    """Whether it may offer a further answer."""
    if opens_with(language.conditions, sentence):
        return not (CALCULATION.search(sentence) or opens_with(language.asides, sentence))
    is_working = CALCULATION.search(sentence) and len(sentence.split()) > 8
    is_rejected = whole(language.rejections).search(sentence)
    return bool(whole(language.hedges).search(sentence)) and not (is_rejected or is_working)
