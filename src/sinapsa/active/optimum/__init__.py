"""Finding the best design of an expensive function."""
