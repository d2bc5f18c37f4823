"""One measure of distance for a kernel whose terms each have their own."""

import numpy as np

from sinapsa.compute.arrays import Array
from sinapsa.kernels.kernel import Kernel


def metric(kernel: Kernel) -> Array:
    """A factor for each input, such that points are close if they are close for every term."""
    if [term.stabilizer for term in kernel.terms] in (["radial"], ["tensor"]):
        return kernel.terms[0].inverse_length_scales
    squares = np.zeros(kernel.inputs)
    for term in kernel.terms:
        squares += term.inverse_length_scales**2 * (term.amplitudes if term.stabilizer == "additive" else 1)
    return np.sqrt(squares)
