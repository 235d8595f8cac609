"""BERTScore and SemScore, with their IDF tables, baselines and signatures."""
