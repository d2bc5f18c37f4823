"""What the regressor and the classifier share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.progress import showing_progress
from sinapsa.estimators import check_sample_weight
from sinapsa.rbf.choices import read_choices
from sinapsa.rbf.fitting import fit_network
from sinapsa.rbf.interface import NetworkEstimator
from sinapsa.rbf.merging import merge_rows
from sinapsa.rbf.network import Network
from sinapsa.rbf.paths import Fit
from sinapsa.rbf.region import Region
from sinapsa.rbf.samples import Samples
from sinapsa.rbf.tuning.search import Tuned
from sinapsa.solvers.system import sample_rows


class BaseRBF(NetworkEstimator):
    random_state: Any
    verbose: bool
    network_: Network

    def _fit_targets(
        self, X: Array, targets: Array, sample_weight: ArrayLike | None, tuned: Tuned | None = None
    ) -> tuple[Fit, Samples, Array]:
        """Fit the network. Also returns the samples, and each row's leave-one-out value."""
        # A fit that fails must not leave the old network behind the new number of inputs.
        self.__dict__.pop("network_", None)
        choices = read_choices(self.get_params(deep=False), X.shape[1], labels=is_classifier(self))
        weights = check_sample_weight(sample_weight, len(X))
        samples, record_of_row = merge_rows(X, targets, weights)
        seed = int(check_random_state(self.random_state).randint(2**31))
        with showing_progress(self.verbose):
            fit = fit_network(samples, choices, seed, tuned)
        self.network_, self.region_ = fit.network, Region.around(X, samples.bounds, np.sort(samples.rows))
        self.typical_ = np.quantile(
            samples.points(sample_rows(len(samples), 10_000)), 0.5, axis=0, method="lower"
        )
        rows = int(np.count_nonzero(weights))
        self.report_ = {
            "rows": rows,
            "merged_rows": rows - len(samples),
            **fit.network.settings.describe(),
            **fit.report,
            "optimism": fit.optimism,
        }
        if samples.categorical and samples.repeats.any():
            self.report_["error_method"] += ", for new rows at the same input values"
        return fit, samples, self._row_values(fit, samples, X, record_of_row)

    def _row_values(self, fit: Fit, samples: Samples, X: Array, record_of_row: Indices) -> Array:
        values, unused = fit.held_out(samples)[0][record_of_row], record_of_row < 0
        if unused.any():
            values[unused] = fit.network.values(X[unused])
        return values

    @property
    def relevance_(self) -> Array:
        """Each input's share of the variation in the output, interactions included. The shares sum to 1."""
        return self.network_.relevance

    @property
    def kernel_(self) -> str:
        return self.network_.settings.kernel.terms[0].profile

    @property
    def width_(self) -> Array:
        """Each input's width in its own units; for a warped input, the mean over its range."""
        return self.network_.settings.widths

    @property
    def smoothing_(self) -> float:
        return self.network_.settings.smoothing
