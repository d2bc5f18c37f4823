"""Radial profiles, the kernels built from them, and their products."""
