"""Reads LaTeX and plain formulas, and compares their values. Nothing is ever run as code."""
