"""Rewards for TRL, ms-swift, verifiers, verl, OpenRLHF and slime. See docs/rewards.md."""

from embedscore.rewards.functions import compute_score, reward_func, slime_reward
from embedscore.rewards.reward import Reward

__all__ = ["Reward", "compute_score", "reward_func", "slime_reward"]
