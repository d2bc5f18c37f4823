"""Learning without a teacher, and prototype classifiers: maps, LVQ, competitive and Hebbian rules."""
