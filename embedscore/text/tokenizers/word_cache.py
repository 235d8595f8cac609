"""Tokenises texts word by word, and each word only the first time that it is met.

That is several times as fast as a tokenizer's own batches, whose threads do not survive a fork.
"""

import secrets
import threading
from collections.abc import Callable, Collection, Sequence
from itertools import compress, pairwise

import numpy as np

from embedscore.kernels.word_table import find_words, join_words
from embedscore.support.forks import PerProcess
from embedscore.support.threads import run_all
from embedscore.text.packed import Ids, Indices, Packed, offsets_of

Tokenize = Callable[[str], list[int]]

MOST_WORDS = 1 << 17  # after so many, all are forgotten
_BYTES_A_WORD = 16
_DIVIDER = " ~"  # between new words, which are tokenised together
_CHARACTERS_A_CALL = 1500  # of new words
_SPECIAL = [-1]  # stands for the ids of a word


class _Table:
    """Words and their ids."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.clear(0, 0)

    def clear(self, words: int, size: int) -> None:
        """With room for at least so many words and bytes."""
        words = 1 << (max(words, MOST_WORDS) - 1).bit_length()
        self.count = 0
        self._seed = secrets.randbits(62)  # so that no text can be made to collide
        self._slots = np.zeros(2 * words, np.int32)
        self._spellings = np.empty(max(size, _BYTES_A_WORD * words), np.uint8)
        self._ends = np.zeros(words + 1, np.int64)
        self._ids = np.empty(0, np.int32)
        self._id_ends = np.zeros(words + 1, np.int64)

    def find(self, texts: Sequence[bytes]) -> tuple[Packed, list[str]]:
        """Each text's entries; and the words among them that are new, which must be `add`ed."""
        data = b"".join(texts)
        most = data.count(b" ") + len(texts)
        room = len(self._spellings) - self._ends[self.count]
        if self.count + most >= len(self._ends) or len(data) > room:
            self.clear(most, len(data))
        found = Packed(np.empty(most, np.int32), np.empty(len(texts) + 1, np.int64))
        count = find_words(
            np.frombuffer(data, np.uint8),
            offsets_of(list(map(len, texts))),
            self._slots,
            self._spellings,
            self._ends,
            self.count,
            self._seed,
            found.ids,
            found.offsets,
        )
        ends = self._ends[self.count : count + 1]
        new = self._spellings[ends[0] : ends[-1]].tobytes()
        return found, [new[a:b].decode() for a, b in pairwise((ends - ends[0]).tolist())]

    def add(self, words: Packed) -> None:
        offsets = self._id_ends[self.count] + words.offsets
        if offsets[-1] > len(self._ids):
            self._ids = np.resize(self._ids, 2 * offsets[-1])
        self._ids[offsets[0] : offsets[-1]] = words.ids
        self._id_ends[self.count : self.count + len(offsets)] = offsets
        self.count += len(words)

    def join(self, found: Packed, before: Ids, after: Ids, room: int) -> Packed:
        entries = found.ids[: found.offsets[-1]]
        size = (self._id_ends[entries + 1] - self._id_ends[entries]).sum()
        ids = np.empty(size + len(found) * (len(before) + len(after)), np.int32)
        offsets: Indices = np.empty(len(found) + 1, np.int64)
        table = self._ids, self._id_ends
        join_words(entries, found.offsets, *table, before, after, room, ids, offsets)
        return Packed(ids[: offsets[-1]], offsets)


class WordCache:
    """For a tokenizer that never joins a word to the space after it. Threads may share it.

    `prefix` goes before each text. A `special` token may change its neighbours.
    """

    def __init__(self, tokenize: Tokenize, prefix: str, special: Collection[int | None]) -> None:
        self._tokenize = tokenize
        self._prefix = prefix
        self._special = frozenset(special)
        self._divider = tokenize(_DIVIDER)
        self._table = PerProcess(_Table)

    def read(
        self, texts: Sequence[str], before: Ids, after: Ids, room: int, threads: int
    ) -> Packed:
        """A text is left empty if it has no token, more than `room`, or a special one."""
        encoded = [(self._prefix + text).encode() for text in texts]
        table = self._table.get()
        with table.lock:
            try:
                found, new = table.find(encoded)
                for words in self._learn(new, threads):
                    table.add(words)
            except BaseException:  # such as Ctrl-C, which leaves words without their ids
                table.clear(0, 0)
                raise
            return table.join(found, before, after, room)

    def _learn(self, words: list[str], threads: int) -> list[Packed]:
        if not words:
            return []
        count = min(len(words), 1 + sum(map(len, words)) // _CHARACTERS_A_CALL)
        ends = [len(words) * index // count for index in range(count + 1)]
        found: dict[int, Packed] = {}

        def work(index: int) -> None:
            found[index] = self._ids_of(words[ends[index] : ends[index + 1]])

        run_all(work, range(count), threads)
        return [found[index] for index in range(count)]

    def _ids_of(self, words: list[str]) -> Packed:
        is_plain = [word[0] == " " and _DIVIDER[-1] not in word for word in words]
        together = self._together(list(compress(words, is_plain)))
        if together and all(is_plain):
            return together
        known = iter(together or ())
        return Packed.of(
            [
                next(known) if together and plain else self._alone(word)
                for word, plain in zip(words, is_plain, strict=True)
            ]
        )

    def _alone(self, word: str) -> Ids:
        ids = self._tokenize(word)
        return np.array(ids if self._special.isdisjoint(ids) else _SPECIAL, np.int32)

    def _together(self, words: list[str]) -> Packed | None:
        """In one call, which is much quicker. None if their ids cannot be told apart."""
        if len(self._divider) != 1 or not self._special.isdisjoint(self._divider):
            return None
        found = self._tokenize(_DIVIDER.join(words))
        ids = np.array(found, np.int32)
        is_divider = ids == self._divider[0]
        dividers = np.flatnonzero(is_divider)
        if len(dividers) != len(words) - 1 or not self._special.isdisjoint(found):
            return None
        ids = ids[~is_divider]
        return Packed(ids, np.r_[0, dividers - np.arange(len(dividers)), len(ids)])
