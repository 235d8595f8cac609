"""Scores the pairs beside this file, and checks a summary."""

import json
from pathlib import Path

from embedscore import BERTScorer, CorrectnessScorer, FaithfulnessScorer, SemScorer

SOURCE = "The council met on Monday. It approved 4 million euros for a bridge. Work starts in May."
SUMMARY = "Work on the bridge starts in May. The council approved 40 million euros for it."

lines = Path(__file__).with_name("pairs.jsonl").read_text(encoding="utf-8").splitlines()
rows = [json.loads(line) for line in lines]
candidates = [row["candidate"] for row in rows]
references = [row["reference"] for row in rows]

sentences = SemScorer("all-MiniLM-L6-v2").score(candidates, references)  # 90 MB
print(f"SemScore {sentences.similarity[0]:.3f}  {candidates[0]}\n{'against':>14}  {references[0]}")
print("\nNext are BERTScore and correctness. Their first use downloads 0.7 GB.", flush=True)

tokens = BERTScorer("distilroberta-base").score(candidates, references)
truth = CorrectnessScorer().score(candidates, references)

print("\nBERTScore  SemScore  Correctness")
for index, row in enumerate(rows):
    text = "(blank)" if tokens.empty[index] else row["candidate"]
    is_caught = truth.contradiction[index] > 0.5 and sentences.similarity[index] > 0.5
    note = "  <- alike, but false" if is_caught else ""
    likeness = f"{tokens.f1[index]:9.3f}  {sentences.similarity[index]:8.3f}"
    print(f"{likeness}  {truth.correctness[index]:11.3f}  {text}{note}")
    for reference in [row["reference"]] if isinstance(row["reference"], str) else row["reference"]:
        print(f"{'against':>32}  {reference}")

print(f"\nThe support for each claim of a summary of: {SOURCE}")
for claim in FaithfulnessScorer().score([SUMMARY], [SOURCE]).claims[0]:
    print(f"{claim.support:9.3f}  {claim.text}")
