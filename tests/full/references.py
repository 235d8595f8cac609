"""Scores from bert-score and sentence-transformers.

`python -m tests.full.references` records those of the tiny models again, in tests/data.
"""

import json
import tempfile
from contextlib import chdir
from pathlib import Path

import bert_score
import numpy as np
from sentence_transformers import SentenceTransformer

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


def tiny_scores():
    scores = {}
    # Relative paths, since bert-score takes any path with "t5" in it for a T5 model.
    with tempfile.TemporaryDirectory() as root, chdir(root):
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
    return scores


if __name__ == "__main__":
    lines = (
        f"{json.dumps(name)}: {json.dumps(values.astype(float).round(7).tolist())}"
        for name, values in tiny_scores().items()
    )
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
