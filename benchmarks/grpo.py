"""Trains a tiny policy with GRPO under each reward, and reports its accuracy. Needs TRL.

The policy first learns to answer in several wordings, with a city that is mostly wrong. So it can
gain reward by getting the city right, or by taking up the reference's wording.
"""

import argparse
import copy
import random
import tempfile
from collections import Counter
from typing import Any

import torch
from datasets import Dataset
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast, PrinterCallback
from trl import GRPOConfig, GRPOTrainer

from embedscore.rewards import Reward

CAPITALS = {
    "France": "Paris",
    "Spain": "Madrid",
    "Italy": "Rome",
    "Norway": "Oslo",
    "Peru": "Lima",
    "Egypt": "Cairo",
    "Japan": "Tokyo",
    "Kenya": "Nairobi",
    "Cuba": "Havana",
    "Austria": "Vienna",
    "Ireland": "Dublin",
    "Greece": "Athens",
}
QUESTION = "What is the capital of {country}?"
REFERENCE = "The capital of {country} is {city}"
WORDINGS = (REFERENCE, "It is {city}", "{city}", "The capital of {country} is {city} or {other}")
REWARDS = {
    "bertscore": {"model": "distilroberta-base"},
    "correctness": {"question_column": "prompt"},
}
_END = "<end>"
_KNOWN = 0.15  # the share of the first lessons that give the right city on purpose
_LESSONS = 1200  # batches; after fewer, its cities do not depend on the country at all
_LONGEST = 10


def lesson(chance: random.Random) -> str:
    country = chance.choice(list(CAPITALS))
    city, other = chance.sample(list(CAPITALS.values()), 2)
    city = CAPITALS[country] if chance.random() < _KNOWN else city
    text = f"{QUESTION} {chance.choice(WORDINGS)} {_END}"
    return text.format(country=country, city=city, other=other)


def first_policy(seed: int) -> tuple[Any, Any]:
    chance = random.Random(seed)
    torch.manual_seed(seed)
    lessons = [lesson(chance) for _ in range(64 * _LESSONS)]
    words = sorted({word for text in lessons for word in text.split()} | {"<pad>"})
    splitter = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "<pad>"))
    splitter.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=splitter,
        eos_token=_END,
        pad_token="<pad>",
        model_input_names=["input_ids", "attention_mask"],
    )
    sizes = {"n_positions": 32, "n_embd": 64, "n_layer": 2, "n_head": 4}
    no_dropout = {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0}
    ends = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id}
    policy = GPT2LMHeadModel(GPT2Config(len(words), **sizes, **no_dropout, **ends))
    optimiser = torch.optim.AdamW(policy.parameters(), 2e-3)
    for start in range(0, len(lessons), 64):
        batch = tokenizer(lessons[start : start + 64], padding=True, return_tensors="pt")
        labels = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)
        policy(**batch, labels=labels).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    return policy, tokenizer


def examine(policy: Any, tokenizer: Any) -> str:
    """The share of sampled answers that name the right city and no other, and the usual answer."""
    countries = list(CAPITALS) * 100
    prompts = tokenizer([QUESTION.format(country=each) for each in countries], return_tensors="pt")
    sampled = policy.eval().generate(**prompts, do_sample=True, top_k=0, max_new_tokens=_LONGEST)
    texts = tokenizer.batch_decode(sampled[:, prompts.input_ids.shape[1] :], True)
    named = (set(text.split()) & set(CAPITALS.values()) for text in texts)
    right = [cities == {CAPITALS[each]} for cities, each in zip(named, countries, strict=True)]
    [(usual, _)] = Counter(texts[:: len(CAPITALS)]).most_common(1)
    return f"accuracy {sum(right) / len(right):.1%}; for {countries[0]}, mostly {usual!r}"


def train(policy: Any, tokenizer: Any, reward: Reward, steps: int, seed: int) -> None:
    rows = [
        {
            "prompt": QUESTION.format(country=country),
            "reference": REFERENCE.format(country=country, city=city),
        }
        for country, city in CAPITALS.items()
    ]
    with tempfile.TemporaryDirectory() as folder:
        settings = GRPOConfig(
            folder,
            max_steps=steps,
            per_device_train_batch_size=32,
            num_generations=8,
            max_completion_length=_LONGEST,
            learning_rate=5e-4,
            seed=seed,
            gradient_checkpointing=False,
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
            bf16=False,
            use_cpu=True,
        )
        data = Dataset.from_list(rows)
        trainer = GRPOTrainer(policy, reward, settings, data, processing_class=tokenizer)
        trainer.remove_callback(PrinterCallback)
        trainer.train()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=120)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for seed in range(arguments.seeds):
        first, tokenizer = first_policy(seed)
        print(f"seed {seed}, at the start: {examine(first, tokenizer)}")
        for metric, settings in REWARDS.items():
            policy = copy.deepcopy(first)
            reward = Reward(metric, dtype="int8", **settings)
            train(policy, tokenizer, reward, arguments.steps, seed)
            print(f"seed {seed}, under {metric}: {examine(policy, tokenizer)}", flush=True)


if __name__ == "__main__":
    main()
