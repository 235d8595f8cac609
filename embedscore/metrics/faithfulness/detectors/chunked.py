"""MiniCheck (Tang et al., 2024) and FactCG (Lei et al., 2025).

Each reads one string, made of a chunk of the source and the claim. The best chunk counts.
"""

import re
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import accumulate
from typing import NamedTuple

from embedscore.engine.classifier import probabilities
from embedscore.metrics.base.model import Model
from embedscore.metrics.entailment.evidence import ClaimChecker
from embedscore.metrics.entailment.sentences import Sentence
from embedscore.metrics.faithfulness.detectors.base import Detector, Grounding, Support, runs_within
from embedscore.text.packed import Packed

_SUPPORTED = 1  # the label
_WORD = re.compile(r"\w+|[^\w\s]")


class _Reading(NamedTuple):
    template: str  # as the model was trained
    size: Callable[[Sentence], int]
    most: int  # of that size, in a chunk
    join: Callable[[str, Sequence[Sentence]], str]


def _as_written(text: str, sentences: Sequence[Sentence]) -> str:
    return text[sentences[0].start : sentences[-1].end]


_MINICHECK = _Reading(
    "{chunk}{end}{claim}", lambda each: len(each.tokens.ids) - 2, 400, _as_written
)
_FACTCG = _Reading(
    '{chunk}\n\nChoose your answer: based on the paragraph above can we conclude that "{claim}"?'
    "\n\nOPTIONS:\n- Yes\n- No\nI think the answer is ",
    lambda each: len(_WORD.findall(each.text)),
    550,
    lambda _, sentences: "\n".join(each.text for each in sentences),
)


def _judge(
    reading: _Reading, model: Model, checker: ClaimChecker, groundings: Sequence[Grounding]
) -> list[list[Support]]:
    reader = model.classifier.reader.texts
    fill = partial(
        reading.template.format, end="</s>" if "roberta" in model.info.family else "[SEP]"
    )
    split = cache(checker.splitter())

    def chunks(sources: Sequence[str], claim: str) -> Iterator[tuple[int, str]]:
        """A long claim leaves less room, where the authors' code would cut the claim."""
        room = reader.window - len(reader.read(fill(chunk="", claim=claim)).ids)
        text = "\n".join(sources)  # as the authors' code does, so a chunk may span passages
        starts = list(accumulate((len(each) + 1 for each in sources), initial=0))
        sentences = [
            each._replace(start=each.start + start, end=each.end + start)
            for start, passage in zip(starts, sources, strict=False)
            for each in split(passage)
        ]
        sizes = [(reading.size(each), len(each.tokens.ids) - 1) for each in sentences]
        for run in runs_within(sizes, (reading.most, room)):
            first = bisect(starts, sentences[run][0].start) - 1
            yield first, reading.join(text, sentences[run])

    def of_grounding(grounding: Grounding) -> list[Support]:
        asked = [
            (claim, *each)
            for claim in grounding.case.claims
            for each in chunks(grounding.row.sources, claim)
        ]
        texts = (fill(chunk=chunk, claim=claim) for claim, _, chunk in asked)
        packed = Packed.of([model.reader.keeping_whole(False).read(text).ids for text in texts])
        supports = probabilities(model.classifier.logits_of(packed, share=1))[:, _SUPPORTED]
        best: dict[str, Support] = {}
        for (claim, passage, chunk), support in zip(asked, supports.tolist(), strict=True):
            if claim not in best or support > best[claim].support:
                best[claim] = Support(support, 0.0, chunk, passage)
        return [best.get(claim, Support()) for claim in grounding.case.claims]

    return list(map(of_grounding, groundings))


MINICHECK = Detector("minicheck", partial(_judge, _MINICHECK), window=2048)
FACTCG = Detector("factcg", partial(_judge, _FACTCG), window=2048)
