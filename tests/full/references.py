"""Scores from bert-score and sentence-transformers.

`python -m tests.full.references` records those of the tiny models again, in tests/data.
"""

import json
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import bert_score
import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from tests.support import cases

RECORDED = Path(__file__).parents[1] / "data" / "reference_scores.json"


def _as_lists(references):
    return [[group] if isinstance(group, str) else group for group in references]


def bertscore(model, candidates, references, layer=None, idf=False, rescale=False, lang="en"):
    """One pair a batch, since its padding can win a match that every real token loses."""
    references = _as_lists(references)
    scorer = bert_score.BERTScorer(
        str(model), num_layers=layer, lang=lang, rescale_with_baseline=rescale, idf=idf, nthreads=0
    )
    if idf:
        scorer.compute_idf([text for group in references for text in group])
    return np.array([part.numpy() for part in scorer.score(candidates, references, batch_size=1)])


def semscore(model, candidates, references):
    encoder = SentenceTransformer(str(model), device="cpu")

    def cosine(*texts):
        texts = [text.strip() for text in texts]
        if not all(texts):
            return 0.0
        left, right = encoder.encode(texts, normalize_embeddings=True, batch_size=1)
        return float(left @ right)

    pairs = zip(candidates, _as_lists(references), strict=True)
    return np.array([max(cosine(text, other) for other in group) for text, group in pairs])


def probabilities(model, pairs):
    """transformers' for each pair, read alone."""
    tokenizer = AutoTokenizer.from_pretrained(model)
    classifier = AutoModelForSequenceClassification.from_pretrained(model, dtype=torch.float32)
    window = min(tokenizer.model_max_length, 512)
    inputs = (tokenizer(*p, truncation=True, max_length=window, return_tensors="pt") for p in pairs)
    with torch.no_grad():
        return np.vstack([classifier(**each).logits.softmax(dim=1).numpy() for each in inputs])


def tiny_scores():
    scores = {}
    # Relative paths, since bert-score takes any path with "t5" in it for a T5 model.
    encode = bert_score.utils.sent_encode

    def even_a_blank(tokenizer, text):
        """With only a fast tokenizer, bert-score fails on one."""
        return encode(tokenizer, text) or tokenizer.encode("")

    with (
        tempfile.TemporaryDirectory() as root,
        chdir(root),
        patch.object(bert_score.utils, "sent_encode", even_a_blank),
    ):
        for name in cases.BERTSCORE_CASES:
            folder = Path("bertscore", name)
            settings = cases.bertscore_case(name, folder)
            scores[f"bertscore/{name}"] = bertscore(
                folder, cases.CANDIDATES, cases.REFERENCES, **settings
            )
        for name in cases.SEMSCORE_CASES:
            folder = Path("semscore", name)
            cases.semscore_case(name, folder)
            scores[f"semscore/{name}"] = semscore(folder, cases.CANDIDATES, cases.REFERENCES)
        for name in cases.CLASSIFIER_CASES:
            folder = cases.classifier_case(name, Path("classifier", name))
            scores[f"classifier/{name}"] = probabilities(folder, cases.TEXT_PAIRS)
    return scores


if __name__ == "__main__":
    lines = (
        f"{json.dumps(name)}: {json.dumps(values.astype(float).round(7).tolist())}"
        for name, values in tiny_scores().items()
    )
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
