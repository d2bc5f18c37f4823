"""Choosing where to evaluate an expensive function."""
