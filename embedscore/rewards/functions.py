"""Plain functions for verl, OpenRLHF and slime, set up through the environment."""

import asyncio
import json
import os
from collections.abc import Sequence
from typing import Any

from embedscore.errors import EmbedScoreError, warn
from embedscore.metrics.base.metric import Keywords
from embedscore.rewards.reward import VERLS_OWN, Reward
from embedscore.rewards.rules import OpenRlhfReply
from embedscore.support.loaded_models import model_cache

VARIABLE = "EMBEDSCORE_REWARD"
_VERLS_LISTS = ("data_sources", "solution_strs", "ground_truths", "extra_infos")


def compute_score(
    data_source: object = None,
    solution_str: str = "",
    ground_truth: object = None,
    extra_info: object = None,
    **settings: Any,
) -> Any:
    """verl's reward. Its `reward_kwargs` are those of `Reward`, over EMBEDSCORE_REWARD's.

    Returns:
        One sample's reward. verl's batch manager passes `solution_strs` and `ground_truths`
        instead, and gets a list.
    """
    batch = {name: settings.pop(name) for name in _VERLS_LISTS if name in settings}
    reward = _reward(settings)
    return reward.compute_score(data_source, solution_str, ground_truth, extra_info, **batch)


def reward_func(
    queries: Sequence[str], prompts: Sequence[str], labels: Sequence[Any], **settings: Any
) -> OpenRlhfReply:
    """OpenRLHF's reward. EMBEDSCORE_REWARD holds the keywords of `Reward` as a JSON object."""
    try:
        return _reward(settings).reward_func(queries, prompts, labels)
    except EmbedScoreError as error:  # OpenRLHF goes on, and fails later with another message
        warn(f"The reward has failed, and so the run will. {error}")
        raise


async def slime_reward(args: object, sample: Any, **_: object) -> Any:
    """slime's reward, with the settings in EMBEDSCORE_REWARD.

    Returns:
        One sample's reward. Under --group-rm slime passes a list of samples, and gets a list.
    """
    samples = sample if isinstance(sample, list) else [sample]
    rewards = await asyncio.to_thread(
        _reward({}).compute_score,
        solution_strs=[each.response for each in samples],
        ground_truths=[each.label for each in samples],
        extra_infos=[{"prompt": each.prompt, **(each.metadata or {})} for each in samples],
    )
    return rewards if isinstance(sample, list) else rewards[0]


def _reward(given: Keywords) -> Reward:
    """Cheap: rewards with the same settings share one loaded model."""
    try:
        settings = {**json.loads(os.environ.get(VARIABLE) or "{}")}
    except (ValueError, TypeError) as error:
        raise EmbedScoreError(
            f'{VARIABLE} must be a JSON object such as {{"dtype": "int8"}} ({error}).'
        ) from error
    settings |= {name: value for name, value in given.items() if name not in VERLS_OWN}
    reward = Reward(**settings)
    holder = _holder(repr(settings))
    if not holder:
        holder.append(reward)
    return reward


@model_cache(8)
def _holder(settings: str) -> list[Reward]:
    """Keeps a reward with these settings alive, and so its model. Its caller holds none."""
    return []
