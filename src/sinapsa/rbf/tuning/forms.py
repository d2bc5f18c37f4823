"""Which forms of network enter the race, and where each starts."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from sinapsa.compute.arrays import Array
from sinapsa.kernels.polynomials import monomial_count, monomial_powers
from sinapsa.kernels.profiles import PROFILES
from sinapsa.rbf.choices import Choices
from sinapsa.rbf.settings import tail_at
from sinapsa.rbf.tuning.candidate import Candidate, Entry
from sinapsa.rbf.tuning.objective import ADDITIVE_SCALES, SCALES, SHARES, Form, Problem, grouped
from sinapsa.rbf.tuning.prior import first_spreads, prior_means

_RIVALS = (
    ("matern52", "radial"),
    ("gaussian", "radial"),
    ("matern32", "tensor"),
    ("matern12", "tensor"),
    ("matern32", "radial"),
    ("matern12", "radial"),
)
_SPLINES = (("thin_plate_spline", "radial"), ("cubic", "radial"))
# A rougher profile needs a longer width, by about these logarithms, to describe the same data.
_ROUGHNESS = {"gaussian": -0.3, "matern32": 0.3, "matern12": 1.3}
# Past this, a bend and an additive width for each input are more parameters than tuning can afford.
_MOST_INPUTS_FOR_EXTRAS = 150
# The share of the variance left over that calls for a fine start, and that start's width.
_UNEXPLAINED, _FINE_SPACINGS = 0.1, 2.0


@dataclass(frozen=True)
class Forms:
    choices: Choices
    inputs: int
    loggable: bool
    radial_only: bool
    """Set for tables so large that only a single radial term is summed fast enough."""

    def nearest(self, profile: str, stabilizer: str, additive: bool, log: bool) -> Form:
        """The form closest to this one that the user's choices allow."""
        choices = self.choices
        plain = self.radial_only or not 1 < self.inputs <= _MOST_INPUTS_FOR_EXTRAS
        if self.radial_only and choices.smoothing == 0 and profile in ("gaussian", "matern52"):
            # No iteration could meet every sample with a kernel this smooth.
            profile = "matern32"
        profile = choices.kernel or profile
        stabilizer = choices.stabilizer or ("radial" if plain else stabilizer)
        additive = additive and not plain if choices.additive is None else choices.additive
        log = log and self.loggable if choices.log is None else choices.log
        least = PROFILES[profile].min_degree
        # The exponential of a spline's growth would explode just beyond the data.
        log = log and (least < 0 or bool(choices.log))
        degree = max(0, least) if choices.degree is None else choices.degree
        # The tail is a polynomial in the unbent inputs, which would not make a bent spline definite.
        warp = least < 1 and self.inputs <= _MOST_INPUTS_FOR_EXTRAS if choices.warp is None else choices.warp
        if stabilizer == "additive":
            return Form(None, stabilizer, profile, warp, log, degree)
        partner = profile if least < 0 else "matern32"
        return Form(profile, stabilizer, partner if additive else None, warp, log, degree)

    def polynomial(self, problem: Problem) -> Form | None:
        """If the samples lie exactly on a polynomial of low degree, a form whose tail is that polynomial.

        Evidence would otherwise chase it with ever wider kernels, whose sums are rough with rounding.
        """
        if (
            self.choices.degree is not None
            or self.choices.log
            or self.choices.labels
            or problem.samples.repeats.any()
        ):
            return None
        values = problem.samples.targets[problem.rows]
        for degree in (1, 2, 3):
            if 2 * monomial_count(self.inputs, degree) + 2 > min(len(values), 1000):
                return None
            tail = tail_at(problem.unit, monomial_powers(self.inputs, degree))
            left = values - tail @ np.linalg.lstsq(tail, values, rcond=None)[0]
            if np.all(np.abs(left) <= 1e-12 * np.abs(values).max(axis=0)):
                form = self.nearest("matern32", "radial", False, False)
                return replace(form, degree=max(degree, form.degree))
        return None

    def openings(self) -> list[Entry]:
        start = prior_means(self.inputs)
        start[-1] = -3.0
        forms = (self.nearest("matern52", "radial", False, log) for log in (False, True))
        return [Entry(form, start, first_spreads(self.choices.labels)) for form in dict.fromkeys(forms)]

    def fine_starts(self, leader: Candidate, problem: Problem) -> list[Entry]:
        """A width of a few spacings, if much is unexplained: to a broad kernel, ripples look like noise."""
        if self.choices.width is not None or len(problem.rows) < 10:
            return []
        if leader.error**2 < _UNEXPLAINED * leader.residuals.shape[1]:
            return []
        points = problem.split(problem.unit)[-1] / problem.deviations(problem.unit)
        spacing = np.median(np.partition(cdist(points[::4], points), 2, axis=1)[:, 2])
        start, scale = prior_means(self.inputs), -np.log(_FINE_SPACINGS * spacing + 1e-6)
        if scale < start[0] + 1:
            return []
        grouped(start)[[SCALES, ADDITIVE_SCALES]], start[-1] = scale, -3.0
        return [
            Entry(self.nearest("matern52", "radial", False, False), start, first_spreads(self.choices.labels))
        ]

    def rivals(self, leader: Candidate) -> list[Entry]:
        """Each profile and stabiliser, with an additive part."""
        choices, kinds = self.choices, list(_RIVALS)
        takes_splines = choices.degree is None or choices.degree >= 1
        if self.inputs <= 3 and takes_splines and choices.stabilizer != "tensor" and not choices.warp:
            kinds += _SPLINES
        forms = dict.fromkeys(self.nearest(*kind, True, leader.form.log) for kind in kinds)
        return [Entry(form, _adapted_start(leader, form), leader.spreads) for form in forms]

    def variations(self, leader: Candidate, problem: Problem) -> list[Entry]:
        """The leader with one thing added or taken away."""
        choices, form, found = self.choices, leader.form, []
        plain = replace(form, warp=bool(choices.warp), log=bool(choices.log))
        bounded = PROFILES[form.profile or form.additive or ""].min_degree < 0
        if choices.log is None and self.loggable and bounded:
            found.append(replace(form, log=not form.log))
        if choices.additive is None and form.profile:
            found.append(replace(form, additive=None))
        if choices.degree is None and form.degree == 0 and _supports_a_plane(problem):
            found.append(replace(form, degree=1))
        forms = [other for other in dict.fromkeys([plain, *found]) if other != form]
        entries = [Entry(other, leader.parameters, leader.spreads) for other in forms]
        return [*entries, *self._narrow_starts(leader, problem)]

    def _narrow_starts(self, leader: Candidate, problem: Problem) -> Iterable[Entry]:
        """One very narrow width, if rows that nearly share an input also share their residuals.

        Such an input acts as a label, a batch or a day, and no climb from a broad width would find that.
        """
        if (
            self.choices.width is not None
            or self.choices.labels
            or not leader.form.profile
            or self.inputs == 1
        ):
            return
        unit, ranks = problem.unit, np.argsort(np.argsort(leader.residuals[:, 0]))
        ordered = ((ranks - ranks.mean()) / ranks.std())[np.argsort(unit, axis=0, kind="stable")]
        levels = 1 + np.count_nonzero(np.diff(np.sort(unit, axis=0), axis=0), axis=0)
        standard_score = (ordered[1:] * ordered[:-1]).sum(axis=0) / len(unit) ** 0.5 * (levels > 20)
        standard_score[problem.round] = 0
        k = int(standard_score.argmax())
        if standard_score[k] > 3:
            form = self.nearest("matern32", "radial", True, leader.form.log)
            if not form.additive and self.choices.degree is None:
                form = replace(form, degree=max(1, form.degree))
            start = prior_means(self.inputs)
            grouped(start)[SCALES, k], grouped(start)[SHARES], start[-1] = np.log(levels[k] / 4), 0.5, -1.0
            yield Entry(form, start, first_spreads(self.choices.labels) * [2.5, 1, 1, 1, 1])


def _supports_a_plane(problem: Problem) -> bool:
    """Whether there are rows to spare, and no slope would rest on one row, as for a rare category."""
    if problem.blocks[0].stop <= 3 * problem.inputs:
        return False
    return all((np.linalg.qr(tail)[0] ** 2).sum(axis=1).max() < 0.99 for tail in problem.tails(1))


def _adapted_start(leader: Candidate, form: Form) -> Array:
    start = leader.parameters.copy()
    groups = grouped(start)
    if (form.profile, form.stabilizer) == ("matern12", "tensor") and form.additive:
        # The one start in the other basin: the additive part carries the trend, and the main term only
        # links close rows.
        groups[SCALES] += np.log(5 / np.exp(groups[SCALES]).sum())
        groups[ADDITIVE_SCALES], groups[SHARES], start[-1] = -2.0, np.log(2 / groups.shape[1]), -6.0
        return start
    rougher = _ROUGHNESS.get(form.profile or "", 0.0) - _ROUGHNESS.get(leader.form.profile or "", 0.0)
    groups[SCALES] -= rougher + 0.3 * (form.stabilizer == "tensor")
    start[-1] -= max(rougher, 0)
    return start
