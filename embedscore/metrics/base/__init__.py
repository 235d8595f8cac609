"""What every metric is made of: a description, a scorer, a result and often a model."""
