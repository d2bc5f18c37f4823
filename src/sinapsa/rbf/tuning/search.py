"""The race between forms of network."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from sinapsa.compute.arrays import Array, root_mean_square, sample_rows
from sinapsa.compute.progress import stage
from sinapsa.compute.threads import parallel_map, serial_blas
from sinapsa.estimators.observations import Observations
from sinapsa.kernels.polynomials import monomial_powers
from sinapsa.rbf.choices import Choices
from sinapsa.rbf.settings import Settings
from sinapsa.rbf.tuning.blocks import choose_blocks
from sinapsa.rbf.tuning.candidate import Candidate, Entry
from sinapsa.rbf.tuning.forms import Forms
from sinapsa.rbf.tuning.objective import SCALES, Objective, Problem, grouped, least_smoothing

# A step is not worth taking if it promises less than so many nats a row, within these limits.
_SETTLED_PER_ROW, _SETTLED_LIMITS = 0.003, (0.3, 1.5)
# For the race and for the finalists: the most rows taken whole, else the size and number of blocks.
_RACE_BLOCKS, _FINAL_BLOCKS = (400, 350, 8), (1400, 1000, 4)
# Below this, a step is mostly Python, and threads would only contend for it.
_LEAST_ROWS_FOR_THREADS = 150


@dataclass(frozen=True, eq=False)
class Tuned:
    settings: Settings
    optimism: float = 1.0
    relative_error: float = 0.0
    """The leave-one-out error seen in tuning, over the standard deviation of the fitted values."""
    variance: float = 1.0
    """The kernel's variance, over that of the fitted values."""


def tune(samples: Observations, choices: Choices, seed: int, radial_only: bool, local: bool) -> Tuned:
    """`local` says whether the network will have a centre at every row, and so can use fine detail."""
    with serial_blas(), stage("Choosing the kernel") as show, np.errstate(all="ignore"):
        return _Search(samples, choices, seed, radial_only, local).run(show)


