"""What an answer says beside its claims: citations, courtesies, and that it does not know."""

import re
from functools import cache
from typing import NamedTuple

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


def asserted_part(sentence: str, language: Language) -> str:
    """The clauses that are neither an abstention nor a courtesy."""
    patterns, courtesy = _patterns(language), opening(language.courtesies)
    clauses = [sentence]
    if abstains(sentence, language):
        clauses = [
            each for each in patterns.clause_end.split(sentence) if not abstains(each, language)
        ]
    kept: list[str] = []
    for clause in clauses:
        parts = re.split(f", |{patterns.clause_end.pattern}", clause, flags=re.IGNORECASE)
        others = [each for each in parts if not courtesy.match(each.strip())]
        is_polite = parts[0] not in others or parts[-1] not in others
        kept += others if is_polite else [clause]
    return ", ".join(filter(None, (without_framing(each.strip(), language) for each in kept)))
