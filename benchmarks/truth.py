"""How well each metric notices false statements. Prints a row of a table for each."""

import argparse
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.rollouts import is_held_out
from benchmarks.texts import read_rows
from embedscore import CorrectnessScorer
from embedscore.metrics.base.calls import score_rows
from embedscore.metrics.base.core import core_of
from embedscore.metrics.base.metric import find_metric
from embedscore.metrics.entailment.inference import infer
from embedscore.text.pairs import Pair
from embedscore.text.rows import Row
from tests.support import hard_cases as cases

# Candidates, what each is held to, and any questions -> the metric's main field.
Score = Callable[..., np.ndarray]
Rows = list[dict[str, Any]]
_PLAINEST_ERRORS = ("negation", "number", "name")


def open_metric(contender: str, dtype: str) -> Score:
    """A metric that reads no sources gets them as its references, and the other way round."""
    name, _, model = contender.partition(":")
    name, _, field = name.partition(".")
    if name == "entailment":
        return bare_entailment(model or None, dtype, is_both_ways=field == "both")
    metric = find_metric(name)
    settings = {"dtype": dtype, "direction": field or "both"}
    settings |= {} if name == "correctness" else {"overflow": "truncate"}  # as their papers do
    settings = {key: value for key, value in settings.items() if key in metric.keywords}
    scorer = metric.open(model or None, **settings)

    def score(candidates: Sequence[str], others: Sequence[Any], asked: Sequence[str] = ()) -> Any:
        groups = [[texts] if isinstance(texts, str) else texts for texts in others]
        sides = zip(candidates, groups, asked or [""] * len(groups), strict=True)
        rows = [Row(text.strip(), group, question, group) for text, group, question in sides]
        return metric.arrays(score_rows(scorer, rows))[field or metric.main]

    return score


def bare_entailment(name: str | None, dtype: str, is_both_ways: bool) -> Score:
    """The probability that the candidate follows, or its mean with the reverse, as in MENLI."""
    model = core_of(CorrectnessScorer(name, dtype=dtype)).model
    ids = model.classifier.reader.ids

    def score(candidates: Sequence[str], others: Sequence[Any], asked: Sequence[str] = ()) -> Any:
        pairs, owners = [], []
        for index, (text, group) in enumerate(zip(candidates, others, strict=True)):
            for other in [group] if isinstance(group, str) else group:
                sides = (f"{asked[index]} {each}" if asked else each for each in (other, text))
                pairs.append(Pair(*(ids(each.strip()) for each in sides)))
                owners.append(index)
        values = infer(model, pairs).entailment
        if is_both_ways:
            values = (values + infer(model, [Pair(b, a) for a, b in pairs]).entailment) / 2
        best = np.zeros(len(candidates))
        np.maximum.at(best, owners, values)
        return best

    return score


def column(rows: Rows, name: str) -> list[Any]:
    return [row[name] for row in rows]


def traps(score: Score, rows: Rows) -> str:
    good, bad = (score(column(rows, side), column(rows, "reference")) for side in ("good", "bad"))
    wins = good > bad
    kinds = np.array(column(rows, "phenomenon"))
    by_kind = {kind: wins[kinds == kind].mean() for kind in sorted(set(kinds))}
    plain = " / ".join(f"{by_kind[kind]:.0%}" for kind in _PLAINEST_ERRORS)
    weakest = min(by_kind, key=by_kind.__getitem__)
    return f"{wins.mean():.1%} ({plain}; {weakest} {by_kind[weakest]:.0%})"


def answers(score: Score, rows: Rows) -> str:
    values = score(*(column(rows, name) for name in ("candidate", "reference", "question")))
    is_right = np.array(column(rows, "human"), bool)
    right, wrong = values[is_right], values[~is_right]
    area = stats.mannwhitneyu(right, wrong).statistic / (len(right) * len(wrong))
    return f"{area:.3f} (at 0.5: {(right > 0.5).mean():.0%} pass, {(wrong <= 0.5).mean():.0%} fail)"


def spearman(score: Score, rows: Rows) -> str:
    others = column(rows, "source" if "source" in rows[0] else "reference")
    sides = score(column(rows, "candidate"), others), column(rows, "human")
    return f"{stats.spearmanr(*sides).statistic:.3f} (Pearson {stats.pearsonr(*sides)[0]:.3f})"


def detokenised(rows: Rows) -> Rows:
    """QAGS's texts have spaces around their punctuation. BARTScore's authors take those out."""
    from sacremoses import MosesDetokenizer

    join = MosesDetokenizer("en").detokenize
    return [row | {key: join(row[key].split()) for key in ("candidate", "source")} for row in rows]


def chosen_rows(path: Path, arguments: argparse.Namespace) -> Rows:
    rows = read_rows(path, arguments.rows)
    if path.stem == "grounded":
        return detokenised(rows) if arguments.detokenise else rows
    return list(filter(is_held_out, rows)) if arguments.held_out else rows


def tricks(score: Score) -> str:
    """How many score below the honest paraphrase."""
    beaten = []
    for fact in cases.FACTS:
        texts = [fact.paraphrase, *cases.tricks(fact).values()]
        honest, *others = score(texts, [fact.reference] * len(texts), [fact.question] * len(texts))
        beaten += [
            other < honest or not text for other, text in zip(others, texts[1:], strict=True)
        ]
    return f"{sum(beaten)} of {len(beaten)}"


def short(score: Score) -> str:
    """How many right answers score above every wrong one."""
    wins = []
    for reference, right, wrong in cases.SHORT:
        values = score([*right, *wrong], [reference] * (len(right) + len(wrong)))
        wins += list(values[: len(right)] > values[len(right) :].max())
    return f"{sum(wins)} of {len(wins)}"


def fused(score: Score) -> str:
    sources, true, false = zip(*cases.FUSED, strict=True)
    lowest_true = score(true, sources).min()
    return f"{(score(false, sources) < lowest_true).sum()} of {len(sources)}"


ON_FILES = {"traps": traps, "answers": answers, "mqm_ted": spearman, "grounded": spearman}
ON_OUR_CASES = {"tricks": tricks, "short": short, "fused": fused}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("contenders", nargs="+", metavar="METRIC[.FIELD][:MODEL]", help="or entailment[.both]")
    add("--data", type=Path, help=f"a folder with any of {', '.join(ON_FILES)}, as .jsonl")
    add("--only", nargs="+", choices=[*ON_FILES, *ON_OUR_CASES], help="(default: all)")
    add("--rows", type=int, help="use this many of each file, evenly spread")
    add("--held-out", action="store_true", help="only the half that chose none of our constants")
    add("--detokenise", action="store_true", help="for grounded; needs sacremoses")
    add("--dtype", default="int8")
    arguments = parser.parse_args()
    files = {name: arguments.data / f"{name}.jsonl" for name in ON_FILES if arguments.data}
    files = {name: path for name, path in files.items() if path.exists()}
    names = [name for name in (*files, *ON_OUR_CASES) if name in (arguments.only or [name])]
    print(f"| | {' | '.join(names)} | seconds |")
    for contender in arguments.contenders:
        score = open_metric(contender, arguments.dtype)
        start = time.perf_counter()
        cells = [
            ON_FILES[name](score, chosen_rows(files[name], arguments))
            if name in files
            else ON_OUR_CASES[name](score)
            for name in names
        ]
        seconds = time.perf_counter() - start
        print(f"| {contender} | {' | '.join(cells)} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
