"""Solvers for kernel systems. They know no estimator."""
