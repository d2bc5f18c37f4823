"""The variance of a fitted function, where its kernel is read as a covariance."""

from collections.abc import Callable

from sinapsa.compute.arrays import Array
from sinapsa.solvers.dense import Cholesky
from sinapsa.solvers.system import System


def variance_function(system: System, powers, exact: bool) -> Callable[[Array, Array], Array]:
    return Cholesky(system).variance
