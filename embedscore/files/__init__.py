"""Users' files in, and scores out."""
