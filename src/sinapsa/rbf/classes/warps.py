"""The warps that even out skewed inputs. Labels say too little for tuning to find them from afar."""

import numpy as np
from scipy.stats import rankdata

from sinapsa.compute.arrays import Array, sample_rows
from sinapsa.rbf.input_map import Warp
from sinapsa.rbf.tuning.subsets import TuningSet

_RATES = np.array([0.0, 1, -1, 2, -2, 3, -3, 4, -4, 6, -6])
# A warp has to raise the correlation by this much for each unit of its rate.
_COST = 0.003


def evening_rates(data: TuningSet) -> Array:
    """For each input, the rate under which its values are most nearly a straight line in their ranks."""
    unit = data.unit[sample_rows(len(data.unit), 500)]
    ranks = _standardized(rankdata(unit, axis=0))
    fits = [(_standardized(Warp(np.full(data.inputs, rate))(unit)) * ranks).mean(axis=0) for rate in _RATES]
    return _RATES[(np.array(fits) - _COST * np.abs(_RATES)[:, None]).argmax(axis=0)]


def _standardized(columns: Array) -> Array:
    return (columns - columns.mean(axis=0)) / np.maximum(columns.std(axis=0), 1e-12)
