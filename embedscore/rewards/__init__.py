"""Rewards for TRL, verl and OpenRLHF. See docs/rewards.md."""

from embedscore.rewards.functions import compute_score, reward_func
from embedscore.rewards.reward import Reward

__all__ = ["Reward", "compute_score", "reward_func"]
