"""The reduced network: few Gaussian units, each with its own width."""
