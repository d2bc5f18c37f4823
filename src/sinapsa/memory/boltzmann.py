"""The Boltzmann machine."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.utils.validation import check_is_fitted

from sinapsa.compute.arrays import Array, check_shape
from sinapsa.compute.lanes import LANES
from sinapsa.compute.memory import require_memory
from sinapsa.compute.progress import showing_progress
from sinapsa.compute.threads import for_rows, row_blocks, serial_blas
from sinapsa.memory import gibbs, patterns
from sinapsa.memory.base import BinaryMemory
from sinapsa.memory.patterns import Spins
from sinapsa.optimize import Adam, Stopping, minimize
from sinapsa.selforganizing import checks

MAX_UNITS, MAX_ENUMERATED, MAX_SWEEPS = 2000, 20, 1000
_RECALL_SWEEPS, _RECALL_ROWS = 50, 256


class BoltzmannMachine(BinaryMemory):
    """Stochastic -1/+1 units whose states have probability exp(-E / T) / Z, with E = -s'Ws / 2 - b's.

    Learning follows dw_ij = <s_i s_j> clamped to the data - <s_i s_j> running free, each phase annealed
    to T = 1, in steps of Adam. `fit(X)` learns the distribution of the rows, to complete or sample them.
    `fit(X, y)` learns y given X: the inputs stay clamped in both phases. Choose it for small problems that
    pairwise weights cannot hold, such as parity. A step costs 128 x sweeps x units^2; the limit is 2,000
    units.

    Parameters
    ----------
    hidden_units : 0 or more. "auto" is as many as the visible units, but from 8 to 32.
    connections : "full" joins every pair. "layered" leaves out the links from inputs to outputs, and
        "restricted" keeps only those between a visible and a hidden unit.
    n_iter : steps of learning, each on about 64 rows. All are taken.
    learning_rate : the first size of a step; it falls to about a tenth. "auto" is 0.3 / sqrt(units).
    sweeps : passes over the units in one annealing, up to 1,000.
    alpha : weight decay. It keeps the barriers between the patterns low enough to cross.

    Attributes
    ----------
    weights_, biases_ : (units, units) and (units,), in the order X, y, hidden.
    report_ : solver, iterations, loss (the root mean square gap between the phases), stopped.

    Examples
    --------
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> BoltzmannMachine(random_state=0).fit(X, [0, 1, 1, 0]).predict(X)
    array([0, 1, 1, 0])
    """

    def __init__(
        self,
        hidden_units: int | str = "auto",
        *,
        connections: str = "full",
        n_iter: int = 1000,
        learning_rate: float | str = "auto",
        sweeps: int = 20,
        alpha: float = 1e-3,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.hidden_units = hidden_units
        self.connections = connections
        self.n_iter = n_iter
        self.learning_rate = learning_rate
        self.sweeps = sweeps
        self.alpha = alpha
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the rows of X, or y given X. Each is 0/1, -1/+1 or boolean."""
        data, inputs = self._patterns(X).floats(), 0
        self.output_coding_, self.output_shape_ = None, None
        if y is not None:
            partners, inputs = patterns.read_partners(y, len(data)), data.shape[1]
            self.output_coding_ = partners.coding
            self.output_shape_ = () if np.shape(y) == (len(data),) else partners.spins.shape[1:]
            data = np.hstack([data, partners.spins])
        links, rng = self._links(inputs, data.shape[1]), checks.generator(self.random_state)
        steps, decay = checks.count("n_iter", self.n_iter), checks.number("alpha", self.alpha, 0, 1)
        phases = gibbs.Phases(data, inputs, links, _sweeps(self.sweeps), decay, rng)
        rate = 0.3 / len(links) ** 0.5 if checks.is_auto(self.learning_rate) else self.learning_rate
        # The rate cools after each step that looks worse, which is every other one.
        rule = Adam(checks.number("learning_rate", rate, 1e-9, 10), "all", cooling=0.1 ** (2 / steps))
        start = rng.normal(0, 0.3 / len(links) ** 0.5, len(phases.pairs[0]) + len(links))
        with showing_progress(self.verbose), serial_blas():
            outcome = minimize(phases, start, rule, Stopping(steps, tol=0))
        self.weights_, self.biases_ = phases.unpacked(outcome.weights)
        self.n_visible_, self.seed_ = data.shape[1], int(rng.integers(2**31))
        self.report_ = {
            "solver": "annealed phases",
            "iterations": len(outcome.errors),
            "loss": float(np.sqrt(np.mean(outcome.errors[-10:]))),
            "stopped": "end of the schedule",
        }
        return self

    def _links(self, inputs: int, visible: int) -> np.ndarray:
        checks.one_of("connections", self.connections, ("full", "layered", "restricted"))
        auto = min(max(visible, 8), 32)
        hidden = 0 if self.hidden_units == 0 else checks.count("hidden_units", self.hidden_units, auto)
        if visible + hidden > MAX_UNITS:
            raise ValueError(
                f"The machine would have {visible + hidden:,} units; the limit is {MAX_UNITS:,}."
            )
        if self.connections != "full" and not hidden:
            raise ValueError(f"connections={self.connections!r} needs hidden units.")
        links = np.ones((visible + hidden,) * 2, bool)
        links[:inputs, : visible if self.connections == "layered" else inputs] = False
        if self.connections == "restricted":
            links[:visible, :visible] = links[visible:, visible:] = False
        return links

    def recall(self, cues: ArrayLike, *, clamp: bool = False) -> np.ndarray:
        """The commonest outcome of 32 runs annealed to T = 0. NaN marks an unknown value.

        After `fit(X)`, the completed cue, whose known values are let go at the end to correct them, unless
        `clamp` holds them. After `fit(X, y)`, the output, coded as y was.
        """
        given = self._cues(cues)
        answers = self._in_runs(given.spins, self._commonest, quench=True, release=not clamp)
        if self.output_shape_ is None:
            return given.answer(answers)
        return given.answer(answers.reshape(len(answers), *self.output_shape_), self.output_coding_)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """`recall` with the known values held: the outputs, or the rows with their blanks filled."""
        return self.recall(X, clamp=True)

    def activity(self, cues: ArrayLike) -> Array:
        """Each unit's chance of being on at T = 1 with the cue clamped, from 32 runs: (cues, units)."""
        given = self._cues(cues)
        return given.shaped(self._in_runs(given.spins, lambda runs: (1 + runs.mean(axis=2)) / 2))

    def sample(
        self, n_samples: int = 1, *, temperature: float = 1.0, sweeps: int = 200, random_state: Any = None
    ) -> np.ndarray:
        """Rows drawn from the machine running free, each from an annealing of its own."""
        units, rng = self._joint("sample"), checks.generator(random_state)
        count, free = checks.count("n_samples", n_samples), np.ones(units, bool)
        require_memory(16.0 * count * self.n_visible_, "This sample", "Draw it in parts.")
        betas = gibbs.cooling(self.weights_, _sweeps(sweeps), _temperature(temperature))
        drawn = np.empty((count, self.n_visible_), np.int8)
        for rows in row_blocks(count, LANES * max(1, 2**17 // (units * len(betas)))):
            start = np.zeros((rows.stop - rows.start, units))
            states = gibbs.annealed(self.weights_, self.biases_, betas, start, free, rng)
            drawn[rows] = states[:, : self.n_visible_]
        return patterns.decoded(drawn, self.coding_)

    def distribution(self, temperature: float = 1.0) -> tuple[np.ndarray, Array]:
        """Every visible state, in counting order, and its exact probability. For up to 20 units in all."""
        units, visible = self._joint("distribution"), self.n_visible_
        if units > MAX_ENUMERATED:
            raise ValueError(f"{units} units are too many to enumerate; the limit is {MAX_ENUMERATED}.")
        states = 2 * np.indices((2,) * units, np.int8).reshape(units, -1).T - 1
        energies = [gibbs.energy(self.weights_, self.biases_, states[r]) for r in row_blocks(2**units, 2**14)]
        chances = softmax(-np.concatenate(energies) / _temperature(temperature)).reshape(2**visible, -1)
        return patterns.decoded(states[:: chances.shape[1], :visible], self.coding_), chances.sum(axis=1)

    def _units(self) -> int:
        units = len(self.weights_)
        check_shape("weights_", self.weights_, units, units)
        check_shape("biases_", self.biases_, units)
        return units

    def _joint(self, method: str) -> int:
        check_is_fitted(self)
        if self.output_shape_ is not None:
            raise ValueError(f"{method} needs a machine fitted without y; this one has no model of X.")
        return self._units()

    def _commonest(self, runs: Array) -> Array:
        shown = runs[:, 0 if self.output_shape_ is None else self.n_features_in_ : self.n_visible_]
        agreement = shown.transpose(0, 2, 1) @ shown / shown.shape[1]
        # Among equally common outcomes, the one most like the rest.
        votes = (agreement == 1).sum(axis=2) + agreement.mean(axis=2) / 2
        return shown[np.arange(len(shown)), :, votes.argmax(axis=1)]

    def _in_runs(self, cues: Spins, summary: Any, quench: bool = False, release: bool = False) -> Array:
        """`summary` of a pack of runs for each cue. All get the same draws, so no cue affects another."""
        units, length, joint = self._units(), cues.shape[1], self.output_shape_ is None
        betas = gibbs.cooling(self.weights_, _RECALL_SWEEPS)
        betas = np.concatenate([betas, gibbs.QUENCH]) if quench else betas
        draws = gibbs.uniform_draws(np.random.default_rng(self.seed_), 1, len(betas), units)

        def run(block: Spins) -> Array:
            states, free = np.zeros((len(block), units, LANES)), np.ones((len(block), units), bool)
            states[:, :length], free[:, :length] = block[..., None], joint & (block == 0)
            gibbs.sweep(self.weights_, self.biases_, betas, free, draws, states)
            if release and joint:
                gibbs.sweep(self.weights_, self.biases_, gibbs.QUENCH, np.ones_like(free), draws, states)
            return np.asarray(summary(states))

        def in_blocks(rows: slice) -> Array:
            return np.vstack([run(cues[rows][own]) for own in row_blocks(len(cues[rows]), _RECALL_ROWS)])

        return np.vstack(for_rows(in_blocks, len(cues), len(betas) * units * (2 * units + 50)))


def _sweeps(sweeps: Any) -> int:
    return int(checks.number("sweeps", checks.count("sweeps", sweeps), 2, MAX_SWEEPS))


def _temperature(temperature: Any) -> float:
    return checks.number("temperature", temperature, 1e-9)
