"""From the targets to the values that the network fits, and back."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sinapsa.compute.arrays import Array, Record
from sinapsa.compute.expression import Expr, apply, vector, where

# Far outside the data a logarithm, or its variance, can pass what a double holds.
_LARGEST_LOG, _LARGEST_LOG_VARIANCE = 700, 16


@dataclass(frozen=True, eq=False)
class TargetMap(Record):
    """Arrays have the outputs on their last axis."""

    logged: NDArray[np.bool_]
    """For each output, whether its logarithm is fitted."""

    @cached_property
    def active(self) -> bool:
        return bool(self.logged.any())

    def __call__(self, targets: Array) -> Array:
        return np.log(targets, out=targets.copy(), where=self.logged) if self.active else targets

    def inverse(self, values: Array) -> Array:
        """It is monotone, and so takes quantiles to quantiles."""
        return (
            np.where(self.logged, np.exp(np.minimum(values, _LARGEST_LOG)), values) if self.active else values
        )

    def slope(self, values: Array) -> Array:
        """The derivative of `inverse`."""
        return np.where(self.logged, self.inverse(values), 1.0)

    def errors(self, values: Array, residuals: Array) -> Array:
        """Residuals about these values, in the targets' own units."""
        if not self.active:
            return residuals
        return np.where(self.logged, self.inverse(values) - self.inverse(values - residuals), residuals)

    def smearing(self, residuals: Array, weights: Array) -> Array:
        """Duan's shift of the values, after which `inverse` gives the mean and not the median."""
        shares = weights / weights.sum()
        centered = np.minimum(residuals - shares @ residuals, _LARGEST_LOG)
        return np.log(shares @ np.exp(centered * self.logged)) * self.logged

    def variances(self, means: Array, variances: Array) -> Array:
        """Of targets with these means, from those of normal values."""
        if not self.active:
            return variances
        with np.errstate(over="ignore"):
            return np.where(
                self.logged, means**2 * np.expm1(variances.clip(max=_LARGEST_LOG_VARIANCE)), variances
            )

    def correlations(self, correlations: Array, variances: Array, output: int) -> Array:
        """Among one output's targets, from those among normal values with these variances."""
        if not self.logged[output]:
            return correlations
        stds = np.sqrt(variances.clip(1e-150, _LARGEST_LOG_VARIANCE))
        sizes = np.sqrt(np.expm1(stds**2))
        return np.expm1(correlations * stds * stds[:, None]) / sizes / sizes[:, None]

    def expression(self, values: Expr) -> Expr:
        """`inverse` as exported code."""
        if not self.active:
            return values
        undone = apply("minimum", values, _LARGEST_LOG).exp()
        if not self.logged.all():
            undone = where(vector("logged", self.logged, values.axis), "equal", 1, undone, values)
        return undone.named("means", "undo the logarithm of the target")
