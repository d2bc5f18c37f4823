"""What the regressor and the classifier share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier

from sinapsa.compute.arrays import Array, Indices, sample_rows
from sinapsa.compute.progress import showing_progress
from sinapsa.estimators.checks import check_groups, check_sample_weight
from sinapsa.estimators.interface import NetworkEstimator
from sinapsa.estimators.merging import merge_rows
from sinapsa.estimators.observations import Observations
from sinapsa.estimators.region import Region
from sinapsa.estimators.seeds import draw_seed
from sinapsa.rbf.choices import Choices, read_choices
from sinapsa.rbf.embedding import Embedding, read_embedding
from sinapsa.rbf.fitting import fit_network
from sinapsa.rbf.network import Network
from sinapsa.rbf.paths import Fit
from sinapsa.rbf.relevance import relevance
from sinapsa.rbf.tuning.search import Tuned


class BaseRBF(NetworkEstimator):
    random_state: Any
    verbose: bool
    network_: Network
    # Defaults for models saved without these.
    periodic: Any = None
    sphere: Any = None
    embedding_: Embedding | None = None

    def _fit_targets(
        self,
        X: Array,
        targets: Array,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        tuned: Tuned | None = None,
    ) -> tuple[Fit, Observations, Array]:
        """Fit the network. Also returns the samples that the fit's arrays are for, and each row's
        held-out value."""
        # A fit that fails must not leave the old network behind the new number of inputs.
        self.__dict__.pop("network_", None)
        weights = check_sample_weight(sample_weight, len(X))
        choices, seed = self._read_arguments(X, weights)
        points, slack = self._embed(X), np.zeros((1, 2))
        if self.embedding_:
            self.embedding_.level(points, np.flatnonzero(weights))
            slack = np.outer(self.embedding_.rounding, [-1, 1])
        merged, record_of_row = merge_rows(points, targets, weights)
        with showing_progress(self.verbose):
            if groups is None:
                fit, samples = fit_network(merged, choices, seed, tuned), merged
            else:
                from sinapsa.rbf.groups import fit_groups, grouped_rows, warn_of_lone_classes

                codes = check_groups(groups, len(X))
                grouped, record_of_row = grouped_rows(merged, record_of_row, weights, codes)
                if hasattr(self, "classes_"):
                    warn_of_lone_classes(grouped, self.classes_)
                fit, samples = fit_groups(merged, grouped, choices, seed, tuned), grouped.samples
        region = Region.around(points, merged.bounds + slack, np.sort(merged.rows))
        rows, typical = int(np.count_nonzero(weights)), X[merged.rows[sample_rows(len(merged), 10_000)]]
        self._keep(fit, region, typical, rows, rows - len(merged))
        if samples.categorical and samples.repeats.any():
            self.report_["error_method"] += ", for new rows at the same input values"
        return fit, samples, self._row_values(fit, samples, points, record_of_row)

    def _read_arguments(self, X: Array, weights: Array) -> tuple[Choices, int]:
        """The choices and the seed. Sets the embedding."""
        self.embedding_ = self._read_embedding(X, weights)
        choices = read_choices(self.get_params(deep=False), X.shape[1], is_classifier(self), self.embedding_)
        return choices, draw_seed(self.random_state)

    def _keep(self, fit: Fit, region: Region, typical: Array, rows: int, merged_rows: int) -> None:
        self.network_, self.region_ = fit.network, region
        self.typical_ = np.quantile(typical.astype(float), 0.5, axis=0, method="lower")
        self.report_ = {
            "rows": rows,
            "merged_rows": merged_rows,
            **fit.network.settings.describe(self.width_),
            **fit.report,
            "optimism": fit.optimism,
        }

    def _read_embedding(self, X: Array, weights: Array) -> Embedding | None:
        if self.periodic is None and self.sphere is None:
            return None
        used = X[weights > 0]
        bounds = np.column_stack([used.min(axis=0), used.max(axis=0)]).astype(float)
        return read_embedding(self.periodic, self.sphere, bounds, getattr(self, "feature_names_in_", ()))

    def _embed(self, X: Array) -> Array:
        return self.embedding_(X) if self.embedding_ else X

    def _points(self, X: ArrayLike) -> Array:
        return self._embed(self._queries(X))

    def _values_and_slopes(self, X: ArrayLike, with_values: bool = True) -> tuple[Any, Array]:
        """The network's values, and its slopes along the user's inputs."""
        queries = self._queries(X)
        points = self._embed(queries)
        slopes = self.network_.gradient(points)
        values = self.network_.values(points) if with_values else None
        return values, self.embedding_.chain(queries, slopes) if self.embedding_ else slopes

    def _row_values(self, fit: Fit, samples: Observations, X: Array, record_of_row: Indices) -> Array:
        values, unused = fit.held_out(samples)[0][record_of_row], record_of_row < 0
        if unused.any():
            values[unused] = fit.network.values(X[unused])
        return values

    @property
    def relevance_(self) -> Array:
        """Each input's share of the variation in the output, interactions included. The shares sum to 1."""
        network, embedding = self.network_, self.embedding_
        if embedding is None:
            return network.relevance
        centers = embedding.restore(network.settings.raw(network.centers))
        return relevance(lambda X: network.values(embedding(X)), centers)

    @property
    def bounds_(self) -> Array:
        """The least and greatest training value of each input, shape (inputs, 2)."""
        return (self.embedding_ or self.region_).bounds

    @property
    def kernel_(self) -> str:
        return self.network_.settings.kernel.terms[0].profile

    @property
    def width_(self) -> Array:
        """Each input's width in its own units; for a warped input, the mean over its range."""
        widths = self.network_.settings.widths
        return self.embedding_.gather_widths(widths) if self.embedding_ else widths

    @property
    def smoothing_(self) -> float:
        return self.network_.settings.smoothing
