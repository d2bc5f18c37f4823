"""The weight of a typical observation, which a few very heavy ones must not set."""

import numpy as np

from sinapsa.compute.arrays import Array, sample_rows
from sinapsa.estimators.observations import Observations

# No observation counts for more than so many typical ones.
_MOST_SAY = 5.0


def typical_weight(observations: Observations) -> float:
    """The mean weight once the heaviest are `capped`. It is 1 unless some lie far above the rest."""
    if observations.record_weights.max() <= _MOST_SAY:
        return 1.0
    records = sample_rows(len(observations.counts), 10_000)
    weights = np.sort(observations.record_weights[records] / observations.counts[records])
    # The mean for each number of weights that might be at the cap. The least is the consistent one.
    room = len(weights) - _MOST_SAY * np.arange(len(weights))[::-1]
    return float((np.cumsum(weights)[room > 0] / room[room > 0]).min())


def capped(weights: Array, typical: float, counts: Array | float = 1.0) -> Array:
    """For averages over rows, such as an error, each of which holds `counts` observations."""
    return np.minimum(weights, _MOST_SAY * typical * counts)
