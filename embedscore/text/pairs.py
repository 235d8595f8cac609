"""Two texts as a classifier sees them: as one input, within one window."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from embedscore.bundles.contents import PairTemplate
from embedscore.errors import EmbedScoreError
from embedscore.text.overflow import Place
from embedscore.text.packed import Ids, Packed
from embedscore.text.reader import TextReader, Tokens

_LEAST_ROOM = 8  # tokens, for both texts together


class Pair(NamedTuple):
    """Neither side has special tokens."""

    first: Ids
    second: Ids

    @property
    def size(self) -> int:
        return len(self.first) + len(self.second)


class PairReader:
    def __init__(self, texts: TextReader, template: PairTemplate) -> None:
        self.texts = texts.keeping_whole(True)
        self.template = template
        specials = len(template.before) + len(template.between) + len(template.after)
        self.room = texts.window - specials
        if self.room < _LEAST_ROOM:
            raise EmbedScoreError(
                f"A window of {texts.window} tokens cannot hold two texts. Set max_length to "
                f"{specials + _LEAST_ROOM} or more."
            )

    def ids(self, text: str) -> Ids:
        return self.bare(self.texts.read(text))

    def bare(self, tokens: Tokens) -> Ids:
        """Without the special tokens of a lone text."""
        return tokens.ids[len(self.texts.before) : len(tokens.ids) - len(self.texts.after)]

    def cut(self, first: Ids, second: Ids) -> Pair:
        """As transformers' "longest_first": the longer text is cut, and both if need be."""
        room = self.room
        if len(first) + len(second) <= room:
            return Pair(first, second)
        gets_the_odd_token = self.template.is_slow or len(first) > len(second)
        half = (room + gets_the_odd_token) // 2
        kept = min(len(first), max(half, room - len(second)))
        return Pair(self._part(first, kept), self._part(second, room - kept))

    def parts(self, first: Ids, second: Ids) -> list[Pair]:
        """Pairs that fit, and together hold all of both. A short text is whole in each."""
        if len(first) + len(second) <= self.room:
            return [Pair(first, second)]
        shorter, longer = sorted(map(len, (first, second)))
        if shorter <= self.room // 2:
            count = -(-longer // (self.room - shorter))
            sides = [
                [ids] * count if len(ids) == shorter else np.array_split(ids, count)
                for ids in (first, second)
            ]
        else:
            count = -(-(shorter + longer) // (self.room - 2))  # each side may round up
            sides = [np.array_split(ids, count) for ids in (first, second)]
        return list(map(Pair, *sides))

    def check_fits(self, pair: Pair, place: Place) -> None:
        if pair.size > self.room:
            raise place.too_long(
                f"has {pair.size} tokens together with the text that it is compared to, and the "
                f"window holds {self.room}. Shorten it, or set overflow to 'window'."
            )

    def pack(self, pairs: Sequence[Pair]) -> Packed:
        """Each pair must fit."""
        template = self.template
        before, between, after = (np.array(ids, np.int32) for ids in template[:3])
        packed = Packed.of_pairs(
            [(np.concatenate([before, a, between]), np.concatenate([b, after])) for a, b in pairs]
        )
        return packed if template.has_token_types else Packed(packed.ids, packed.offsets)

    def _part(self, ids: Ids, size: int) -> Ids:
        return ids[-size:] if self.texts.spec["keep_end"] else ids[:size]
