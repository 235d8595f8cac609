"""A file for each command, with its flags in `add_arguments` and its work in `run`."""
