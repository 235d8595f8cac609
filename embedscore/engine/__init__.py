"""Rows -> chunks -> batches for a back end, with the reference cache and merged calls."""
