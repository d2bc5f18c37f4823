"""The probabilistic network: a Parzen estimate of each class's density."""
