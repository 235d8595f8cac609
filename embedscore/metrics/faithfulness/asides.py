"""What an answer says beside its claims: citations, courtesies, and that it does not know."""

import re
from functools import cache
from typing import NamedTuple

from embedscore.metrics.entailment.wording import content_words, stems_of
from embedscore.text.languages.language import LETTER, Language, ending_in, opening, whole

_NUMBERS = r"#?\d{1,3}(?:(?:[,;–-]| and| &|, and) ?(?:[a-z]{3,9} )?\d{1,3}){0,9}"
_MARK = re.compile(
    rf" ?(?:\[\^?{_NUMBERS}\](?:\(\S{{1,300}}\))?|【[^】]{{1,40}}】)|(?<=[.,])[¹²³⁴-⁹]+"
    r"| ?\(\[[^\]\s]{1,60}(?: [^\]\s]{1,20})?\]\(\S{1,300}\)\)"  # a short link in brackets
)
# An address, a file or a numbered document, with any page.
_LOCATOR = re.compile(
    r"(?P<footnote>\[\^?\d{1,3}\]:? )?"
    r"(?:https?://\S+|[\w./-]+\.[a-z]{2,5}|(?:doc|document|source|passage)[ _-]?\d{1,4})"
    r"(?:,? \(?(?:pp?\.|pages?) ?[\d–-]{1,9}\)?)?\.?",
    re.IGNORECASE,
)


class _Patterns(NamedTuple):
    citation: re.Pattern[str]
    opener: re.Pattern[str]
    abstention: re.Pattern[str]
    clause_end: re.Pattern[str]


@cache
def _patterns(language: Language) -> _Patterns:
    named = f"(?:{language.sources}|doc)"
    source = f"{named}(?: {_NUMBERS})?(?![{LETTER}])"
    citations = (
        rf" ?[(\[](?:see |from |(?:{language.attributions}) )?{named}[ :_-]{{0,2}}{_NUMBERS}[)\]]",
        r" ?[(\[]source: [^\s)\]]{1,100}[)\]]",
        # It must end its clause: "based on data from 2019" states something.
        rf",? ?(?<![{LETTER}])(?:{language.attributions}) ?{source}(?:[,，]|(?=[.:!)]|$))",
        rf" (?:in|from) {named} {_NUMBERS}(?![\d.,]\d|\d)",
        rf"(?:^|(?<=: ))(?:(?:{language.attributions}) )?{named} {_NUMBERS}[:,] ?",
        rf"(?:^|(?<=[:,] )|(?<= and )|(?<= that )){source} ?(?:{language.reports})(?![{LETTER}]):?",
    )
    openers = f"{language.connectives}|{language.conclusions}"
    conjunctions = (
        f"{language.contrasts}|(?<=, )(?:{language.and_})|and(?= (?:it|the|they|he|she) )"
    )
    return _Patterns(
        re.compile("|".join(citations), re.IGNORECASE),
        re.compile(rf"^(?:(?:{openers})(?:[,:，] ?|(?<=that) ))+", re.IGNORECASE),
        whole(language.abstentions.replace("{sources}", f"(?:{language.sources})")),
        re.compile(rf"[;—:]|,? ?{whole(conjunctions).pattern},?", re.IGNORECASE),
    )


def without_marks(markdown: str, language: Language) -> str:
    """Without citations such as "[1]". After "is" or "=", that is a value."""
    before_a_value = ending_in(
        f"{language.auxiliaries}|=|to|of|in|interval|range|list|array|returns"
    )

    def kept(mark: re.Match[str]) -> str:
        is_a_value = before_a_value.search(markdown[max(0, mark.start() - 20) : mark.start()])
        return mark[0] if is_a_value else ""

    return _MARK.sub(kept, markdown)


def only_names_a_source(line: str, title: str, language: Language) -> bool:
    """As a footnote does, or an entry under "Sources". Elsewhere, a file may be the answer."""
    locator = _LOCATOR.fullmatch(line)
    is_listed = whole(f"{language.sources}|references?").fullmatch(title.strip(" :："))
    return bool(locator and (locator["footnote"] or is_listed))


def without_framing(sentence: str, language: Language) -> str:
    """Without "However," or "according to passage 2"."""
    patterns = _patterns(language)
    for _ in range(2):  # either may come first
        sentence = patterns.citation.sub(" ", patterns.opener.sub("", sentence)).strip()
    return re.sub(r" +(?=[.,:!?]\B| )", "", sentence)


def abstains(sentence: str, language: Language) -> bool:
    return bool(_patterns(language).abstention.search(sentence))


def clauses_of(sentence: str, language: Language) -> tuple[list[str], list[str]]:
    """Those that abstain, and the others."""
    if not abstains(sentence, language):
        return [], [sentence]
    clauses = _patterns(language).clause_end.split(sentence)
    abstaining = [each for each in clauses if abstains(each, language)]
    return abstaining, [each for each in clauses if each not in abstaining]


def unknown_in(clause: str, language: Language) -> str:
    """What an abstention says is not known."""
    found = _patterns(language).abstention.search(clause)
    text = f"{clause[: found.start()]} {clause[found.end() :]}" if found else clause
    return without_framing(text.strip(), language)


def asserted_part(sentence: str, language: Language) -> tuple[str, str]:
    """Its clauses that state something, and whatever its courtesies take for granted."""
    polite = opening(f"{language.courtesies}|{language.sympathies}")
    clause_end = _patterns(language).clause_end.pattern
    stated: list[str] = []
    implied: list[str] = []
    for clause in clauses_of(sentence, language)[1]:
        parts = [each.strip() for each in re.split(f", |{clause_end}", clause, flags=re.IGNORECASE)]
        others = [each for each in parts if not _is_polite(each, polite, language)]
        if parts[0] in others and parts[-1] in others:
            stated.append(clause)
            continue
        is_no = whole(language.no).fullmatch  # small talk in "Oh no", but by itself an answer
        stated += (each for each in others if is_no(each) or not _is_small_talk(each, language))
        implied += (_past_the_courtesy(each, language) for each in parts if each not in others)
    kept = (without_framing(each.strip(), language) for each in stated)
    return ", ".join(filter(None, kept)), ", ".join(filter(None, implied))


def _is_polite(part: str, polite: re.Pattern[str], language: Language) -> bool:
    if opening(language.courtesies).match(part):
        return True
    is_personal = re.search(rf"(?i)^(?:i|we)\b.{{0,20}}{whole(language.sympathies).pattern}", part)
    return bool(is_personal or (polite.match(part) and _is_small_talk(part, language)))


def _is_small_talk(part: str, language: Language) -> bool:
    return not stems_of(whole(language.small_talk).sub(" ", part), language)


def _past_the_courtesy(part: str, language: Language) -> str:
    """From its first word that carries content."""
    courtesy = opening(language.courtesies).match(part)
    rest = part[courtesy.end() :] if courtesy else part
    blanked = whole(language.small_talk).sub(lambda word: " " * len(word[0]), rest)
    first = next(content_words(blanked, language), None)
    if not first:
        return ""
    owner = ending_in(language.second_person).search(rest[: first[0].start()])
    return rest[(owner or first[0]).start() :].strip(" .!?")
