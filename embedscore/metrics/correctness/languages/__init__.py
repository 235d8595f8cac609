"""The words by which an answer is found and read, in a record for each language."""
