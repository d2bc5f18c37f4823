"""Winner-take-all learning."""

from collections.abc import Iterable
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin

from sinapsa import arguments
from sinapsa.compute import simd
from sinapsa.compute.arrays import Array, Indices, check_shape
from sinapsa.compute.jit import compiled
from sinapsa.compute.memory import require_memory
from sinapsa.compute.progress import showing_progress
from sinapsa.compute.prototypes.search import distance_table, nearest, squared_distances
from sinapsa.compute.prototypes.steps import least, measure, move, padding
from sinapsa.compute.threads import serial_blas
from sinapsa.estimators import checks
from sinapsa.estimators.base import Transformer, parameters
from sinapsa.estimators.seeds import generator
from sinapsa.selforganizing import start
from sinapsa.selforganizing.presentation import epochs_for, presentations

# The conscience looks back over about this many wins of each unit.
_MEMORY = 100


@compiled
def _compete(
    packs: Array,
    handicap: Array,
    X: Array,
    order: Indices,
    state: Array,
    settings: tuple[float, float, float],
) -> None:
    """The rows of `state`: each unit's wins, its recent share of them, and its recent squared miss."""
    fixed_rate, leak, conscience = settings
    units, squares = state.shape[1], np.empty(len(handicap))
    wins, shares, misses = state[0], state[1], state[2]
    for row in order:
        measure(packs, X, row, handicap, squares)
        winner = least(squares)
        if conscience:
            misses[winner] += (squares[winner] - misses[winner]) / min(wins[winner] + 1, _MEMORY)
            typical = 0.0
            for unit in range(units):
                typical += shares[unit] * misses[unit]
            for unit in range(units):
                squares[unit] += conscience * typical * (1 - 1 / (units * shares[unit] + 1e-100))
            winner = least(squares)
            for unit in range(units):
                shares[unit] += ((unit == winner) - shares[unit]) / (_MEMORY * units)
        wins[winner] += 1
        for unit in range(0 if leak else winner, units if leak else winner + 1):
            rate = fixed_rate if fixed_rate else 1 / max(wins[unit], 1)
            move(packs, unit, X, row, rate if unit == winner else leak * rate)


@parameters
class CompetitiveLearning(ClusterMixin, Transformer):
    """Clustering in which only the nearest unit learns from each row: w += rate (x - w).

    With the default rate, one over the unit's wins, this is online k-means. Choose it for streams, or
    with a conscience for units that share the rows about equally. A step costs units x inputs.

    Parameters
    ----------
    n_clusters : the number of units.
    learning_rate : "auto" for 1 / wins, which keeps a unit at the mean of the rows it won, or a constant,
        which follows a drifting stream.
    leak : losers also move, at this share of their rate, so that a unit far from the data comes in. It
        draws every unit towards the mean; keep it well under 1 / n_clusters.
    conscience : C. The winner has the least |x - w|^2 + C m (1 - 1 / (K p)), where p is a unit's recent share
        of the wins, K the number of units and m the mean squared miss. Near equal shares this is DeSieno's
        bias, but it has no bound, so even a distant unit comes in. About 10 evens the wins out.
    init : "k-means++", "sample", or an array (n_clusters, inputs).
    epochs : "auto" is enough for 500 steps a unit, and at least 3.

    Attributes
    ----------
    weights_, cluster_centers_ : the units, (n_clusters, inputs).
    labels_ : the nearest unit of each row last trained on. Prediction has no conscience.
    report_ : solver, iterations, loss (the mean squared miss), dead_units, stopped.

    Examples
    --------
    >>> X = np.repeat([[0.0], [10.0]], 50, axis=0)
    >>> np.sort(CompetitiveLearning(2, random_state=0).fit(X).weights_.ravel()).tolist()
    [0.0, 10.0]
    """

    n_clusters: int = 8
    _: KW_ONLY
    learning_rate: float | str = "auto"
    leak: float = 0.0
    conscience: float = 0.0
    init: Any = "k-means++"
    epochs: int | str = "auto"
    random_state: Any = None
    verbose: bool = False

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Train from the start. Rows are drawn in proportion to their weights."""
        given, rng = checks.training_rows(self, X)[0], generator(self.random_state)
        shares, rows = checks.counted(sample_weight, given)
        self._start(rows, rng, shares)
        epochs = arguments.whole("epochs", self.epochs, epochs_for(500 * len(self.weights_), len(rows), 3))
        with showing_progress(self.verbose):
            runs = presentations(len(rows), epochs, rng, self.weights_.size, shares)
            self._learn(rows, (order for order, _ in runs), epochs, "end of the schedule", shares)
        if len(rows) < len(given):
            self.labels_ = nearest(given, self.weights_)
        return self

    def partial_fit(self, X: ArrayLike, y: Any = None) -> Self:
        """One step for each row, in the order given. The units start among the rows of the first call."""
        first = not hasattr(self, "report_")
        rows = checks.training_rows(self, X, reset=first)[0]
        if first:
            self._start(rows, generator(self.random_state))
        calls = 1 if first else self.report_["iterations"] + 1
        return self._learn(rows, [np.arange(len(rows))], calls, "end of the rows given")

    def _start(self, X: Array, rng: np.random.Generator, shares: Array | None = None) -> None:
        units = arguments.whole("n_clusters", self.n_clusters)
        require_memory(32 * units * X.shape[1], "This many units", "Lower n_clusters.")
        if isinstance(self.init, str):
            place = (start.spread_out, start.sampled)[
                arguments.one_of("init", self.init, ("k-means++", "sample"))
            ]
            with serial_blas():
                self.weights_ = place(X, units, rng, shares)
        else:
            self.weights_ = start.given_weights(self.init, units, X.shape[1])
        self.state_ = np.repeat([[0.0], [1 / units], [0.0]], units, axis=1)

    def _learn(
        self, X: Array, runs: Iterable[Indices], iterations: int, stopped: str, shares: Array | None = None
    ) -> Self:
        rate = self.learning_rate
        settings = (
            0.0 if arguments.is_auto(rate) else arguments.number("learning_rate", rate, 1e-9, 1),
            arguments.number("leak", self.leak, 0, 1),
            arguments.number("conscience", self.conscience, 0, 1e9),
        )
        units, packs, state = len(self.weights_), simd.packed(self.weights_), self.state_.copy()
        check_shape("weights_", self.weights_, None, X.shape[1])
        check_shape("state_", state, 3, units)
        for order in runs:
            _compete(packs, padding(units), X, order, state, settings)
        self.weights_, self.state_ = np.ascontiguousarray(simd.unpacked(packs, units)), state
        self.labels_ = nearest(X, self.weights_)
        self.report_ = {
            "solver": "winner-take-all",
            "iterations": iterations,
            "loss": float(np.average(squared_distances(X, self.weights_, self.labels_), weights=shares)),
            "dead_units": int(np.sum(state[0] == 0)),
            "stopped": stopped,
        }
        return self

    def predict(self, X: ArrayLike) -> Indices:
        return nearest(checks.query_rows(self, X), self.weights_)

    def transform(self, X: ArrayLike) -> Array:
        """Distances to every unit, (rows, n_clusters)."""
        return np.sqrt(distance_table(checks.query_rows(self, X), self.weights_))

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """Minus the sum of squared distances to the nearest units, as for k-means."""
        rows = checks.query_rows(self, X)
        return -float(squared_distances(rows, self.weights_, nearest(rows, self.weights_)).sum())

    @property
    def cluster_centers_(self) -> Array:
        return self.weights_
