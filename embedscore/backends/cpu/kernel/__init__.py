"""Runs a bundle's layers in our own kernel."""
