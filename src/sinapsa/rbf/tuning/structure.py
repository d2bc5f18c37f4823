"""The discrete choices of a network, and the kernel that they make of the hyperparameter blocks."""

from dataclasses import dataclass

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

    @property
    def blocks(self) -> list[Block]:
        """Those of the kernel and the warp."""
        additive = [ADDITIVE_SCALES, AMPLITUDES] * bool(self.additive)
        return [SCALES] * bool(self.profile) + [WARP] * self.warp + additive

    @property
    def terms(self) -> tuple[str, ...]:
        """Their stabilisers, which set what the kernel costs."""
        return (self.stabilizer,) * bool(self.profile) + ("additive",) * bool(self.additive)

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

        terms = []
        if self.profile:
            terms.append(Term(self.profile, self.stabilizer, scales(SCALES), np.ones(len(deviations))))
        if self.additive:
            amplitudes = np.exp(values[AMPLITUDES]) * used[AMPLITUDES]
            terms.append(Term(self.additive, "additive", scales(ADDITIVE_SCALES), amplitudes))
        return Kernel(tuple(terms))

    def derivatives(self, by_term: list[Array]) -> Values:
        """Sorts what `kernel_derivatives` gives for each term into blocks."""
        (by_scale, by_warp, _), (by_additive_scale, by_additive_warp, by_amplitude) = by_term[0], by_term[-1]
        return {
            SCALES: by_scale,
            WARP: by_warp + by_additive_warp if len(by_term) == 2 else by_warp,
            ADDITIVE_SCALES: by_additive_scale,
            AMPLITUDES: by_amplitude,
        }
