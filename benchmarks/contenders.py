"""How each contender loads and scores. Imports are local, as most live in another environment."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

# Candidates and references -> one score for each pair.
Score = Callable[[Sequence[str], Sequence[Any]], Sequence[float]]
_BART_BATCH = 8


def embedscore(job: dict[str, Any]) -> Score:
    from embedscore import BERTScorer, SemScorer

    _, dtype, device, *_ = *job["contender"].split(), "cpu"
    settings = {"threads": job["threads"], "dtype": dtype, "device": device, "cache_mb": 0}
    if job["metric"] in ("correctness", "bartscore"):
        return _learned(job, settings)
    if job["metric"] == "semscore":
        sentences = SemScorer(job["model"], **settings)
        return lambda *sides: sentences.score(*sides).similarity
    tokens = BERTScorer(job["model"], layer=job["layer"], **settings)
    return lambda *sides: tokens.score(*sides).f1


def _learned(job: dict[str, Any], settings: dict[str, Any]) -> Score:
    """Correctness is computed whole, and checked by the field that its peer also gives."""
    from embedscore import BARTScorer, CorrectnessScorer

    if job["metric"] == "correctness":
        judge = CorrectnessScorer(job["model"], **settings)
        return lambda *sides: judge.score(*sides).supported
    del settings["cache_mb"]
    bart = BARTScorer(job["model"], **settings)
    return lambda *sides: bart.score(*sides).f1


def cross_encoder(job: dict[str, Any]) -> Score:
    import torch
    from sentence_transformers import CrossEncoder

    torch.set_num_threads(job["threads"])
    model = CrossEncoder(job["model"], device="cpu", model_kwargs={"dtype": torch.float32})
    entailment = model.config.label2id["entailment"]

    def score(candidates: Sequence[str], references: Sequence[str]) -> Any:
        pairs = _both_ways(candidates, references)
        order = np.argsort([len(a) + len(b) for a, b in pairs])
        found = model.predict([pairs[index] for index in order], apply_softmax=True)
        return found[np.argsort(order)][: len(candidates), entailment]

    return score


def bart(job: dict[str, Any]) -> Score:
    import torch
    from transformers import AutoTokenizer, BartForConditionalGeneration

    torch.set_num_threads(job["threads"])
    torch.set_grad_enabled(False)
    tokenizer = AutoTokenizer.from_pretrained(job["model"])
    model = BartForConditionalGeneration.from_pretrained(job["model"], dtype=torch.float32)
    options = {"padding": True, "truncation": True, "max_length": 1024, "return_tensors": "pt"}

    def score(candidates: Sequence[str], references: Sequence[str]) -> Any:
        pairs = _both_ways(candidates, references)
        order = np.argsort([len(a) + len(b) for a, b in pairs])
        values = np.empty(len(pairs))
        for batch in np.array_split(order, -(-len(order) // _BART_BATCH)):
            source, target = (
                tokenizer([pairs[i][side] for i in batch], **options) for side in (0, 1)
            )
            start = model.prepare_decoder_input_ids_from_labels(target.input_ids)
            logits = model(**source, decoder_input_ids=start, use_cache=False).logits
            own = logits.log_softmax(dim=2).gather(2, target.input_ids[..., None])[..., 0]
            values[batch] = (own * target.attention_mask).sum(1) / target.attention_mask.sum(1)
        return values.reshape(2, -1).mean(axis=0)

    return score


def _both_ways(candidates: Sequence[str], references: Sequence[str]) -> list[tuple[str, str]]:
    pairs = [(b.strip(), a.strip()) for a, b in zip(candidates, references, strict=True)]
    return [*pairs, *((b, a) for a, b in pairs)]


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
    "CrossEncoder": cross_encoder,
    "transformers": bart,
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
