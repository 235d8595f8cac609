"""From tables and text files to the records that are scored."""
