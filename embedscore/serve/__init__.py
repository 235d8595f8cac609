"""`embedscore serve`. Needs the `serve` extra. Its routes are public, and its code is not."""
