"""Writes the speed workload: WMT17 news translations, from the examples of bert-score."""

import argparse
import json
import random
from pathlib import Path

import httpx2

EXAMPLES = (
    "https://raw.githubusercontent.com/Tiiiger/bert_score/"
    "19e7f551fe4fa43fdd07b8129ae947015b902b2d/example"
)


def lines_at(url: str) -> list[str]:
    text = httpx2.get(url, timeout=60).raise_for_status().content.decode()
    return [line.strip() for line in text.removesuffix("\n").split("\n")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="a .jsonl file to write")
    parser.add_argument("--pairs", type=int, default=200)
    parser.add_argument("--url", default=EXAMPLES, help="a mirror of that folder")
    arguments = parser.parse_args()
    sides = (lines_at(f"{arguments.url}/{name}_long.txt") for name in ("hyps", "refs"))
    pairs = random.Random(0).sample(list(zip(*sides, strict=True)), arguments.pairs)
    rows = (json.dumps({"candidate": text, "reference": other}) + "\n" for text, other in pairs)
    arguments.output.write_text("".join(rows), encoding="utf-8")


if __name__ == "__main__":
    main()
