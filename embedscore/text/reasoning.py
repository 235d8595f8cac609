"""The block in which a model thinks before it answers."""

TAGS = ("<think>", "</think>")


def without_reasoning(text: str, opening: str = TAGS[0], closing: str = TAGS[1]) -> str:
    """The answer. The prompt may hold the opening tag, and a block never closed has no answer."""
    return text.rpartition(closing)[2].partition(opening)[0]
