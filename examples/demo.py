"""Scores the pairs beside this file with both metrics, on small models (0.4 GB to download)."""

import json
from pathlib import Path

from embedscore import BERTScorer, SemScorer

lines = Path(__file__).with_name("pairs.jsonl").read_text(encoding="utf-8").splitlines()
rows = [json.loads(line) for line in lines]
candidates = [row["candidate"] for row in rows]
references = [row["reference"] for row in rows]

tokens = BERTScorer("distilroberta-base").score(candidates, references)
sentences = SemScorer("all-MiniLM-L6-v2").score(candidates, references)

print("\nBERTScore F1  SemScore")
for index, row in enumerate(rows):
    text = "(blank)" if tokens.empty[index] else row["candidate"]
    print(f"{tokens.f1[index]:12.3f}  {sentences.similarity[index]:8.3f}  {text}")
    for reference in [row["reference"]] if isinstance(row["reference"], str) else row["reference"]:
        print(f"{'against':>22}  {reference}")
print(f"\n{tokens.signature}\n{sentences.signature}")
