"""Fahlman and Lebiere's cascade-correlation."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, softmax

from sinapsa.arguments import is_auto, whole
from sinapsa.compute.arrays import Array
from sinapsa.compute.memory import require_memory
from sinapsa.compute.progress import showing_progress, stage
from sinapsa.compute.threads import row_blocks, serial_blas
from sinapsa.estimators.base import parameters, warn_at_cap
from sinapsa.estimators.interface import NumericTargets
from sinapsa.estimators.rows import Examples, RowModel, merged, weighted_examples
from sinapsa.estimators.scaling import Encoding, moments
from sinapsa.estimators.seeds import draw_seed
from sinapsa.estimators.strays import trusted_weights
from sinapsa.perceptrons.growth import Growth, Size, held_out_size, signals
from sinapsa.perceptrons.labels import SumClassifier, commonest_share

_BLOCK_ROWS = 4096


@parameters
class _Cascade(RowModel):
    _least_rows_to_hold_out: ClassVar[int]

    n_units: int | str = "auto"
    _: KW_ONLY
    max_units: int = 100
    n_candidates: int = 8
    random_state: Any = 0
    verbose: bool = False

    def _size(self, examples: Examples, labels: bool, rng: np.random.Generator) -> Size:
        given: Any = self.n_units
        auto = is_auto(given)
        if not auto and not (isinstance(given, int | np.integer) and given >= 0):
            raise ValueError(f"n_units must be 'auto' or a whole number from 0; got {given!r}.")
        whole("max_units", self.max_units)
        whole("n_candidates", self.n_candidates)
        width = self.n_features_in_ + (self.max_units if auto else given) + self.n_candidates
        needed = 40.0 * (len(examples) + width) * (width + examples.targets.shape[1])
        require_memory(needed, "A cascade of this size", "Use fewer units or rows.")
        if not auto:
            return Size(int(given), "n_units")
        if len(examples) < self._least_rows_to_hold_out:
            return Size(min(self.max_units, len(examples)), "too few rows")
        return held_out_size(examples, labels, self.n_candidates, self.max_units, rng)

    def _grow(self, given: Examples, examples: Examples, labels: bool) -> tuple[dict[str, Any], float | None]:
        """On the distinct rows with scaled targets. Returns the report, and any held-out error."""
        rng = np.random.default_rng(draw_seed(self.random_state))
        self.encoding_ = Encoding(*moments(examples.inputs, examples.importance))
        examples = Examples(self.encoding_(examples.inputs), examples.targets, examples.importance)
        with serial_blas(), showing_progress(self.verbose):
            size = self._size(examples, labels, rng)
            with stage("Growing the cascade") as advance:
                growth = Growth(examples, labels, self.n_candidates, rng)
                while len(growth.hidden) < size.units and not growth.is_exact:
                    growth.add_unit()
                    advance(len(growth.hidden) / size.units)
        self.hidden_weights_, self.output_weights_ = growth.hidden, growth.output
        self.loss_curve_, stopped = growth.errors, "goal" if growth.is_exact else size.reason
        self._remember_region(given.inputs)
        report = {"rows": len(given), "solver": "cascade-correlation", "iterations": self.n_units_}
        return report | {"loss": growth.errors[-1], "stopped": stopped}, size.held_out_error

    def _report(self, report: dict[str, Any]) -> None:
        self.report_ = report
        warn_at_cap(self, "The cascade was still improving", "max_units", stacklevel=4)

    def _sums(self, X: Array) -> Array:
        blocks = (self.encoding_(X[rows]) for rows in row_blocks(len(X), _BLOCK_ROWS))
        return np.vstack([signals(block, self.hidden_weights_).T @ self.output_weights_ for block in blocks])

    @property
    def n_units_(self) -> int:
        return len(self.hidden_weights_)


class CascadeCorrelation(_Cascade, SumClassifier):
    """A classifier that adds tanh units one at a time, each fed by the inputs and by all earlier units.

    A pool of candidates is trained to correlate with the present residuals. The best joins and is frozen, and
    only the output layer is trained again. The published rule climbs the covariance; this one divides it by
    the spread of what the candidate adds to the existing units, which needs fewer of them on smooth data.
    Choose it to have the size found for you, or for winding boundaries. It scales the inputs itself. A unit
    costs up to 200 steps of rows x (inputs + units) x (candidates + outputs); candidates see 4,000 rows.

    Parameters
    ----------
    n_units : the hidden units; growth ends sooner if every row is right. "auto" finds the number on up to
        five held-out folds, or with under 20 distinct rows, grows until all are right. Labels that
        look like noise get none.
    max_units : a cap for "auto".
    n_candidates : the size of the pool.

    Attributes
    ----------
    n_units_, loss_curve_ : the hidden units, and the training error with 0, 1, 2, ... of them.
    hidden_weights_, output_weights_ : on a 1, the scaled inputs and the earlier units, in that order.
    report_ : solver, iterations (the units), loss, stopped, and any expected_accuracy.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> CascadeCorrelation().fit(X, y).predict(X).tolist()
    [0, 1, 1, 0]
    """

    _least_rows_to_hold_out = 20

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        given = self._examples(X, y, sample_weight)
        report, error = self._grow(given, merged(given), labels=True)
        if error is not None:
            report |= {"expected_accuracy": 1 - error, "baseline_accuracy": commonest_share(given)}
        self._report(report)
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        sums = self._sums(self._queries(X))
        return np.asarray(expit(np.hstack([-sums, sums])) if sums.shape[1] == 1 else softmax(sums, axis=1))


class CascadeRegressor(NumericTargets, _Cascade):
    """`CascadeCorrelation` for numbers, with the same arguments. Its linear outputs are solved exactly.

    Errors in `loss_curve_` are shares of the targets' variance, and growth ends at 1e-7. "auto" holds rows
    out if there are 10 or more, and then gives `report_["expected_rmse"]` for a single target.

    >>> x = np.linspace(-3, 3, 100)[:, None]
    >>> CascadeRegressor(8).fit(x, np.sin(x[:, 0])).predict([[1.0]]).round(2)
    array([0.84])
    """

    _least_rows_to_hold_out = 10

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        self._forget()
        rows, targets = self._training_data(X, y)
        given = weighted_examples(
            np.asarray(rows, float), targets, trusted_weights(self, rows, targets, sample_weight)
        )
        distinct = merged(given)
        self.level_, self.size_ = moments(distinct.targets, distinct.importance)
        scaled = Examples(distinct.inputs, (distinct.targets - self.level_) / self.size_, distinct.importance)
        report, error = self._grow(given, scaled, labels=False)
        report["target_std"] = (self.size_ * (np.ptp(distinct.targets, axis=0) > 0)).tolist()
        if error is not None and len(self.size_) == 1:
            report["expected_rmse"] = (self.size_ * np.sqrt(error)).tolist()
        self._report(report)
        return self

    def predict(self, X: ArrayLike) -> Array:
        sums = self._sums(self._queries(X))
        return self._shaped(self.level_ + self.size_ * sums)
