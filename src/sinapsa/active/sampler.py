"""Ask and tell."""

from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from sinapsa.active.box import Box, usable
from sinapsa.active.designs import DESIGNS, design_points, opening_size
from sinapsa.active.final_model import fit_model
from sinapsa.active.planner import Planner
from sinapsa.active.probes import Probes, stratified
from sinapsa.active.stages import Answers, Stage
from sinapsa.arguments import one_of, unmasked
from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.threads import serial_blas
from sinapsa.estimators.seeds import draw_seed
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


class ActiveSampler:
    """Chooses where to evaluate a function next, for callers who run the evaluations themselves.

    After a space-filling opening, each point x maximises the fall in the integral of s(z) P(z) over the
    box, where P is the network's posterior variance given x and every pending point, and s the size of
    the leave-one-out residuals near z. One point in ten goes to the largest gap instead, and a few go
    beside a run that stands out, to tell a peak from noise or a gross error. A point costs time quadratic
    in the samples, on average. `approximate` runs the whole loop.

    Parameters
    ----------
    bounds : (low, high) or (low, high, "log") for each input, as a list or as a dictionary by name.
    design : "active", or "sobol", "random" or "grid" for points that ignore the answers.
    budget : the most points in the grid; the other designs need none.
    random_state : the same seed and the same asks and tells give the same points, whatever is read between.

    Attributes
    ----------
    X, y : the successful samples, in the order told, less exact copies. y is flat if the answers were.
        They include the `outliers`.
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
        self._steering: Stage | None = None
        self._reported: Stage | None = None
        self._suspects = np.zeros(0, np.intp)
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
        points, values = self.box.rows(X), np.array(unmasked("y", y, blanks=True), dtype=float)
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
        """The network of all the samples but the `outliers`, in the inputs' own units."""
        if len(self.X) < 2:
            raise ValueError(f"A model needs at least 2 successful samples; there are {len(self.X)}.")
        if self._model is None:
            with serial_blas():
                stage = self._reported = Stage.tuned(self._answers, self._steering, final=True)
            self._model = fit_model(stage, self._flat, np.atleast_1d(self.error))
            self._suspects = np.setdiff1d(stage.screening.suspects, stage.screening.outliers)
        return self._model

    @property
    def error(self) -> Any:
        """The estimated RMSE over the box: a number, or one for each output.

        It is infinite until the samples cover the box, and is renewed when they have grown by 3% or
        `model` is read, so its value can depend on what was read before. It leaves out noise, outliers, and
        regions where the function fails.
        """
        if not self._covers():
            return self._shaped(np.full(self._y.shape[1], np.inf))
        with serial_blas():
            self._reported = self._current(self._reported)
            return self._shaped(self._reported.error)

    @property
    def noise(self) -> Any:
        """The noise's standard deviation in each output, as a root mean square over the box; 0 if unseen."""
        return self._shaped(np.array(self.model.report_["noise"]))

    @property
    def outliers(self) -> Indices:
        """The rows of `X` and `y` that `model` leaves out as gross errors."""
        return self.model.outliers_ if len(self.X) > 1 else np.zeros(0, np.intp)

    @property
    def suspects(self) -> Indices:
        """The rows that stand out as much, but that `model` trusts: each holds a least or greatest value,
        and no sample is near enough to refute it."""
        if len(self.X) > 1:
            _ = self.model
        return self._suspects.copy()

    @property
    def _answers(self) -> Answers:
        return Answers(self.box, self.X, self._y, self.failed, self._seed)

    def _shaped(self, by_output: Array) -> Any:
        return float(by_output[0]) if self._flat else by_output.copy()

    def _list(self, count: int) -> Array:
        points = design_points(self.design, self.box.inputs, self.budget, self._seed)
        return self.box.raw(np.array(list(islice(points, count))))

    def _next_point(self) -> Array | None:
        known, opening = np.concatenate([self.X, self.failed, self.pending]), opening_size(self.box.inputs)
        if self.design == "active" and len(known) >= opening and len(self.X) >= opening // 2:
            with serial_blas():
                stage = self._current(self._steering)
                if stage is not self._steering:
                    self._steering = self._reported = stage
                if (twin := stage.twin(self._answers, self.pending, self._rng)) is not None:
                    return self.box.raw(twin)
                planner = self._plan(stage)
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

    def _current(self, last: Stage | None) -> Stage:
        """`last`, or a newer stage if the samples have grown enough or one of them is far off.

        The result depends only on `last` and the answers. So the stages that steer, which only `ask` moves,
        are the same whatever is read. The reported ones start from what was last read, and are not.
        """
        answers = self._answers
        if last and last.successor and last.successor.answers.size == answers.size:
            return last.successor
        if last is None or len(self.X) >= _TUNE_GROWTH * last.tuned_at:
            stage = Stage.tuned(answers, last, final=self.design != "active")
        elif answers.size >= _SOLVE_GROWTH * last.answers.size + 1 or last.is_upset_by(answers):
            stage = last.solved(answers)
        else:
            return last
        if last and last is self._steering:
            last.successor = stage
        return stage

    def _plan(self, stage: Stage) -> Planner:
        if stage.planner is None or stage.planner.left <= 0:
            pending = np.concatenate([self.X[len(stage.answers.X) :], self.pending])
            done, failed, waiting = map(self.box.unit, (self.X[stage.kept], self.failed, pending))
            probes = Probes.among(done, failed, waiting, self._rng)
            stage.planner = Planner(self.box, self.failed, pending, stage.parts[0].network, probes, self._rng)
        return stage.planner
