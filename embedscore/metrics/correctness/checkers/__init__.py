"""Exact checkers. Each knows one kind of answer, and the reference picks which is used."""
