"""Kernel sums in linear time for 1 to 3 inputs: a multipole method that needs only the kernel's values."""
