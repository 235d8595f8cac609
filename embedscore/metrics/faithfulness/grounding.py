"""From a row to what a detector is asked, and from its findings to claims."""

from collections.abc import Iterator, Sequence

from embedscore.metrics.base.model import Model
from embedscore.metrics.entailment.evidence import ClaimChecker, check_characters
from embedscore.metrics.entailment.inference import finds_contradictions
from embedscore.metrics.faithfulness.abstentions import said_after_all
from embedscore.metrics.faithfulness.answers import Assertion, read_answer
from embedscore.metrics.faithfulness.claims import THRESHOLD, Claim, verdict_for
from embedscore.metrics.faithfulness.detectors.base import Grounding, Support
from embedscore.metrics.faithfulness.identifiers import invented
from embedscore.metrics.faithfulness.novelty import Vocabulary
from embedscore.metrics.faithfulness.spellings import Spellings
from embedscore.text.languages.detection import language_of
from embedscore.text.languages.language import whole
from embedscore.text.normal_form import places_in
from embedscore.text.overflow import Place
from embedscore.text.rows import SOURCE, Row

_REFUTED = 0.8  # the contradiction at which a heading that is no sentence becomes a claim
_MOST_ABSTENTIONS = 20  # that are searched for in the sources
Spans = dict[tuple[int, int], Support]


def grounding_of(model: Model, checker: ClaimChecker, index: int, row: Row) -> Grounding:
    """Refuses a row that is too large."""
    place = Place(index, None)
    check_characters([row.candidate], place)
    source = checker.read_source(row.sources, Place(index, 0, SOURCE.name))
    answer = read_answer(row.candidate, row.question, checker.splitter(), row.history)
    spellings = Spellings(row.sources)
    assertions = [e._replace(hypothesis=spellings.respelt(e.hypothesis)) for e in answer.assertions]
    if not finds_contradictions(model.info):
        assertions = list(map(Assertion.spelt_out, assertions))
    case = checker.case([each.hypothesis for each in assertions], place, source)
    answer = answer._replace(assertions=assertions)
    return Grounding(row, answer, case, Vocabulary(source, row.question))


def claims_of(given: Row, grounding: Grounding, supports: Sequence[Support]) -> list[Claim]:
    """Their places are in the row as it was given, before it was normalised."""
    spans: Spans = {}
    for assertion, found in zip(grounding.answer.assertions, supports, strict=True):
        if assertion.is_unclear:
            spans[assertion.start, assertion.end] = found._replace(support=0, contradiction=0)
        elif not assertion.is_label or _seems_false(grounding, assertion.hypothesis, found):
            spans[assertion.start, assertion.end] = found
    spans |= dict(_false_abstentions(grounding))
    spans |= dict(_with_invented_identifiers(grounding.row, spans))
    places = places_in(given.candidate)
    return [
        Claim(
            text=given.candidate[places[start] : places[end]],
            start=given.indent + places[start],
            end=given.indent + places[end],
            support=float(found.support),
            evidence=found.evidence,
            verdict=verdict_for(found.support, found.support <= THRESHOLD < found.contradiction),
            passage=found.passage,
        )
        for (start, end), found in sorted(spans.items())
    ]


def _seems_false(grounding: Grounding, label: str, found: Support) -> bool:
    """A heading or a courtesy asserts nothing only if it names what the sources speak of."""
    if found.support > THRESHOLD or grounding.vocabulary.has_name(label):
        return False
    language = language_of(label)
    own = whole(f"{language.outline_words}|{language.sources}").sub(" ", label)
    novelty = grounding.vocabulary.novelty(own)
    is_news = novelty.has_a_new_number or novelty.new_words > 0
    return is_news or found.is_about_its_words or found.contradiction > _REFUTED


def _false_abstentions(grounding: Grounding) -> Iterator[tuple[tuple[int, int], Support]]:
    for each in grounding.answer.unknowns[:_MOST_ABSTENTIONS]:
        language = language_of(each.hypothesis)
        if said := said_after_all(each.hypothesis, grounding.case.source, language):
            yield (each.start, each.end), Support(0, 1, *said)


def _with_invented_identifiers(row: Row, spans: Spans) -> Iterator[tuple[tuple[int, int], Support]]:
    """One that lies in no claim is a claim by itself."""
    ordered = iter(sorted(spans))
    span = next(ordered, None)
    for start, end in invented(row.candidate, [*row.sources, row.question]):
        while span and span[1] <= start:
            span = next(ordered, None)
        if span and span[0] <= start:
            yield span, spans[span]._replace(support=0)
        else:
            yield (start, end), Support()
