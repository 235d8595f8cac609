"""Reads an answer as a model writes it, and gives each claim the context that it needs."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from embedscore.metrics.entailment import anaphora
from embedscore.metrics.entailment.sentences import Sentence, ending, with_overlap
from embedscore.metrics.entailment.wording import stems_of
from embedscore.metrics.faithfulness import asides, follow_ups
from embedscore.metrics.faithfulness.markdown import Block, blocks_of, plain_text
from embedscore.text.conversation import History
from embedscore.text.languages.detection import language_of
from embedscore.text.languages.language import opening, whole

_BARE_WORDS = 4  # an answer of so few needs its question
_FRAGMENT_WORDS = 7
_LABEL_WORDS = 6  # that carry content; a longer heading is a claim
_QUESTION_WORDS = 48
# A word that may be a verb, between two others or at the end.
_VERB = re.compile(
    r"\w [a-z]{2,}(?:[^su\W]s|ed) (?!(?:of|and|to|for|in|on|about|that|from|with)\b)\w"
    r"|\w [a-z]{3,}ed$"
)


class Assertion(NamedTuple):
    start: int
    end: int
    hypothesis: str  # what the model is asked
    is_label: bool = False  # a heading or a lead-in that may name only a topic
    is_denied: bool = False  # the answer says "no" to the hypothesis
    is_unclear: bool = False  # it answers a question that has no sense without an earlier one

    def spelt_out(self) -> "Assertion":
        """With any "no" in the hypothesis itself."""
        if not self.is_denied:
            return self
        return self._replace(hypothesis=f"It is not true that {self.hypothesis}", is_denied=False)


class Answer(NamedTuple):
    assertions: list[Assertion]
    abstains: bool  # whether it says somewhere that it does not know
    unknowns: Sequence[Assertion] = ()  # what it says that the sources do not


def read_answer(
    text: str, question: str, split: Callable[[str], list[Sentence]], history: History = ()
) -> Answer:
    reader = _Reader(text, question, split, history)
    assertions = [each for block in blocks_of(text) for each in reader.read(block)]
    return Answer(assertions, reader.abstains, tuple(reader.unknowns))


class _Reader:
    def __init__(
        self, text: str, question: str, split: Callable[[str], list[Sentence]], history: History
    ) -> None:
        self.abstains = False
        self.unknowns: list[Assertion] = []
        self._history = history
        self._text = text
        self._question = " ".join(question.split()[-_QUESTION_WORDS:])[-400:]
        self._split = split
        self._language = language = language_of(text, question)
        self._asked = set(stems_of(self._question, language))
        self._names = anaphora.Antecedents()
        self._heading = ""
        self._lead_ins: dict[int, str] = {}  # for the items of a list, by its depth
        self._is_first = True

    def read(self, block: Block) -> Iterator[Assertion]:
        self._lead_ins = {at: text for at, text in self._lead_ins.items() if at <= block.depth}
        whole_text = self._text[block.start : block.end]
        title = self._lead_ins.get(block.depth, "")
        lines = whole_text.splitlines()
        if all(asides.only_names_a_source(line, title, self._language) for line in lines):
            return
        sentences = self._split(whole_text)
        texts = with_overlap(sentences)
        for index, sentence in enumerate(sentences):
            span = block.start + sentence.start, block.start + sentence.end
            text, implied = self._plain(texts[index], block, span)
            if self._repeats_the_user(text):
                text = ""
            if implied and not self._repeats_the_user(implied) and block.kind != "code":
                if not any(map(str.isalnum, text)):
                    yield Assertion(*span, implied, is_label=True)
                    continue
                text = f"{text}, {implied}" if set(self._content(implied)) - self._asked else text
            is_lead_in = index == len(sentences) - 1 and text.endswith((":", "："))
            if block.kind == "code":
                yield Assertion(*span, sentence.text)
            elif block.kind == "heading" or is_lead_in or text.endswith(("?", "？")):
                yield from self._title(span, text, block, is_lead_in)
            elif any(map(str.isalnum, text)):
                yield self._claim(span, text, block if index == 0 else None)
                if block.kind == "item" and len(text.split()) <= _BARE_WORDS:
                    self._lead_ins[block.depth + 1] = text.rstrip(".")

    def _repeats_the_user(self, text: str) -> bool:
        return follow_ups.repeats_the_user(text, self._question, self._history, self._language)

    def _plain(self, markdown: str, block: Block, span: tuple[int, int]) -> tuple[str, str]:
        if block.kind == "row":
            cells = [cell.strip() for cell in re.split(r"(?<!\\)\|", markdown.strip("|"))]
            names = [*(f"{name}: " for name in block.columns), *[""] * len(cells)]
            markdown = ", ".join(name + cell for name, cell in zip(names, cells, strict=False))
        text = plain_text(asides.without_marks(markdown, self._language))
        for clause in asides.clauses_of(text, self._language)[0]:
            self.abstains = True
            self.unknowns.append(Assertion(*span, asides.unknown_in(clause, self._language)))
        return asides.asserted_part(text, self._language)

    def _claim(self, span: tuple[int, int], text: str, opened: Block | None) -> Assertion:
        language = self._language
        is_first, self._is_first = self._is_first, False
        is_an_item = opened is not None and opened.kind == "item"
        if is_first and self._question and not is_an_item and (bare := self._bare(span, text)):
            return bare
        if text[:1] in "YN":
            text = re.sub(
                f"^{whole(f'{language.yes}|{language.no}').pattern}, ", "", text, flags=re.I
            )
        text = anaphora.resolved(text, self._names, language)
        if opened and is_an_item and (context := self._context(text, opened.depth)):
            return Assertion(*span, f"{context}: {text}")
        if not anaphora.opening_pronoun(text, language):
            self._names = anaphora.antecedents(text, language)
        return Assertion(*span, text)

    def _bare(self, span: tuple[int, int], text: str) -> Assertion | None:
        """An answer such as "Yes" or "1998", with its question."""
        language = self._language
        yes_or_no = opening(f"(?P<yes>{language.yes})|{language.no}").match(text)
        rest = text[yes_or_no.end() :] if yes_or_no else text
        if yes_or_no and not stems_of(whole(language.denials).sub("", rest), language):
            statement = follow_ups.as_a_statement(self._question, self._history, language)
            self._names = anaphora.antecedents(statement, language)
            return Assertion(
                *span, statement or text, is_denied=not yes_or_no["yes"], is_unclear=not statement
            )
        if len(text.split()) > _BARE_WORDS or len(text) > 40 or self._has_a_verb(text):
            return None
        if len(self._asked & set(stems_of(text, language))) > 1:
            return None
        return Assertion(*span, f"{self._question.rstrip('?？')}? {text}")

    def _context(self, item: str, depth: int) -> str:
        """A whole sentence needs a lead-in only where that is the start of it."""
        lead_in = self._lead_ins.get(depth, "")
        is_fragment = len(item.split()) <= _FRAGMENT_WORDS and not self._has_a_verb(item)
        is_announced = bool(whole(self._language.announcements).search(lead_in))
        if is_fragment or item[:1].islower() or (lead_in and not is_announced):
            context = self._topic_of(lead_in) or (self._heading if is_fragment else "")
            return ending(context) if self._content(context) else ""
        return ""

    def _title(
        self, span: tuple[int, int], text: str, block: Block, is_lead_in: bool
    ) -> Iterator[Assertion]:
        topic = self._topic_of(text)
        if is_lead_in or block.kind == "heading":
            self._lead_ins[block.depth + 1] = text
            self._heading = topic if block.kind == "heading" else self._heading
            if self._content(topic):
                self._names = anaphora.antecedents(topic, self._language)
        stated = self._content(topic)
        is_a_statement = len(stated) > _LABEL_WORDS or self._has_a_verb(topic)
        is_open_ended = is_lead_in and not whole(self._language.announcements).search(text)
        if stated and is_a_statement and not (is_open_ended or text.endswith(("?", "？"))):
            yield Assertion(*span, topic)
        elif set(stated) - self._asked:
            yield Assertion(*span, topic, is_label=True)

    def _topic_of(self, title: str) -> str:
        language = self._language
        outline = language.outline_words
        count = rf"\d{{1,2}}|{'|'.join(language.numbers)}"
        counted = whole(rf"(?:{count}) (?=(?:\w+ )?(?:{outline}))\w+|(?:{outline}) \d{{1,2}}:?")
        title = counted.sub("", whole(language.announcements).sub("", title)).strip(" :：,")
        return " ".join(re.sub(r"^\d{1,2}[.)] ", "", title).replace("|", " ").split())

    def _content(self, text: str) -> list[str]:
        language = self._language
        return stems_of(
            whole(f"{language.sources}|{language.outline_words}").sub("", text), language
        )

    def _has_a_verb(self, text: str) -> bool:
        is_title_case = text.istitle()
        has_auxiliary = whole(self._language.auxiliaries).search(text.partition(" ")[2])
        return bool(has_auxiliary or _VERB.search(text.lower() if is_title_case else text))
