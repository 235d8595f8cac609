"""Bounds far above real use. Past them a file is surely not what its owner meant to give."""

TEXT_CHARACTERS = 20_000_000
LINE_CHARACTERS = 64_000_000  # also of a CSV cell
DOCUMENT_CHARACTERS = 1_000_000_000  # of JSON that is not JSON Lines, and so is read whole
NESTING = 200
REFERENCES = 10_000  # in a row
UNPACKED_BYTES = 500_000_000  # a packed file may unpack to this,
UNPACKED_RATIO = 100  # or to this many times its size
