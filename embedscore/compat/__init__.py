"""Drop-ins for other packages. See docs/migration.md.

In your own code: `from embedscore.compat import bert_score`. For other people's, call
`replace_bert_score()` before importing it.
"""

from typing import Any

__all__ = ["replace_bert_score"]


def replace_bert_score(**settings: Any) -> None:
    """Make `import bert_score` give embedscore's, in this process.

    Its results are real tensors where PyTorch is installed.

    Args:
        settings: Keywords of `embedscore.BERTScorer` for every scorer, such as `dtype="int8"`.
    """
    from embedscore.compat.replacement import install

    install(settings)
