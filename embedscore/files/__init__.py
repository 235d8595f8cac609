"""Users' files -> pairs, and scores -> files."""
