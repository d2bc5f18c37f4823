"""Starts that narrow a wide table down to the inputs that matter, or widen it again."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from sinapsa.compute.arrays import Array, Indices
from sinapsa.rbf.input_map import WARP
from sinapsa.rbf.noise import NUGGET
from sinapsa.rbf.prior import Block
from sinapsa.rbf.tuning.candidate import Candidate, Start
from sinapsa.rbf.tuning.roles import Roles
from sinapsa.rbf.tuning.screening import Screen
from sinapsa.rbf.tuning.structure import ADDITIVE_SCALES, AMPLITUDES, SCALES, Structure
from sinapsa.rbf.tuning.subsets import TuningSet

# With fewer inputs than this, their length scales alone single out those that matter.
LEAST_SCREENED_INPUTS = 20
# For more inputs than these, tuning cannot afford an entry each in every block, or in the length scales.
MOST_OWN_INPUTS, _MOST_SEPARATE_SCALES = 150, 500
_ADDITIVE = (ADDITIVE_SCALES, AMPLITUDES)
# The logarithm of the length scale at which inputs come back, over that of a table with no others.
_FAINT = 1.0
# The distance from the middle of the box to the mean of inputs that are clearly skewed.
_LEANING = 0.15


def broad_roles(data: TuningSet) -> Roles | None:
    """Every input takes part, with as many entries of its own as tuning can afford."""
    if data.inputs <= MOST_OWN_INPUTS:
        return None
    additive = bool(data.options.additive) or data.options.stabilizer == "additive"
    separate = (SCALES,) * (len(np.unique(data.partners)) <= _MOST_SEPARATE_SCALES)
    if separate and data.tied.any() and np.count_nonzero(~data.tied) <= MOST_OWN_INPUTS:
        # Labels make the table wide, and have no use for a warp.
        return Roles(tuple(np.flatnonzero(~data.tied).tolist()), (SCALES, *_ADDITIVE * additive), separate)
    return Roles((), (SCALES, *_shared_warp(data), *_ADDITIVE * additive), separate)


def _shared_warp(data: TuningSet) -> tuple[Block, ...]:
    """One warp can suit many inputs only if they lean to the same end of their ranges. None moves a flag."""
    graded = ((data.unit > 0) & (data.unit < 1)).any(axis=0)
    lean = (data.unit.mean(axis=0) - 0.5) @ graded / max(1, graded.sum())
    return (WARP,) if data.options.warp or abs(lean) > _LEANING else ()


class Focus:
    def __init__(self, data: TuningSet) -> None:
        self.data = data
        self.applies = data.varies.sum() >= LEAST_SCREENED_INPUTS and data.fixed_scales is None

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self.data.unit, self.data.says)

    def opening(self, leader: Candidate) -> Roles | None:
        """Only the inputs that the leader's targets depend on, if screening finds any."""
        own = self._pursue(leader.likelihood.targets, ())
        return Roles(own) if own else None

    def promoted(self, leader: Candidate) -> list[Start]:
        """With entries of their own for the inputs that the leader's residuals depend on."""
        if not (roles := leader.structure.roles) or roles.separate or not roles.own:
            return []
        own = self._pursue(leader.residuals, roles.own)
        new = np.setdiff1d(own, roles.own)
        return [self._restarted(leader, replace(roles, own=own), new)] if len(new) else []

    def widened(self, leader: Candidate) -> list[Start]:
        """With the other inputs back in the main term, in case each of them matters a little."""
        roles = leader.structure.roles
        if not roles or roles.shared or len(roles.own) >= self.data.varies.sum():
            return []
        shared = (*((SCALES,) if leader.structure.profile else _ADDITIVE), *_shared_warp(self.data))
        others = np.setdiff1d(np.arange(self.data.inputs), roles.own)
        return [self._restarted(leader, replace(roles, shared=shared), others)]

    def curved(self, leader: Candidate, structure: Structure) -> list[Start]:
        """`structure` with all inputs in its additive term, which is costly, if the residuals ask for it."""
        roles = leader.structure.roles
        if not roles or AMPLITUDES in roles.shared or not structure.additive:
            return []
        if not self._screen.finds_curves(leader.residuals, roles.own):
            return []
        # Inputs that were singled out of a crowd of like ones would only be charged for it.
        roles = Roles(
            roles.own if SCALES not in roles.shared else (), (SCALES, *_shared_warp(self.data), *_ADDITIVE)
        )
        values = {NUGGET: np.full(1, -1.0), AMPLITUDES: roles.means(AMPLITUDES, self.data.inputs) + 4}
        return [Start(replace(structure, roles=roles), values, {})]

    def _pursue(self, residuals: Array, known: tuple[int, ...]) -> tuple[int, ...]:
        most = min(MOST_OWN_INPUTS, len(residuals) // 5) - len(known)
        chosen, partners = [*known, *self._screen.pursue(residuals, known, most)], self.data.partners
        return tuple(np.flatnonzero(np.isin(partners, partners[chosen])).tolist())

    def _restarted(self, leader: Candidate, roles: Roles, inputs: Indices) -> Start:
        """From where the leader stands, except that these inputs start afresh and faint."""
        changes = {}
        for block in leader.structure.blocks:
            changes[block] = leader.values[block].copy()
            changes[block][inputs] = roles.means(block, self.data.inputs)[inputs] - _FAINT * (block is SCALES)
        return leader.start_for(replace(leader.structure, roles=roles), changes)
