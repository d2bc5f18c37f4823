"""From held-out class scores to calibrated probabilities."""

import numpy as np
from scipy import optimize, special

from sinapsa.compute.arrays import Array, sample_rows


def fit_softmax(scores: Array, labels: Array, weights: Array, slope: float = 4.0) -> tuple[float, Array]:
    """The slope and offsets that make softmax(slope * scores + offsets) predict one-hot `labels` best.

    The `slope` given is a first guess.
    """
    rows = sample_rows(len(scores), 20_000)
    scores, labels, weights = scores[rows], labels[rows], weights[rows]
    # Platt's softened labels keep the slope finite when the classes separate.
    doubt = (labels @ (1 / (weights @ labels + 2)))[:, None]
    labels = labels * (1 - doubt) + (1 - labels) * doubt / (labels.shape[1] - 1)

    def cost(parameters: Array) -> tuple[float, Array]:
        logs = special.log_softmax(parameters[0] * scores + parameters[1:], axis=1)
        excess = weights[:, None] * (np.exp(logs) - labels)
        value = -weights @ (labels * logs).sum(axis=1) + 0.5 * parameters[1:] @ parameters[1:]
        return value, np.r_[(excess * scores).sum(), excess.sum(axis=0) + parameters[1:]]

    start = np.r_[slope, np.zeros(labels.shape[1])]
    # With no skill, leaving a row out tilts the scores against it; a negative slope would learn that.
    bounds = [(0.5, None)] + [(None, None)] * labels.shape[1]
    best = optimize.minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(best[0]), best[1:]
