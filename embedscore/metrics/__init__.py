"""A file or a folder for each metric, on what `base` gives them all. See docs/contributing.md."""
