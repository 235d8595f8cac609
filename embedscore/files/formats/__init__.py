"""From a file's bytes to the rows of its table: JSON, CSV, TSV, Parquet and Excel."""
