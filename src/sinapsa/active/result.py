"""What `approximate` returns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import ArrayLike

from sinapsa.active.box import Box
from sinapsa.active.checkpoint import Run
from sinapsa.compute.arrays import Array, Indices
from sinapsa.rbf.regressor import RBFRegressor


@dataclass(frozen=True, eq=False)
class Approximation:
    """A network and the samples behind it.

    Attributes
    ----------
    model : an `RBFRegressor`; if the bounds had names, inside a `TableModel` that keeps them.
    X, y : the successful samples: starting samples first, then the calls in the order they finished.
    error, noise : the estimated RMSE over the box, and the noise's standard deviation, for each output.
    outliers : the rows of X and y that the model leaves out as gross errors.
    suspects : the rows that stand out as much but are trusted, as a least or greatest value that no sample
        is near enough to refute.
    stopped : "budget", "tol", "time_limit", or "design" when a grid was complete.
    runs : every call, with `x`, `y`, `message` and `seconds`. A failed one has None for `y`.
    """

    model: Any = field(repr=False)
    X: Array = field(repr=False)
    y: Array = field(repr=False)
    error: Any
    noise: Any
    stopped: str
    runs: tuple[Run, ...] = field(repr=False)
    box: Box = field(repr=False)
    outliers: Indices
    suspects: Indices

    @property
    def failures(self) -> list[Run]:
        return [run for run in self.runs if run.y is None]

    def run_numbers(self, rows: Iterable[int]) -> list[int | None]:
        """The call, counted from 1, behind each of these rows of X; None for a starting sample."""
        numbered = reversed(list(enumerate(self.runs, 1)))
        numbers = {sample_key(run.x, run.y): number for number, run in numbered if run.y is not None}
        return [numbers.get(sample_key(self.X[row], self.y[row])) for row in rows]

    @property
    def converged(self) -> bool:
        return self.stopped == "tol"

    @property
    def report_(self) -> dict[str, Any]:
        return self.model.report_

    def predict(self, Q: ArrayLike, return_std: bool = False, **options: bool) -> Any:
        """As the model's, at points of shape (n, inputs), or with one input (n,)."""
        return self.model.predict(self.box.rows(Q, "Q"), return_std, **options)


def sample_key(x: Array, y: Any) -> bytes:
    """Tells samples apart, even two at one point."""
    return x.tobytes() + y.tobytes()


def with_names(model: RBFRegressor, names: Sequence[str], outputs: Sequence[str] | None = None) -> Any:
    """The model as `sinapsa fit` would save it. Unnamed outputs are y, or y1, y2 and so on."""
    from sinapsa.tables.model import numeric_model, output_names

    return numeric_model(model, names, outputs or output_names(len(model.report_["expected_rmse"]), names))