class _Search:
    def __init__(
        self, samples: Observations, choices: Choices, seed: int, radial_only: bool, local: bool
    ) -> None:
        self.samples, self.choices, self.seed, self.local = samples, choices, seed, local
        spread = samples.points(sample_rows(len(samples), 5000)).std(axis=0)
        self._look(
            np.where((spread > 0) & (np.ptp(samples.bounds, axis=1) > 0), 1 / spread, 0), *_RACE_BLOCKS
        )
        self.forms = Forms(choices, len(spread), bool(self.problem.positive.any()), radial_only)

    def _look(self, scales: Array, whole: int, size: int, count: int) -> None:
        size = len(self.samples) if len(self.samples) <= whole else size
        blocks = choose_blocks(self.samples, scales, size, count, self.seed, self.local)
        choices = self.choices
        self.problem = Problem(
            self.samples, blocks, choices.width, choices.smoothing, choices.labels, choices.ties
        )

    def run(self, show: Callable[[float], None]) -> Tuned:
        openings = self.forms.openings()
        untuned = Objective(self.problem, openings[0].form)
        if not untuned.can_tune or (len(openings) == 1 and self.choices.all_fixed):
            return Tuned(self._settings(untuned, np.append(openings[0].start[:-1], -30.0)))
        if len(self.problem.rows) == len(self.samples) and (exact := self.forms.polynomial(self.problem)):
            return Tuned(
                self._settings(Objective(self.problem, exact), np.append(openings[0].start[:-1], -30.0))
            )
        field = self._race(openings, [], rounds=3)
        leader = _pick(field)
        if not np.isfinite(leader.score):
            # The fixed choices cannot meet the samples. The fit itself will say by how much.
            return Tuned(self._settings(untuned, openings[0].start))
        if fine := self.forms.fine_starts(leader, self.problem):
            # A kernel so narrow can also pose as the noise, so it has to predict better too.
            raced = self._race(fine, field, rounds=3)
            if raced[0] not in field and raced[0].error < 0.95 * leader.error:
                field, leader = raced, raced[0]
        show(0.2)

        in_blocks = len(self.problem.blocks) > 1
        if in_blocks:
            self._look(self._reach(leader), *_RACE_BLOCKS)
        field = self._race(self.forms.rivals(leader), [] if in_blocks else field, rounds=6)
        show(0.6)
        if np.isfinite(field[0].score):
            field = self._race(self.forms.variations(_pick(field), self.problem), field, rounds=6)
            leader = _pick(field)
        show(0.8)

        if in_blocks:
            finalists = [leader, *self._runner_up(leader, field)]
            self._look(self._reach(leader), *_FINAL_BLOCKS)
            final = _pick(self._race([finalist.entry for finalist in finalists], [], rounds=2))
            leader = final if np.isfinite(final.score) else leader
        # The later blocks are the neighbourhoods, whose error is that of the table's full density.
        dense = leader.residuals[len(leader.residuals) // 2 :]
        return Tuned(
            self._settings(leader.objective, leader.parameters),
            optimism=leader.optimism,
            relative_error=float(np.median(root_mean_square(dense))),
            variance=leader.variance,
        )

    def _race(self, entries: list[Entry], earlier: list[Candidate], rounds: int) -> list[Candidate]:
        """All candidates, best first. One rests once its promise cannot close the gap to the leader."""
        threaded = len(self.problem.rows) >= _LEAST_ROWS_FOR_THREADS
        field = earlier + parallel_map(lambda entry: Candidate(self.problem, entry), entries, threaded)
        settled = float(np.clip(_SETTLED_PER_ROW * len(self.problem.rows), *_SETTLED_LIMITS))
        for done in range(rounds):
            best, hope = min(c.score for c in field), 12 / (2 + done)
            running = [c for c in field if c.promise > settled and c.score - hope * c.promise < best + 3]
            running = sorted(running, key=lambda c: c.score - c.promise)[: max(2, len(field) - done)]
            # The untransformed form runs on while it may yet have the lower error: see `_pick`.
            hopeful = (1 + 4 / (1 + 2 * done)) * min(c.error for c in field)
            running += [
                c for c in _plain(field)[:1] if c not in running and c.promise > 1 and c.error < hopeful
            ]
            if not running:
                break
            parallel_map(partial(_advance_twice, settled), running, threaded)
        return sorted(field, key=lambda c: c.score)

    def _runner_up(self, leader: Candidate, field: list[Candidate]) -> list[Candidate]:
        """The best form under another stabiliser, if larger blocks might yet favour it."""
        close = leader.score + 0.02 * len(self.problem.rows)
        others = [c for c in field if c.form.stabilizer != leader.form.stabilizer and c.score < close]
        return [c for c in others if c.error < 1.05 * leader.error][:1]

    def _reach(self, leader: Candidate) -> Array:
        return leader.kernel.terms[0].inverse_length_scales / self.problem.span

    def _settings(self, objective: Objective, parameters: Array) -> Settings:
        low, span, varies = self.problem.low, self.problem.span, self.problem.varies
        if self.choices.labels and varies.any():
            # The widths that best fit indicators lie too far apart to classify best: halve their spread.
            parameters = parameters.copy()
            scales = grouped(parameters)[SCALES]
            scales[varies] = (scales[varies] + scales[varies].mean()) / 2
        _, kernel, smoothing, _ = objective.realize(parameters)
        powers = monomial_powers(len(low), objective.form.degree)
        smoothing = max(smoothing, least_smoothing(kernel, min(len(self.samples), 10_000)))
        settings = Settings(
            low, span, objective.bends(parameters), kernel, powers, smoothing, objective.logged
        )
        return settings.supported_by(self.samples)


def _advance_twice(settled: float, candidate: Candidate) -> None:
    candidate.advance()
    if candidate.promise > settled:
        candidate.advance()


def _plain(field: list[Candidate]) -> list[Candidate]:
    return [c for c in field if not c.form.log and not c.form.warp]


def _pick(field: list[Candidate]) -> Candidate:
    """The best evidence, unless it was won at the cost of accuracy.

    Bends and logarithms also gain evidence by evening out the noise, and smooth kernels by fitting near
    twins closely. Either can raise the error in the target's own units.
    """
    plain = _plain(field) or [c for c in field if not c.form.log] or field
    best = next(c for c in field if c is plain[0] or c.error <= 1.05 * plain[0].error)
    surer = [c for c in field if np.isfinite(c.score) and _clearly_closer(c, best)]
    best = min(surer, key=lambda c: c.error * c.optimism, default=best)
    return field[0] if _far_closer_when_dense(field[0], best) else best


def _far_closer_when_dense(one: Candidate, other: Candidate) -> bool:
    """Random blocks can be too sparse for any form to predict, and then drown the neighbourhoods' verdict."""
    problem = one.objective.problem
    if one is other or len(problem.rows) == len(problem.samples):
        return False
    dense = slice(len(problem.rows) // 2, None)
    return bool(one.row_errors[dense].sum() < 0.25 * other.row_errors[dense].sum())


def _clearly_closer(one: Candidate, other: Candidate) -> bool:
    """Whether leave-one-out error is lower by 2% and by two standard errors, row for row."""
    # With few rows for its parameters, a form's leave-one-out error is too flattered to overrule evidence.
    if one.optimism > 1.05 or not one.error * one.optimism < 0.98 * other.error * other.optimism:
        return False
    gains = other.row_errors * other.optimism**2 - one.row_errors * one.optimism**2
    return bool(gains.mean() > 2 * gains.std() / len(gains) ** 0.5)
