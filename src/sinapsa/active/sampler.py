"""Ask and tell."""

from dataclasses import dataclass
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from sinapsa.active.box import Box, usable
from sinapsa.active.designs import DESIGNS, design_points, opening_size
from sinapsa.active.networks import LeaveOneOut, choose_network, observed
from sinapsa.active.planner import Planner, estimate_error
from sinapsa.active.probes import Probes, stratified
from sinapsa.arguments import one_of
from sinapsa.compute.arrays import Array
from sinapsa.compute.threads import serial_blas
from sinapsa.estimators.seeds import draw_seed
from sinapsa.rbf.hyperparameters import Selection
from sinapsa.rbf.regressor import RBFRegressor

MOST_SAMPLES = 10_000
# The samples grow by these factors between solves, and between choices of kernel. Both cost the cube of
# the samples, so growing by a factor keeps the total within a few times the last.
_SOLVE_GROWTH, _TUNE_GROWTH = 1.03, 1.25
_EXPLORE_EVERY = 10


def check_count(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= MOST_SAMPLES:
        raise ValueError(f"{name} must be a whole number from {least} to {MOST_SAMPLES:,}; got {value!r}.")
    return int(value)


@dataclass(eq=False)
class _Stage:
    """A network of the first samples, and what has been worked out from it."""

    network: LeaveOneOut
    tuned_at: int
    """The samples when its kernel was chosen."""
    solved_at: int
    """The answers, failures included, when it was solved."""
    planner: Planner | None = None
    error: Array | None = None
    successor: "_Stage | None" = None


class ActiveSampler:
    """Chooses where to evaluate a function next, for callers who run the evaluations themselves.

    After a space-filling opening, each point x maximises the fall in the integral of s(z) P(z) over the
    box, where P is the network's posterior variance given x and every pending point, and s the size of
    the leave-one-out residuals near z. One point in ten goes to the largest gap instead. A point costs
    time quadratic in the samples, on average. `approximate` runs the whole loop.

    Parameters
    ----------
    bounds : (low, high) or (low, high, "log") for each input, as a list or as a dictionary by name.
    design : "active", or "sobol", "random" or "grid" for points that ignore the answers.
    budget : the most points in the grid; the other designs need none.
    random_state : the same seed and the same asks and tells give the same points, whatever is read between.

    Attributes
    ----------
    X, y : the successful samples, in the order told, less exact copies. y is flat if the answers were.
    pending, failed : the points not yet answered, and those answered with NaN or infinity.

    Examples
    --------
    >>> sampler = ActiveSampler([(0, 3)])
    >>> for _ in range(6):
    ...     X = sampler.ask(5)
    ...     sampler.tell(X, np.sin(X[:, 0]))
    >>> sampler.model.predict([[1.0]]).round(4), bool(sampler.error < 1e-4)
    (array([0.8415]), True)
    """

    def __init__(
        self, bounds: Any, *, design: str = "active", budget: int | None = None, random_state: Any = 0
    ) -> None:
        one_of("design", design, DESIGNS)
        self.box, self.design = Box.read(bounds), design
        self.budget = None if budget is None else check_count("budget", budget)
        if isinstance(random_state, np.random.Generator):
            random_state = random_state.integers(2**31)
        self._seed = draw_seed(random_state)
        self._rng = np.random.default_rng([self._seed, 1])
        self.X, self.failed, self.pending = np.empty((3, 0, self.box.inputs))
        self._y, self._flat = np.empty((0, 1)), True
        self._listed, self._drawn = self._list(opening_size(self.box.inputs)), 0
        # Only `ask` moves the stage that steers, so reading the model or the error cannot move later points.
        self._steering: _Stage | None = None
        self._reported: _Stage | None = None
        self._model: RBFRegressor | None = None
        self._covered = False
        self._seen: set[bytes] = set()

    @property
    def y(self) -> Array:
        return self._y[:, 0] if self._flat else self._y

    def ask(self, n: int = 1) -> Array:
        """`n` new points, (n, inputs), which stay pending until told. A finished grid gives fewer."""
        first = len(self.pending)
        for _ in range(check_count("n", n, 0)):
            point = self._next_point()
            if point is None:
                break
            self.pending = np.vstack([self.pending, point])
        return self.pending[first:].copy()

    def tell(self, X: ArrayLike, y: ArrayLike) -> None:
        """Answers, in any order, for asked points or any others. NaN or infinity records a failure.

        X is (points, inputs) and y is (points,) or (points, outputs); or X is one point and y its answer.
        """
        points, values = self.box.rows(X), np.array(y, dtype=float)
        if not len(points) and not values.size:
            return
        if values.ndim == 0 or (values.ndim == 1 and len(points) == 1 < len(values)):
            values = values[None]
        if values.ndim > 2 or len(values) != len(points) or not values.size:
            raise ValueError(
                f"y must have one row for each of {len(points)} points; its shape is {values.shape}."
            )
        flat, values = values.ndim == 1, values.reshape(len(points), -1)
        good = usable(values).all(axis=1)
        if good.any():
            if not len(self.X):
                self._y, self._flat = values[:0], flat
            if values.shape[1] != self._y.shape[1]:
                raise ValueError(
                    f"y has {values.shape[1]} outputs, but earlier answers had {self._y.shape[1]}."
                )
            if len(self.X) + good.sum() > MOST_SAMPLES:
                raise ValueError(f"A sampler holds at most {MOST_SAMPLES:,} samples.")
            # A copy would vouch for its twin in the leave-one-out error.
            fresh = [row for row in np.flatnonzero(good) if self._is_new(points[row], values[row])]
            self.X, self._y = np.vstack([self.X, points[fresh]]), np.vstack([self._y, values[fresh]])
            self._model = None
        self.failed = np.vstack([self.failed, points[~good]])
        self.cancel(points)

    def _is_new(self, point: Array, answer: Array) -> bool:
        before = len(self._seen)
        self._seen.add(point.tobytes() + answer.tobytes())
        return len(self._seen) > before

    def cancel(self, X: ArrayLike) -> None:
        """Withdraw pending points that will never be answered, so that their places are free again."""
        points = self.box.rows(X)
        if len(self.pending) and len(points):
            # Points come back through files and job queues with their last digits rounded off.
            gaps, rows = KDTree(self.box.unit(self.pending)).query(self.box.unit(points), p=np.inf)
            self.pending = np.delete(self.pending, rows[gaps < 1e-4], axis=0)

    @property
    def model(self) -> RBFRegressor:
        """The network of all the samples, in the inputs' own units."""
        if len(self.X) < 2:
            raise ValueError(f"A model needs at least 2 successful samples; there are {len(self.X)}.")
        if self._model is None:
            self._reported = self._retuned(self._steering, final=True)
            network = self._reported.network
            self._model = RBFRegressor(outliers=None).fit_selected(
                [(range(self._y.shape[1]), Selection(network.hyperparameters))], self.X, self.y
            )
            self._model.report_ |= {
                "expected_rmse": np.atleast_1d(self.error).tolist(),
                "noise": network.noise.tolist(),
                "error_method": "leave-one-out residuals, integrated over the bounds",
            }
        return self._model

    @property
    def error(self) -> Any:
        """The estimated RMSE over the box: a number, or one for each output.

        It is infinite until the samples cover the box, and is renewed when they have grown by 3% or
        `model` is read. It leaves out noise, and regions where the function fails.
        """
        if not self._covers():
            return self._shaped(np.full(self._y.shape[1], np.inf))
        stage = self._reported = self._current(self._reported)
        if stage.error is None:
            X = self.X[: len(stage.network.residuals)]
            with serial_blas():
                stage.error = estimate_error(self.box, X, stage.network, self._probes(X))
        return self._shaped(stage.error)

    @property
    def noise(self) -> Any:
        """The estimated standard deviation of the noise in each output; 0 where none is seen."""
        return self._shaped(np.array(self.model.report_["noise"]))

    def _shaped(self, by_output: Array) -> Any:
        return float(by_output[0]) if self._flat else by_output.copy()

    def _list(self, count: int) -> Array:
        points = design_points(self.design, self.box.inputs, self.budget, self._seed)
        return self.box.raw(np.array(list(islice(points, count))))

    def _next_point(self) -> Array | None:
        known, opening = np.concatenate([self.X, self.failed, self.pending]), opening_size(self.box.inputs)
        if self.design == "active" and len(known) >= opening and len(self.X) >= opening // 2:
            with serial_blas():
                planner = self._plan()
                explores = len(known) % _EXPLORE_EVERY == 0 or not self._covers()
                return self.box.raw(planner.explore() if explores else planner.refine())
        # Passing over known points is what lets a resumed run go on where it stopped.
        while True:
            if self._drawn == len(self._listed):
                self._listed = self._list(2 * self._drawn)
            if self._drawn == len(self._listed):
                return None
            point, self._drawn = self._listed[self._drawn], self._drawn + 1
            if not (known == point).all(axis=1).any():
                return point

    def _covers(self) -> bool:
        """Whether the answers leave no gap much larger than the opening would."""
        inputs = self.box.inputs
        if (
            not self._covered
            and len(self.X) >= opening_size(inputs) - len(self.failed)
            and len(self.X) > inputs + 4
        ):
            opening = np.array(list(islice(design_points("sobol", inputs, None, 0), opening_size(inputs))))
            probes = stratified(opening, np.random.default_rng(0))[0]
            answered = self.box.unit(np.concatenate([self.X, self.failed]))
            gaps = [KDTree(points).query(probes)[0].max() for points in (answered, opening)]
            self._covered = bool(gaps[0] < (1 + 1.5 / inputs**0.5) * gaps[1])
        return self._covered

    def _probes(self, X: Array, pending: Array | None = None) -> Probes:
        # Only planning draws on the sampler's generator, so reading the error does not move later points.
        rng = np.random.default_rng(self._seed) if pending is None else self._rng
        waiting = X[:0] if pending is None else pending
        return Probes.among(self.box.unit(X), self.box.unit(self.failed), self.box.unit(waiting), rng)

    def _retuned(self, last: _Stage | None, final: bool) -> _Stage:
        with serial_blas():
            shares = self._probes(self.X).shares(len(self.X))
            network = choose_network(self.box, self.X, self._y, shares, last.network if last else None, final)
        return _Stage(network, len(self.X), len(self.X) + len(self.failed))

    def _current(self, last: _Stage | None) -> _Stage:
        """`last`, or its successor if the samples have grown enough. Reads do not affect it."""
        answers = len(self.X) + len(self.failed)
        if last and last.successor and last.successor.solved_at == answers:
            return last.successor
        if last is None or len(self.X) >= _TUNE_GROWTH * last.tuned_at:
            stage = self._retuned(last, final=self.design != "active")
        elif answers < _SOLVE_GROWTH * last.solved_at + 1:
            return last
        else:
            with serial_blas():
                network = LeaveOneOut.of(last.network.hyperparameters, observed(self.X, self._y))
            stage = _Stage(network, last.tuned_at, answers)
        if last and last is self._steering:
            last.successor = stage
        return stage

    def _plan(self) -> Planner:
        stage = self._current(self._steering)
        if stage is not self._steering:
            self._steering = self._reported = stage
        if stage.planner is None or stage.planner.left <= 0:
            solved = len(stage.network.residuals)
            X, pending = self.X[:solved], np.concatenate([self.X[solved:], self.pending])
            probes = self._probes(X, pending)
            stage.planner = Planner(
                self.box, X, self._y[:solved], self.failed, pending, stage.network, probes, self._rng
            )
        return stage.planner
