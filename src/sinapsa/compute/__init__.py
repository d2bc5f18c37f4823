"""Threads, compilation and vector arithmetic shared by every model."""
