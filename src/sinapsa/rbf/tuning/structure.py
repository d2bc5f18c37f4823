"""The discrete choices of a network, and the kernel that they make of the hyperparameter blocks."""

from dataclasses import dataclass, replace

import numpy as np

from sinapsa.compute.arrays import Array
from sinapsa.kernels.kernel import Kernel, Term
from sinapsa.rbf.input_map import WARP
from sinapsa.rbf.noise import Noise
from sinapsa.rbf.prior import Block, Values
from sinapsa.rbf.tuning.roles import Roles

# Logarithms of inverse length scales, in standard deviations of the warped input, and of the additive term's
# amplitudes. The prior is a broad kernel, however many the inputs, and a faint additive part.
SCALES = Block(lambda inputs: -0.5 * np.log(inputs) - 0.7, 2.0, entry_std_for_labels=0.15, stride=1.0)
ADDITIVE_SCALES = Block(lambda inputs: -0.5, 1.5, entry_std=0.7, entry_std_for_labels=0.3)
AMPLITUDES = Block(lambda inputs: -np.log(inputs) - 2, 3.0, entry_std=1.5, entry_std_for_labels=0.5)
# The columns of the main term's directions, in the structure's `units`. Later ones should be fainter.
DIRECTIONS = tuple(Block(lambda inputs: 0.0, 0.0, entry_std=0.6**k, stride=1.0) for k in range(8))
# The second term's, and the logarithm of its variance over the main term's.
SECOND_SCALES = replace(SCALES, like=SCALES)
SECOND_VARIANCE = Block(lambda inputs: -1.0, common_std=3.0, per_input=False)


@dataclass(frozen=True)
class Structure:
    profile: str | None
    """None in a purely additive network."""
    stabilizer: str = "radial"
    additive: str | None = None
    warp: bool = False
    log: bool = False
    degree: int = 0
    noise: type[Noise] = Noise
    slopes: tuple[int, ...] | None = None
    """The inputs that the tail takes, or None for all."""
    roles: Roles | None = None
    """None if every input has its own entry in every block."""
    rank: int = 0
    """The number of oblique directions in the main term's norm."""
    units: tuple[float, ...] = ()
    """For each input, the size of its entries in those directions, or 0 if it has none."""
    second: tuple[str, str] | None = None
    """The profile and stabiliser of another term in all the inputs, with length scales of its own."""

    @property
    def blocks(self) -> list[Block]:
        """Those of the kernel and the warp."""
        additive = [ADDITIVE_SCALES, AMPLITUDES] * bool(self.additive)
        main = [SCALES, *DIRECTIONS[: self.rank]] * bool(self.profile)
        return main + [WARP] * self.warp + [SECOND_SCALES, SECOND_VARIANCE] * bool(self.second) + additive

    @property
    def terms(self) -> tuple[str, ...]:
        """Their stabilisers, which set what the kernel costs."""
        second = self.second[1:] if self.second else ()
        return (self.stabilizer,) * bool(self.profile) + second + ("additive",) * bool(self.additive)

    @property
    def width_block(self) -> Block:
        """The one that the user's `width` replaces."""
        return SCALES if self.profile else ADDITIVE_SCALES

    def kernel(self, values: Values, used: Values, deviations: Array, fixed_scales: Array | None) -> Kernel:
        """`used` masks, for each block, the inputs that take part in it."""

        def scales(block: Block) -> Array:
            if fixed_scales is not None and block is self.width_block:
                return fixed_scales
            return np.exp(values[block]) * used[block] / deviations

        terms, ones, directions = [], np.ones(len(deviations)), None
        if self.rank:
            directions = np.transpose(
                [values[b] for b in DIRECTIONS[: self.rank]] * (self.units / deviations)
            )
        if self.profile:
            terms.append(Term(self.profile, self.stabilizer, scales(SCALES), ones, directions))
        if self.second:
            terms.append(Term(*self.second, scales(SECOND_SCALES), np.exp(values[SECOND_VARIANCE]) * ones))
        if self.additive:
            amplitudes = np.exp(values[AMPLITUDES]) * used[AMPLITUDES]
            terms.append(Term(self.additive, "additive", scales(ADDITIVE_SCALES), amplitudes))
        return Kernel(tuple(terms))

    def derivatives(self, by_term: list[Array]) -> Values:
        """Sorts what `kernel_derivatives` gives for each term into blocks."""
        main, additive = by_term[0], by_term[-1]
        found = {SCALES: main[0], ADDITIVE_SCALES: additive[0], AMPLITUDES: additive[2]}
        if self.second:
            found |= {SECOND_SCALES: by_term[1][0], SECOND_VARIANCE: by_term[1][2, :1]}
        found |= dict(zip(DIRECTIONS, main[3:], strict=False))
        return found | {WARP: sum((one[1] for one in by_term[1:]), main[1])}
