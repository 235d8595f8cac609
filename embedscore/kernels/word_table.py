"""A hash table of words, in UTF-8. Entry `i` is `spellings[ends[i] : ends[i + 1]]`."""

import numpy as np
from numpy.typing import NDArray

from embedscore.kernels.codegen.jit import kernel

Bytes = NDArray[np.uint8]
Indices = NDArray[np.int64]
Ids = NDArray[np.int32]

_SPACE = 0x20
# The last bytes of each character past ASCII that a tokenizer may take for white space.
_TWO_BYTE_SPACES = (0xC285, 0xC2A0)
_THREE_BYTE_SPACES = (0xE19A80, 0xE1A08E, 0xE280A8, 0xE280A9, 0xE280AF, 0xE2819F, 0xE38080)
_FIRST_QUAD, _LAST_QUAD = 0xE28080, 0xE2808A
_PRIME = np.uint64(0x9E3779B97F4A7C15)


@kernel
def find_words(
    data: Bytes,
    offsets: Indices,
    slots: Ids,
    spellings: Bytes,
    ends: Indices,
    count: int,
    seed: int,
    found: Ids,
    found_offsets: Indices,
) -> int:
    """Cut each text before each space that follows a word, and find each piece's entry.

    A new piece is added, for which there must be room. Gives the new `count` of entries.
    `slots` has a power of 2 of places, each 0 or an entry's index plus 1.
    """
    total = 0
    found_offsets[0] = 0
    for text in range(len(offsets) - 1):
        start = offsets[text]
        while start < offsets[text + 1]:
            stop = start
            code = np.uint64(seed)
            tail = 0  # the last three bytes
            while stop < offsets[text + 1]:
                if data[stop] == _SPACE and tail & 0xFF > _SPACE:
                    is_space = tail & 0xFFFF in _TWO_BYTE_SPACES or tail in _THREE_BYTE_SPACES
                    if not (is_space or _FIRST_QUAD <= tail <= _LAST_QUAD):
                        break
                tail = (tail << 8 | int(data[stop])) & 0xFFFFFF
                code = (code ^ np.uint64(data[stop])) * _PRIME
                stop += 1
            slot = np.int64(code >> np.uint64(32)) & (len(slots) - 1)
            while slots[slot]:
                first = ends[slots[slot] - 1]
                if ends[slots[slot]] - first == stop - start:
                    same = 0
                    while same < stop - start and spellings[first + same] == data[start + same]:
                        same += 1
                    if same == stop - start:
                        break
                slot = (slot + 1) & (len(slots) - 1)
            if not slots[slot]:
                for step in range(stop - start):
                    spellings[ends[count] + step] = data[start + step]
                ends[count + 1] = ends[count] + stop - start
                count += 1
                slots[slot] = count
            found[total] = slots[slot] - 1
            total += 1
            start = stop
        found_offsets[text + 1] = total
    return count


@kernel
def join_words(
    found: Ids,
    found_offsets: Indices,
    ids: Ids,
    id_ends: Indices,
    before: Ids,
    after: Ids,
    room: int,
    out: Ids,
    offsets: Indices,
) -> None:
    """Each text's ids, from its words', between `before` and `after`.

    A text is left empty if it has no id, more than `room`, or a negative one.
    """
    offsets[0] = 0
    for text in range(len(offsets) - 1):
        start = offsets[text] + len(before)
        end = start
        lowest = 0
        for word in found[found_offsets[text] : found_offsets[text + 1]]:
            for token in ids[id_ends[word] : id_ends[word + 1]]:
                lowest = min(lowest, token)
                out[end] = token
                end += 1
        offsets[text + 1] = offsets[text]
        if 0 < end - start <= room and lowest == 0:
            for step in range(len(before)):
                out[offsets[text] + step] = before[step]
            for step in range(len(after)):
                out[end + step] = after[step]
            offsets[text + 1] = end + len(after)
