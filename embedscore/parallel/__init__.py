"""Threads, forks and the cores that this process may use."""
