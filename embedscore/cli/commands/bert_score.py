"""`embedscore bert-score`."""

import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from embedscore.compat import bert_score
from embedscore.errors import EmbedScoreError
from embedscore.files.reading.inputs import Input
from embedscore.files.writing.output import open_output

_LIKE_A_FILE = re.compile(
    r"\S*[/\\]\S*|\S+\.[^\W\d]\w{0,7}|.*\.(txt|hyp|ref|out|csv|tsv|jsonl?|gz)"
)
_SAME_NAME = (
    *("num_layers", "verbose", "idf", "lang"),
    *("rescale_with_baseline", "baseline_path", "use_fast_tokenizer"),
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-c", "--cand", required=True, help="a file of candidates, or one text")
    add("-r", "--ref", nargs="+", required=True, help="files of references, or texts")
    add("--lang", help="a language code")
    add("-m", "--model", help="a Hub name, a checkpoint folder or a bundle")
    add("-l", "--num_layers", type=int, help="the layer to match")
    add("-b", "--batch_size", type=int, help="has no effect")
    add("--nthreads", type=int, help="has no effect")
    add("--idf", action="store_true", help="weigh tokens by IDF")
    add("--rescale_with_baseline", action="store_true", help="rescale the scores")
    add("--baseline_path", help="a baseline file")
    text = "switches the fast tokenizer OFF, as it does in the original"
    add("--use_fast_tokenizer", action="store_false", help=text)
    add("-s", "--seg_level", action="store_true", help="print each pair's scores too")
    add("-v", "--verbose", action="store_true", help="print the time taken")


def run(arguments: Namespace) -> None:
    texts, groups = _sides(arguments.cand, arguments.ref)
    settings = {name: getattr(arguments, name) for name in _SAME_NAME}
    scores, code = bert_score.score(texts, groups, arguments.model, return_hash=True, **settings)
    with open_output(None) as stream:
        means = (float(part.mean()) for part in scores)
        print("{} P: {:.6f} R: {:.6f} F1: {:.6f}".format(code, *means), file=stream)
        if arguments.seg_level:
            for row in zip(*(part.tolist() for part in scores), strict=True):
                print("{:.6f}\t{:.6f}\t{:.6f}".format(*row), file=stream)


def _sides(candidate: str, references: list[str]) -> tuple[list[str], list[Sequence[str]]]:
    """Each argument is a file, or else each is a text."""
    names = [candidate, *references]
    if any(os.path.exists(name) and not os.path.isdir(name) for name in names):  # noqa: PTH110, PTH112
        rows = [record.row for record in Input(candidate, references).records()]
        return [row.candidate for row in rows], [row.references for row in rows]
    for name in filter(_LIKE_A_FILE.fullmatch, names):
        raise EmbedScoreError(
            f"{name} looks like a file name, and there is no such file. Check the path. If it is "
            "the text to score, add a space at its end."
        )
    return [candidate], [references]
