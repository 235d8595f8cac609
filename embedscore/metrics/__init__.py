"""The Metric seam, and a file for each metric. See docs/contributing.md."""
