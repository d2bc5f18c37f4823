"""The networks of the samples so far: screened, tuned and solved, with what follows from them."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from sinapsa.active.box import Box
from sinapsa.active.leave_one_out import LeaveOneOut, unweighted
from sinapsa.active.networks import Selector, choose_network
from sinapsa.active.noise import ALIKE
from sinapsa.active.planner import Planner, estimate_error
from sinapsa.active.probes import Probes
from sinapsa.active.screening import FAR_BEYOND, GROSS, NONE, WITHIN, Screening, screen
from sinapsa.active.twins import Twins
from sinapsa.compute.arrays import Array, Indices

_MOST_TWINS = 4
# Outputs share their weights if the logarithms of their own are correlated by this much.
_LIKE_NOISE = 0.7


class Answers(NamedTuple):
    box: Box
    X: Array
    """Encoded, as are the failed points."""
    y: Array
    failed: Array
    seed: int

    @property
    def size(self) -> int:
        return len(self.X) + len(self.failed)

    def probes(self, rows: Indices) -> Probes:
        """With a generator of their own, so that reading the error does not move later points."""
        done, failed = self.box.relaxed.unit(self.X[rows]), self.box.relaxed.unit(self.failed)
        return Probes.among(self.box, done, failed, done[:0], np.random.default_rng(self.seed))


class Part(NamedTuple):
    outputs: Indices
    network: LeaveOneOut


@dataclass(eq=False)
class Stage:
    answers: Answers
    parts: list[Part]
    """A stage that steers has one, for all the outputs."""
    screening: Screening
    noise_checks: Indices
    """The runs whose twins will tell noise from detail."""
    tuned_at: int
    """The samples when the kernels were chosen."""
    final: bool
    planner: Planner | None = None
    successor: "Stage | None" = None
    _error: Array | None = field(default=None, repr=False)

    @classmethod
    def tuned(cls, answers: Answers, last: "Stage | None", final: bool, doubted: Indices = NONE) -> "Stage":
        box, X, y = answers[:3]

        @cache
        def selector(rows: tuple[int, ...]) -> Selector:
            return Selector(box, X[list(rows)], y[list(rows)], final)

        earlier = last.screening if last else Screening()
        doubted = np.setdiff1d(doubted, earlier.outliers)
        earlier = earlier._replace(suspects=np.union1d(earlier.suspects, doubted))
        screening, _ = screen(
            X, box.relaxed.unit(X), y, earlier, lambda rows: selector(tuple(rows)).network, final
        )
        kept = screening.kept(len(X))
        shares, parts, checks = answers.probes(kept).shares(len(kept)), [], [NONE]
        tips = np.isin(kept, np.r_[screening.peaks, screening.suspects]) & final
        for outputs, own in selector(tuple(kept)).groups:
            network, wanted = choose_network(own, shares, tips, last.network_of(outputs) if last else None)
            parts.append(Part(outputs, network))
            checks.append(kept[wanted])
        if len(parts) > 1:
            parts = _with_common_weights(parts, selector(tuple(kept)))
        return cls(answers, parts, screening, np.concatenate(checks), len(X), final)

    def solved(self, answers: Answers) -> "Stage":
        """The same kernels for more samples, unless these change what the kernels should be tuned to."""
        box, X, y = answers[:3]

        def screened(outputs: Indices, network: LeaveOneOut) -> tuple[Screening, LeaveOneOut]:
            own = y[:, outputs]
            return screen(
                X,
                box.relaxed.unit(X),
                own,
                self.screening,
                lambda rows: network.again(X[rows], own[rows]),
                self.final,
            )

        screenings, networks = zip(*(screened(*part) for part in self.parts), strict=True)
        if (
            (np.setxor1d(screenings[0].outliers, self.screening.outliers) < self.tuned_at).any()
            or len({tuple(one.kept(len(X))) for one in screenings}) > 1
            or self._twins_differ(answers)
        ):
            return self.tuned(answers, self, self.final, np.concatenate([one.outliers for one in screenings]))
        parts = [Part(part.outputs, network) for part, network in zip(self.parts, networks, strict=True)]
        return Stage(answers, parts, screenings[0], self.noise_checks, self.tuned_at, self.final)

    @property
    def kept(self) -> Indices:
        """The samples of the networks."""
        return self.screening.kept(len(self.answers.X))

    def network_of(self, outputs: Indices) -> LeaveOneOut | None:
        return next((part.network for part in self.parts if np.array_equal(part.outputs, outputs)), None)

    def by_output(self, values: list[Any]) -> Array:
        """From an array for each part."""
        return np.concatenate(values)[np.argsort(np.concatenate([part.outputs for part in self.parts]))]

    @property
    def error(self) -> Array:
        if self._error is None:
            box, probes = self.answers.box, self.answers.probes(self.kept)
            self._error = self.by_output([estimate_error(box, network, probes) for _, network in self.parts])
        return self._error

    def is_upset_by(self, answers: Answers) -> bool:
        """Whether a newer answer may be a gross error, or may settle a suspect, and so should not wait."""
        X, y = answers.X[len(self.answers.X) :], answers.y[len(self.answers.X) :]
        if not len(X):
            return False
        if len(suspects := self.screening.suspects):
            twins = Twins(answers.box.relaxed.unit(answers.X))
            if any((twins.of(row, WITHIN) >= len(self.answers.X)).any() for row in suspects):
                return True
        for outputs, network in self.parts:
            usual = FAR_BEYOND * np.abs(network.residuals).max(axis=0) + network.rounding
            limits = np.maximum(usual, GROSS * network.samples.targets.std(axis=0))
            if (np.abs(y[:, outputs] - network.predict(X)) > limits + 1e-9 * np.abs(y[:, outputs])).any():
                return True
        return False

    def twin(self, answers: Answers, pending: Array, rng: np.random.Generator) -> Array | None:
        """The coordinates of a point beside a run that is in question, if any still needs one."""
        if not len(self.screening.suspects) + len(self.noise_checks):
            return None
        twins = Twins(answers.box.relaxed.unit(np.concatenate([answers.X, answers.failed, pending])))
        for row in (*self.screening.suspects, *self.noise_checks):
            beside = twins.of(row, WITHIN)
            failed = (beside >= len(answers.X)) & (beside < answers.size)
            seen = len(self.answers.X) if row in self.screening.suspects else self.tuned_at
            awaited = ((beside >= seen) & ~failed).any()
            if not awaited and len(beside) < _MOST_TWINS and (np.abs(twins.unit[row] - 0.5) <= 0.5).all():
                return twins.beside(row, rng)
        return None

    def _twins_differ(self, answers: Answers) -> bool:
        """Whether the twins that were to tell noise from detail are all in, and speak for noise."""
        if self.final or not len(self.noise_checks):
            return False
        twins, network, differ = Twins(answers.box.relaxed.unit(answers.X)), self.parts[0].network, False
        limits = ALIKE * np.abs(network.residuals).max(axis=0)
        for row in self.noise_checks:
            beside = twins.of(row, WITHIN)
            if not len(beside := beside[beside >= self.tuned_at]):
                return False
            differ |= bool((np.abs(answers.y[beside] - answers.y[row]) > limits).any())
        return differ


def _with_common_weights(parts: list[Part], selector: Selector) -> list[Part]:
    """A model weights a row alike in all its outputs: by their noise where that is alike, or else evenly."""
    noisy = [network for _, network in parts if network.noisy.any()]
    if all(network.weighting is unweighted for network in noisy):
        return parts
    logarithms = np.log([network.samples.weights for network in noisy])
    alike = np.ptp(logarithms, axis=1).all() and np.min(np.corrcoef(logarithms)) > _LIKE_NOISE
    weighting, common = noisy[0].weighting if alike else unweighted, []
    for (outputs, network), (_, own) in zip(parts, selector.groups, strict=True):
        selection = network.selection
        if network.noisy.any() and network.weighting is not weighting:
            selection = own.weighted(weighting(own.X)) if alike else own.selection
        common.append(Part(outputs, LeaveOneOut.of(selection, own.X, own.y, weighting, network.varying)))
    return common
