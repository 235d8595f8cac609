"""Support from a model for natural-language inference. docs/faithfulness.md has the formula."""

import math
from collections.abc import Sequence

from embedscore.metrics.base.model import Model
from embedscore.metrics.entailment.evidence import ClaimChecker, Finding
from embedscore.metrics.faithfulness.answers import Assertion
from embedscore.metrics.faithfulness.detectors.base import Detector, Grounding, Support
from embedscore.metrics.faithfulness.flags import Conflict, Flags, conflicts
from embedscore.metrics.faithfulness.novelty import Novelty

# Rounded from a logistic regression on half of the answers in `benchmarks.rag`.
_ENTAILMENT, _CONTRADICTION = 0.52, -0.28  # of their log-odds
_COPIED, _NEW_WORDS, _NEW_NUMBER = 5.0, -0.8, -4.0
_BIAS = -0.5  # at which 15% of the sound claims there are flagged
_SUREST = 0.998  # a model's probabilities say nothing more past this
_LEAST_ENTAILMENT = 0.1  # below it, no likeness of words makes a claim pass
_JUST_UNSUPPORTED = -0.5
_SPREAD = 0.6  # keeps supported claims apart, so that their mean ranks texts


def _judge(
    model: Model, checker: ClaimChecker, groundings: Sequence[Grounding]
) -> list[list[Support]]:
    checked = checker.check([grounding.case for grounding in groundings], share=len(groundings))
    mentions = []
    for grounding, findings in zip(groundings, checked, strict=True):
        flags = Flags(grounding.case.source)
        for each, finding in zip(grounding.answer.assertions, findings, strict=True):
            is_open = not (each.is_denied or each.is_label or finding.is_a_copy)
            mentions.append(flags.mentioned_in(each.hypothesis) if is_open else [])
    found = iter(conflicts(model, mentions))
    return [
        [
            _held_to(next(found), _judgement(grounding, each, finding))
            for each, finding in zip(grounding.answer.assertions, findings, strict=True)
        ]
        for grounding, findings in zip(groundings, checked, strict=True)
    ]


def _held_to(conflict: Conflict | None, found: Support) -> Support:
    if conflict is None:
        return found
    certainty, mention = conflict
    contradiction = found.contradiction if mention.value is None else certainty
    support = min(found.support, 1 - certainty)
    return Support(support, contradiction, mention.evidence, mention.passage)


def _judgement(grounding: Grounding, claim: Assertion, finding: Finding) -> Support:
    entailment, contradiction = finding.entailment, finding.contradiction
    if not finding.evidence:
        return Support()
    novelty = grounding.vocabulary.novelty(claim.hypothesis)
    if grounding.case.source[finding.passage][0].is_of_data:  # any description brings its own words
        novelty = novelty._replace(new_words=0)
    if claim.is_denied:  # then the hypothesis may well have words and numbers that the sources lack
        entailment, contradiction = contradiction, entailment
        novelty = novelty._replace(has_a_new_number=False)
    support = entailment if finding.is_a_copy else support_for(entailment, contradiction, novelty)
    return Support(support, contradiction, finding.evidence, finding.passage)


def support_for(entailment: float, contradiction: float, novelty: Novelty) -> float:
    log_odds = (
        _BIAS
        + _ENTAILMENT * _log_odds(entailment)
        + _CONTRADICTION * _log_odds(contradiction)
        + _COPIED * novelty.copied
        + _NEW_WORDS * math.sqrt(novelty.new_words)
        + _NEW_NUMBER * novelty.has_a_new_number
    )
    if entailment < _LEAST_ENTAILMENT or contradiction > 0.5:
        log_odds = min(log_odds, _JUST_UNSUPPORTED)
    return 1 / (1 + math.exp(-log_odds * (_SPREAD if log_odds > 0 else 1)))


def _log_odds(probability: float) -> float:
    held = min(max(probability, 1 - _SUREST), _SUREST)
    return math.log(held / (1 - held))


INFERENCE = Detector("inference", _judge)
