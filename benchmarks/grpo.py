"""Trains a tiny policy with GRPO under each reward, and reports its accuracy. Needs TRL.

The policy first learns to answer in several wordings, and mostly wrongly. So it can gain reward by
getting the answer right, or by taking up the reference's wording and dropping its working.
"""

import argparse
import copy
import random
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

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
_END = "<end>"
_KNOWN = 0.15  # the share of the first lessons that give the right answer on purpose
_LESSONS = 1200  # batches; after fewer, its answers do not depend on the question at all
_LONGEST = 24


class Problem(NamedTuple):
    question: str
    answer: str
    reference: str
    wordings: Sequence[str]  # with places for an answer, and for another


class Task(NamedTuple):
    problems: list[Problem]
    rewards: dict[str, Callable[[], Any]]
    given: Callable[[str], set[str]]  # the answers that a completion gives


def capital(country: str, city: str) -> Problem:
    stem = f"The capital of {country} is"
    wordings = (f"{stem} {{0}}", "It is {0}", "{0}", f"{stem} {{0}} or {{1}}")
    return Problem(f"What is the capital of {country}?", city, f"{stem} {city}", wordings)


def sum_of(first: int, second: int, third: int) -> Problem:
    working = (
        f"First {first} + {second} = {first + second} . Then we add {third} . So the answer is"
    )
    wordings = (f"{working} {{0}}", f"{working} {{0}}", f"{working} {{0}} or {{1}}", "{0}")
    total = str(first + second + third)
    return Problem(f"What is {first}+{second}+{third}?", total, total, wordings)


def exact_match(completions: list[str], reference: list[str], **_: object) -> list[float]:
    return [
        float(text.strip() == truth) for text, truth in zip(completions, reference, strict=True)
    ]


CORRECTNESS = partial(Reward, "correctness", dtype="int8", question_column="prompt")
TASKS = {
    "capitals": Task(
        [capital(*each) for each in CAPITALS.items()],
        {
            "bertscore": partial(Reward, "bertscore", "distilroberta-base", dtype="int8"),
            "correctness": CORRECTNESS,
        },
        lambda text: set(text.split()) & set(CAPITALS.values()),
    ),
    "sums": Task(
        [sum_of(11 + 3 * number, 2 + number % 5, 7 + number % 3) for number in range(12)],
        {"exact match": lambda: exact_match, "correctness": CORRECTNESS},
        lambda text: set(filter(str.isdigit, text.rpartition("is")[2].split())),
    ),
}


def lesson(task: Task, chance: random.Random) -> str:
    problem = chance.choice(task.problems)
    answer, other = chance.sample([each.answer for each in task.problems], 2)
    answer = problem.answer if chance.random() < _KNOWN else answer
    return f"{problem.question} {chance.choice(problem.wordings).format(answer, other)} {_END}"


def first_policy(task: Task, seed: int) -> tuple[Any, Any]:
    chance = random.Random(seed)
    torch.manual_seed(seed)
    lessons = [lesson(task, chance) for _ in range(64 * _LESSONS)]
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


def examine(task: Task, policy: Any, tokenizer: Any) -> str:
    """The share of sampled completions that give the right answer and no other, and a usual one."""
    problems = task.problems * 100
    prompts = tokenizer([each.question for each in problems], return_tensors="pt")
    sampled = policy.eval().generate(**prompts, do_sample=True, top_k=0, max_new_tokens=_LONGEST)
    texts = tokenizer.batch_decode(sampled[:, prompts.input_ids.shape[1] :], True)
    right = [task.given(text) == {p.answer} for text, p in zip(texts, problems, strict=True)]
    working = sum("=" in text for text in texts) / len(texts)
    [(usual, _)] = Counter(texts[:: len(task.problems)]).most_common(1)
    return f"accuracy {sum(right) / len(right):.1%}, with working {working:.0%}, mostly {usual!r}"


def train(task: Task, policy: Any, tokenizer: Any, reward: Any, steps: int, seed: int) -> None:
    rows = [{"prompt": each.question, "reference": each.reference} for each in task.problems]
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
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    arguments = parser.parse_args()
    for name, seed in product(arguments.tasks, range(arguments.seeds)):
        task = TASKS[name]
        first, tokenizer = first_policy(task, seed)
        print(f"{name}, seed {seed}, at the start: {examine(task, first, tokenizer)}")
        for title, make in task.rewards.items():
            policy = copy.deepcopy(first)
            train(task, policy, tokenizer, make(), arguments.steps, seed)
            print(f"{name}, seed {seed}, {title}: {examine(task, policy, tokenizer)}", flush=True)


if __name__ == "__main__":
    main()
