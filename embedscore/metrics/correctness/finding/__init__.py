"""Finds the final answer in a completion, or in a reference that is a worked solution."""
