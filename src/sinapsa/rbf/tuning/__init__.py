"""Choosing a network's settings by their evidence: the marginal likelihood of the samples."""
