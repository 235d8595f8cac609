"""`embedscore bert-score`."""

import os
import re
from argparse import Namespace
from collections.abc import Sequence

from embedscore.cli.common import open_output
from embedscore.compat import bert_score
from embedscore.errors import EmbedScoreError
from embedscore.files.read import read_aligned
from embedscore.files.tables import Reading

_LIKE_A_FILE = re.compile(
    r"\S*[/\\]\S*|\S+\.[^\W\d]\w{0,7}|.*\.(txt|hyp|ref|out|csv|tsv|jsonl?|gz)"
)


def run(arguments: Namespace) -> None:
    names = [arguments.cand, *arguments.ref]
    groups: list[Sequence[str]]
    if any(os.path.exists(name) and not os.path.isdir(name) for name in names):  # noqa: PTH110, PTH112
        if not (records := list(read_aligned(arguments.cand, arguments.ref, Reading()))):
            raise EmbedScoreError(f"There are no pairs in {arguments.cand}. Give at least one.")
        texts, groups = [r.candidate for r in records], [r.references for r in records]
    elif name := next(filter(_LIKE_A_FILE.fullmatch, names), None):
        raise EmbedScoreError(
            f"{name} looks like a file name, and there is no such file. Check the path. If it is "
            "the text to score, add a space at its end."
        )
    else:
        texts, groups = [arguments.cand], [arguments.ref]
    same = "num_layers verbose idf lang rescale_with_baseline baseline_path use_fast_tokenizer"
    settings = {name: getattr(arguments, name) for name in same.split()}
    scores, code = bert_score.score(texts, groups, arguments.model, return_hash=True, **settings)
    with open_output(None) as stream:
        means = (float(part.mean()) for part in scores)
        print("{} P: {:.6f} R: {:.6f} F1: {:.6f}".format(code, *means), file=stream)
        if arguments.seg_level:
            for row in zip(*(part.tolist() for part in scores), strict=True):
                print("{:.6f}\t{:.6f}\t{:.6f}".format(*row), file=stream)
