"""The HTML page on which comparisons and explanations are drawn."""
