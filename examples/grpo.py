"""A few steps of GRPO with TRL, rewarded by BERTScore. Small enough for a CPU.

pip install trl && python examples/grpo.py
"""

import json
import sys
import tempfile
from pathlib import Path

import torch
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

from embedscore.rewards import Reward

POLICY = "HuggingFaceTB/SmolLM2-135M-Instruct"
STEPS = int(sys.argv[1]) if len(sys.argv) > 1 else 3

lines = Path(__file__).with_name("prompts.jsonl").read_text(encoding="utf-8").splitlines()
dataset = Dataset.from_list(
    [
        {"prompt": [{"role": "user", "content": row["prompt"]}], "reference": row["reference"]}
        for row in map(json.loads, lines)
    ]
)

with tempfile.TemporaryDirectory() as folder:
    settings = GRPOConfig(
        folder,
        max_steps=STEPS,
        per_device_train_batch_size=4,
        num_generations=4,
        max_completion_length=20,
        learning_rate=1e-5,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        bf16=False,
        use_cpu=not torch.cuda.is_available(),
    )
    reward = Reward("bertscore", "distilroberta-base", rescale=True)
    trainer = GRPOTrainer(POLICY, reward_funcs=reward, args=settings, train_dataset=dataset)
    trainer.train()

for entry in trainer.state.log_history[:STEPS]:
    print(f"step {entry['step']}: mean reward {entry['rewards/bertscore/mean']:.3f}")
