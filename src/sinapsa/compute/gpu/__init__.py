"""Running on a GPU: the door to CuPy, moving arrays, and the estimators' `device` argument."""
