"""The parts of `select`: structures, their likelihood on subsets of the rows, and Newton's method on it."""
