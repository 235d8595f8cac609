"""BERTScore on other inference runtimes, with the same care over batching that embedscore takes."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.contenders import Score, as_lists, peer_folder

Batch = list[list[int]]
Encode = Callable[[list[Batch]], list[np.ndarray]]  # padded vectors for each batch
_TOKENS_A_TEXT = 40  # a batch holds more short texts than long ones
_OPENVINO_FLOATS = {"fp32": "f32", "bf16": "bf16"}
CALIBRATION = Path(__file__).parents[1] / "embedscore/export/texts/calibration.jsonl"


def ctranslate2(job: dict[str, Any]) -> Score:
    if (peer_folder(job) / "tokenizer.json").exists():
        # It would import both for its converters, and be charged their time and memory.
        sys.modules.update(torch=None, transformers=None)
    import ctranslate2

    def convert(checkpoint: Path, target: Path) -> None:
        converter = ctranslate2.converters.TransformersConverter(str(checkpoint))
        converter.convert(str(target), quantization="int8", force=True)

    folder = _converted(job, convert)
    encoder = ctranslate2.Encoder(
        str(folder), compute_type="int8", inter_threads=job["threads"], intra_threads=1
    )

    def encode(batches: list[Batch]) -> list[np.ndarray]:
        with ThreadPoolExecutor(job["threads"]) as pool:
            results = pool.map(encoder.forward_batch, batches)
            return [np.array(result.last_hidden_state) for result in results]

    return _bertscore(folder, encode, job)


def openvino(job: dict[str, Any]) -> Score:
    """In fp32, in bf16, or quantised by NNCF beside the precision that it picks itself."""
    os.environ.update(CI="true", NNCF_CI="1")  # these switch off both tools' telemetry
    import openvino as ov

    def convert(checkpoint: Path, target: Path) -> None:
        import torch
        from transformers import AutoModel

        ones = torch.ones((2, 8), dtype=torch.int64)
        model = ov.convert_model(
            AutoModel.from_pretrained(checkpoint, torchscript=True, attn_implementation="sdpa"),
            example_input={"input_ids": ones, "attention_mask": ones},
        )
        if job["contender"].endswith("int8"):
            import nncf

            read = _reader(checkpoint)
            lines = CALIBRATION.read_bytes().splitlines()
            samples = nncf.Dataset([_pad([read(json.loads(line))]) for line in lines])
            model = nncf.quantize(
                model, samples, model_type=nncf.ModelType.TRANSFORMER, subset_size=len(lines)
            )
        ov.save_model(model, target / "model.xml", compress_to_fp16=False)

    folder = _converted(job, convert)
    settings = {"NUM_STREAMS": job["threads"], "INFERENCE_NUM_THREADS": job["threads"]}
    if precision := _OPENVINO_FLOATS.get(job["contender"].split()[-1]):
        settings["INFERENCE_PRECISION_HINT"] = precision
    queue = ov.AsyncInferQueue(ov.Core().compile_model(folder / "model.xml", "CPU", settings))

    def encode(batches: list[Batch]) -> list[np.ndarray]:
        results = {}
        queue.set_callback(lambda run, i: results.update({i: run.get_output_tensor(0).data.copy()}))
        for index, batch in enumerate(batches):
            queue.start_async(_pad(batch), index)
        queue.wait_all()
        return [results[index] for index in range(len(batches))]

    return _bertscore(folder, encode, job)


def _converted(job: dict[str, Any], convert: Callable[[Path, Path], None]) -> Path:
    folder = peer_folder(job)
    if not (folder / "tokenizer.json").exists():
        from transformers import AutoModel, AutoTokenizer

        folder.mkdir(parents=True, exist_ok=True)
        tokenizer = AutoTokenizer.from_pretrained(job["model"])
        with tempfile.TemporaryDirectory() as cut:
            AutoModel.from_pretrained(job["model"], num_hidden_layers=job["layer"]).save_pretrained(
                cut
            )
            tokenizer.save_pretrained(cut)
            convert(Path(cut), folder)
        tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def _reader(folder: Path) -> Callable[[str], list[int]]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(512)
    space = " " if type(tokenizer.model).__name__ == "BPE" else ""
    return lambda text: tokenizer.encode(space + text if text else "").ids


def _pad(batch: Batch) -> dict[str, np.ndarray]:
    ids, mask = np.zeros((2, len(batch), len(batch[0])), np.int64)
    for row, text in enumerate(batch):
        ids[row, : len(text)], mask[row, : len(text)] = text, 1
    return {"input_ids": ids, "attention_mask": mask}


def _bertscore(folder: Path, encode: Encode, job: dict[str, Any]) -> Score:
    read = _reader(folder)

    def f1(left: np.ndarray, right: np.ndarray) -> float:
        if min(len(left), len(right)) == 2:
            return 0.0
        cosines = np.einsum("ik,jk->ij", left, right)  # BLAS's threads would disturb the runtime's
        precision, recall = (cosines.max(axis=axis)[1:-1].mean() for axis in (1, 0))
        return 2 * precision * recall / (precision + recall)

    def score(candidates: Sequence[str], references: Sequence[Any]) -> list[float]:
        pairs = zip(candidates, as_lists(references), strict=True)
        rows = [[text.strip() for text in (candidate, *group)] for candidate, group in pairs]
        ids = {text: read(text) for row in rows for text in row}
        budget = min(_TOKENS_A_TEXT * job["batch"], sum(map(len, ids.values())) // job["threads"])
        groups: list[list[str]] = []
        for text in sorted(ids, key=lambda text: -len(ids[text])):
            if not groups or (len(groups[-1]) + 1) * len(ids[groups[-1][0]]) > budget:
                groups.append([])
            groups[-1].append(text)
        units = {}
        for group, out in zip(groups, encode([[ids[t] for t in g] for g in groups]), strict=True):
            for text, padded in zip(group, out, strict=True):
                vectors = padded[: len(ids[text])]
                units[text] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return [max(f1(units[text], units[other]) for other in group) for text, *group in rows]

    return score


LOADERS = {"CTranslate2": ctranslate2, "OpenVINO": openvino}
