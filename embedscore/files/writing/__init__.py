"""Writes scores and their summaries."""
