"""Users' tables: reading them, and turning their columns into a model's inputs."""
