"""Fits of a table in Dask's chunks."""
