"""Parts of a table that are rich in the rows which say most about the classes."""

from dataclasses import replace

import numpy as np

from sinapsa.compute.arrays import Array, Indices, sample_rows
from sinapsa.estimators.observations import Observations
from sinapsa.rbf.classes.sites import class_counts
from sinapsa.rbf.predictive import all_classes
from sinapsa.rbf.tuning.weights import typical_weight

# Beyond this many rows of the commonest class for each of the others, more say little.
_CONTROLS_PER_CASE = 5


def draw(importance: Array, size: int, seed: int) -> tuple[Indices, Array]:
    """About `size` rows, with chances in proportion to `importance` as far as they stay under 1, and how many
    rows each stands for."""
    if size >= len(importance):
        return np.arange(len(importance)), np.ones(len(importance))
    ordered = np.sort(importance)[::-1]
    factors = (size - np.arange(size)) / np.cumsum(ordered[::-1])[::-1][:size]
    chances = np.minimum(factors[(factors * ordered[:size] <= 1).argmax()] * importance, 1)
    # Systematic sampling, which has none of the luck of independent draws in its totals.
    marks = np.floor(np.cumsum(chances) + np.random.default_rng(seed).random())
    rows = np.flatnonzero(np.diff(marks, prepend=0))
    return rows, 1 / chances[rows]


def rarity(counts: Array) -> Array:
    """An importance that gives every class the same total."""
    return counts @ (1 / np.maximum(counts.sum(axis=0), 1e-300))


def for_tuning(observations: Observations, least: int, most: int, seed: int) -> Observations:
    """A case-control sample of so many points. Thinning a class only shifts its logit, so no weights make up
    for it. Nor does a record count for more than its observations, which the evidence would memorise."""
    weights = np.minimum(observations.record_weights / typical_weight(observations), observations.counts)
    counts = class_counts(observations, weights)
    commonest = np.count_nonzero(counts, axis=0).argmax()
    is_case = np.delete(counts, commonest, axis=1).sum(axis=1) > 0
    cases, controls = np.flatnonzero(is_case), np.flatnonzero(~is_case)
    if not len(cases):
        # Every other class has no weight.
        cases, controls = controls, cases
    cases = cases[sample_rows(len(cases), most, seed)]
    wanted = max(_CONTROLS_PER_CASE * len(cases), least - len(cases))
    share = min(1.0, wanted / max(len(controls), 1) * is_case.sum() / max(len(cases), 1))
    wanted = int(np.ceil(share * len(controls) * len(cases) / max(is_case.sum(), 1)))
    points = np.union1d(cases, controls[sample_rows(len(controls), wanted, seed)])
    mixed = is_case[observations.owners] & (all_classes(observations.targets)[:, commonest] > 0)
    thinned = replace(observations, record_weights=np.where(mixed, share * weights, weights))
    return thinned.at(points[sample_rows(len(points), most, seed)])
