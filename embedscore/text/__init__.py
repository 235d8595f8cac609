"""Users' texts -> checked rows -> packed tokens."""
