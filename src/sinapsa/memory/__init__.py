"""Associative memories, Boltzmann machines, adaptive resonance, and optimisation by a falling energy."""
