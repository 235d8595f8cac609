"""The words by which correctness and faithfulness read a text, in a record for each language."""
