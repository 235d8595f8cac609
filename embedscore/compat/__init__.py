"""Drop-ins for other packages: `from embedscore.compat import bert_score`."""
