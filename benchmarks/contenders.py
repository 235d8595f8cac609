"""How each contender loads and scores. Imports are local, as most live in another environment."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

# Candidates and references -> F1 or similarity for each pair.
Score = Callable[[Sequence[str], Sequence[Any]], Sequence[float]]


def embedscore(job: dict[str, Any]) -> Score:
    from embedscore import BERTScorer, SemScorer

    _, dtype, device, *_ = *job["contender"].split(), "cpu"
    settings = {"threads": job["threads"], "dtype": dtype, "device": device, "cache_mb": 0}
    if job["metric"] == "semscore":
        sentences = SemScorer(job["model"], **settings)
        return lambda *sides: sentences.score(*sides).similarity
    tokens = BERTScorer(job["model"], layer=job["layer"], **settings)
    return lambda *sides: tokens.score(*sides).f1


def release(job: dict[str, Any]) -> Score:
    sys.path.insert(0, job["release"])
    score = embedscore(job)
    assert sys.modules["embedscore"].__file__.startswith(job["release"])
    return score


def bert_score(job: dict[str, Any]) -> Score:
    import torch
    from bert_score import BERTScorer

    torch.set_num_threads(job["threads"])
    scorer = BERTScorer(job["model"], num_layers=job["layer"], device=_device(job))
    if "fp16" in job["contender"]:
        scorer._model.half()
    return lambda texts, groups: scorer.score(list(texts), as_lists(groups))[2].numpy()


def sentence_transformers(job: dict[str, Any]) -> Score:
    import torch
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(job["threads"])
    model = SentenceTransformer(job["model"], device=_device(job))
    if "fp16" in job["contender"]:
        model.half()

    def score(candidates: Sequence[str], references: Sequence[Any]) -> list[float]:
        rows = [
            [t.strip() for t in (c, *g)]
            for c, g in zip(candidates, as_lists(references), strict=True)
        ]
        distinct = list({text: None for row in rows for text in row})
        vectors = dict(
            zip(distinct, model.encode(distinct, normalize_embeddings=True), strict=True)
        )
        vectors[""] = np.zeros_like(vectors[distinct[0]])
        return [max(vectors[text] @ vectors[other] for other in group) for text, *group in rows]

    return score


def _device(job: dict[str, Any]) -> str:
    return "cuda" if "cuda" in job["contender"] else "cpu"


def as_lists(references: Sequence[Any]) -> list[list[str]]:
    return [[group] if isinstance(group, str) else list(group) for group in references]


LOADERS = {
    "bert-score": bert_score,
    "sentence-transformers": sentence_transformers,
    "embedscore fp32": embedscore,
    "embedscore int8": embedscore,
    "release fp32": release,
    "release int8": release,
    "bert-score fp16 cuda": bert_score,
    "sentence-transformers fp16 cuda": sentence_transformers,
    "embedscore fp16 cuda": embedscore,
    "embedscore fp32 cuda": embedscore,
    "embedscore fp16 tensorrt": embedscore,
}
