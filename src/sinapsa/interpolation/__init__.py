"""A drop-in for SciPy's `RBFInterpolator`."""
