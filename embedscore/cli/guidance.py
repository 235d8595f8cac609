"""What a command's help starts with."""

import re
from argparse import ArgumentParser
from typing import NamedTuple


class Guide(NamedTuple):
    summary: str
    examples: tuple[str, ...]  # each follows the command's name
    usual_flags: str = ""


TYPED = '--candidate-text "It rained." --reference-text "It was wet."'
_ENDPOINT = "--endpoint http://127.0.0.1:8080/v1"
GUIDES = {
    "score": Guide(
        "score candidates against references",
        (
            TYPED,
            "pairs.jsonl --metric correctness -o scores.csv",
            "-c candidates.txt -r references.txt",
        ),
        "--metric -o --dtype --keep-texts --resume",
    ),
    "compare": Guide(
        "rank systems, and test them against each other or a baseline",
        ("old.jsonl new.jsonl --html report.html", "answers.jsonl --metric semscore -o ranking.md"),
        "--metric --baseline --html --by",
    ),
    "check": Guide(
        "exit with 1 if saved scores break a rule",
        (
            "new.jsonl --min-mean 0.8 --max-under 0.5:10%",
            "new.jsonl --against old.jsonl --max-row-drop 0.3",
        ),
    ),
    "calibrate": Guide(
        "find a threshold from yes-or-no labels",
        (
            "scores.jsonl --human correct",
            "scores.jsonl --human correct --min-precision 0.98 -o cut.html",
        ),
        "--human --min-precision --min-recall --metric -o",
    ),
    "correlate": Guide(
        "measure how well metrics agree with human ratings",
        (
            "scores.jsonl --human rating",
            "rated.jsonl --human rating --metric bertscore --layer 9,17",
        ),
        "--human --metric --model --column",
    ),
    "explain": Guide(
        "show which tokens, claims or checks make up a score",
        (TYPED, "scores.jsonl -o page.html", "pairs.jsonl --metric correctness --line 3"),
        "--metric --line --worst -o",
    ),
    "select": Guide(
        "pick the candidate that agrees most with the others",
        ("samples.jsonl --format jsonl", "-c first.txt -c second.txt -c third.txt"),
        "--metric -o --dtype",
    ),
    "baseline": Guide(
        "fit a rescaling baseline on your corpus",
        ("references.txt -o baseline.json", "references.txt --idf idf.json -o baseline.json"),
        "-o --model",
    ),
    "idf": Guide(
        "fit an IDF table on your corpus",
        ("references.txt -o idf.json", "pairs.jsonl --model distilroberta-base -o idf.json"),
        "-o --model",
    ),
    "generate": Guide(
        "send prompts to an OpenAI-compatible endpoint",
        (
            f"prompts.jsonl {_ENDPOINT} --model a -o answers.jsonl",
            f"prompts.jsonl {_ENDPOINT} --model a --model b -o both.jsonl",
        ),
        "--endpoint --model -o --max-tokens",
    ),
    "serve": Guide(
        "score over HTTP",
        ("--dtype int8 --port 8000", "--metric correctness,faithfulness --host 0.0.0.0"),
        "--metric --dtype --host --port",
    ),
    "export": Guide(
        "write a model as a bundle that scores with no network",
        ("roberta-large -o bundle", "all-MiniLM-L6-v2 --metric semscore --dtype int8 -o small"),
    ),
    "info": Guide("show the devices, the processor and the cached models", ("",)),
    "bert-score": Guide(
        "take the flags of the bert-score tool, and print as it does",
        (
            "-r references.txt -c candidates.txt --lang en",
            "-r references.txt -c candidates.txt --lang en --idf -s",
        ),
    ),
}


def opening(name: str, parser: ArgumentParser) -> str:
    """Examples, the usual flags, and what each metric is for."""
    from embedscore.metrics.base.metric import all_metrics  # the list of commands needs none

    guide = GUIDES[name]
    actions = parser._option_string_actions
    sections = {"examples": [f"embedscore {name} {each}".rstrip() for each in guide.examples]}
    sections["the flags that most people need"] = [
        f"{flag:<18}{(actions[flag].help or '').replace('%%', '%')}"
        for flag in guide.usual_flags.split()
    ]
    if "--metric" in guide.usual_flags:
        offered = actions["--metric"].choices
        metrics = [each for each in all_metrics() if not offered or each.name in offered]
        sections["metrics"] = [f"{each.name:<18}{each.purpose}" for each in metrics]
    blocks = (
        f"{title}:\n" + "\n".join(f"  {line}" for line in lines)
        for title, lines in sections.items()
        if lines
    )
    return "\n\n".join([f"{guide.summary[0].upper()}{guide.summary[1:]}.", *blocks])


def usage(parser: ArgumentParser) -> str:
    """The usual one lists dozens of flags, before the examples and before any error."""
    words = ["%(prog)s"]
    for each in parser._actions:
        name = str(each.metavar or each.dest.upper())
        if not each.option_strings:
            words.append({"?": f"[{name}]", "*": f"[{name} ...]"}.get(str(each.nargs), name))
        elif each.required:
            words.append(f"{each.option_strings[0]} {name}")
    return " ".join([*words, "[flags]"])


def typed_texts_hint(message: str) -> str:
    """For a wrong guess at how to score two strings."""
    stray_words = r"unrecognized arguments: (?!-)|invalid choice: '[^']* "
    is_a_guess = re.search(f"{stray_words}|unrecognized.* --(cand|ref|pred|hyp|text)", message)
    return f"\nTo score two typed texts, run: embedscore score {TYPED}" if is_a_guess else ""
