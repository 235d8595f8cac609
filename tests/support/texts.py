"""Seeded texts of our own: news-like pairs, and strange ones that try a tokenizer."""

import random
import string

Pair = tuple[str, str | list[str]]

# Each slot of a sentence has several contents, and each content has two wordings.
_SLOTS = [
    [
        ("On Tuesday morning,", "Early on Tuesday,"),
        ("After three weeks of talks,", "Following nearly a month of negotiation,"),
        ("Despite heavy rain,", "Although it poured all day,"),
        ("For the first time since 1998,", "In a step not seen since 1998,"),
        ("According to a leaked memo,", "An internal note shows that"),
        ("Yesterday", "A day ago"),
    ],
    [
        ("the harbour authority", "the agency that runs the port"),
        ("a group of beekeepers", "several honey producers"),
        ("the regional rail operator", "the local train company"),
        ("the city's oldest hospital", "the longest-running clinic in town"),
        ("two rival football clubs", "a pair of competing teams"),
        ("the finance ministry", "the treasury"),
        ("a Norwegian shipyard", "a boat builder from Norway"),
    ],
    [
        ("agreed to pay for", "said it would fund"),
        ("postponed", "put off"),
        ("voted against", "rejected"),
        ("announced", "unveiled"),
        ("asked a court to halt", "went to law to stop"),
    ],
    [
        ("a plan to rebuild the flood barrier", "the reconstruction of the sea wall"),
        ("an inquiry into last winter's power cuts", "a review of the winter blackouts"),
        ("the sale of {n} acres of woodland", "a deal for {n} acres of forest"),
        ("a pay rise for {n} night workers", "higher wages for {n} staff on night shifts"),
        ("a new footbridge", "another bridge for pedestrians"),
        ("the purchase of {n} electric buses", "an order for {n} battery-powered buses"),
    ],
    [
        (".", "."),
        (", citing rising costs.", ", and blamed higher prices."),
        (", a decision that surprised many residents.", ", which few locals had expected."),
        (
            ", though critics warned that the figures had never been independently checked.",
            ", but opponents said that nobody outside had verified the numbers.",
        ),
        (
            ". A final report, due in {n} days, will set out who pays and when the work begins.",
            ". The costs and the start date are to follow in a report within {n} days.",
        ),
    ],
]


def own_pairs(count: int, seed: int = 0) -> list[Pair]:
    """Pairs in which no text repeats, so that deduplication gains nothing."""
    chance = random.Random(seed)
    pairs: list[Pair] = []
    seen: set[str] = set()
    while len(pairs) < count:
        contents, number = [chance.choice(slot) for slot in _SLOTS], chance.randrange(12, 900)
        texts = []
        for _ in range(2):
            *words, ending = (chance.choice(content) for content in contents)
            texts.append((" ".join(words) + ending).format(n=number))
        if len(set(texts) - seen) == 2:
            seen.update(texts)
            pairs.append((texts[0], texts[1]))
    return pairs


PIECES = [
    *("The", "quick", "déjà", "isn't", "3.50", "İstanbul", "ΟΔΟΣ", "Straße", "ǅ", "ﬁn"),
    *("今天", "한국어", "ไทย", "हिन्दी", "مرحبا", "👍🏽"),
    *("<s>", "</s>", "<pad>", "<mask>", "<unk>", "[CLS]", "[SEP]", "[MASK]", "[UNK]", "[sep]"),
    *string.punctuation,
    *"    \t\n\r\x00\x0b\x1c\x1f\x85\xa0\xad\u0301\u200b\u200d\u2028\u2581\u3000\ufeff\ufffd",
    "x" * 101,
    *[" "] * 20,
]


def strange_texts(count):
    chance = random.Random(0)

    def piece():
        if chance.random() < 0.8:
            return chance.choice(PIECES)
        return chr(chance.choice([chance.randrange(0xD800), chance.randrange(0xE000, 0x30000)]))

    return ["".join(piece() for _ in range(chance.randrange(12))).strip() for _ in range(count)]
