"""Plain functions for verl and OpenRLHF, set up through the environment."""

import inspect
import json
import os
import warnings
from collections.abc import Sequence
from typing import Any

from embedscore.errors import EmbedScoreError
from embedscore.metrics.metric import Keywords, all_metrics
from embedscore.rewards.reward import Reward
from embedscore.rewards.rules import OpenRlhfReply

VARIABLE = "EMBEDSCORE_REWARD"
_OF_REWARD = set(inspect.signature(Reward).parameters)
_VERLS = {"reward_router_address", "reward_model_tokenizer"}


def compute_score(
    data_source: object = None,
    solution_str: str = "",
    ground_truth: object = None,
    extra_info: object = None,
    **settings: Any,
) -> float:
    """verl's reward. Its `reward_kwargs` are those of `Reward`, over EMBEDSCORE_REWARD's."""
    return _reward(settings).compute_score(data_source, solution_str, ground_truth, extra_info)


def reward_func(
    queries: Sequence[str], prompts: Sequence[str], labels: Sequence[Any], **settings: Any
) -> OpenRlhfReply:
    """OpenRLHF's reward. EMBEDSCORE_REWARD holds the keywords of `Reward` as a JSON object."""
    return _reward(settings).reward_func(queries, prompts, labels)


def _reward(given: Keywords) -> Reward:
    """Cheap: rewards with the same settings share one loaded model."""
    try:
        settings = {**json.loads(os.environ.get(VARIABLE) or "{}")}
    except (ValueError, TypeError) as error:
        raise EmbedScoreError(
            f'{VARIABLE} must be a JSON object such as {{"dtype": "int8"}} ({error}).'
        ) from error
    ours = _OF_REWARD.union(*(metric.keywords for metric in all_metrics()))
    unknown = given.keys() - ours - _VERLS
    if unknown:  # a later framework may pass more
        warnings.warn(f"The reward has no setting {min(unknown)!r}, and ignores it.", stacklevel=1)
    return Reward(**settings | {name: value for name, value in given.items() if name in ours})
