"""Turns a checkpoint's tokenizer files into a bundle's."""
