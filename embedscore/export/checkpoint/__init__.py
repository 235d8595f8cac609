"""Reads a checkpoint as transformers saves it, from a folder or the Hub."""
