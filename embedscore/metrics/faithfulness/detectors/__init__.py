"""The ways in which a model is asked whether a source supports a claim."""
