"""One measure of distance for a kernel whose terms each have their own."""

import numpy as np

from sinapsa.kernels.kernel import Kernel, Term


def metric(kernel: Kernel) -> Term:
    """A term in whose `scaled` coordinates points are close if they are close for every term."""
    main = kernel.terms[0]
    if len(kernel.terms) == 1 and main.stabilizer != "additive":
        return main
    squares = sum(term.inverse_length_scales**2 * term.amplitudes for term in kernel.terms)
    directions = [t.directions * t.amplitudes[0] ** 0.5 for t in kernel.terms if t.directions is not None]
    joined = np.concatenate(directions, axis=1) if directions else None
    return Term(main.profile, "radial", np.sqrt(squares), np.ones(kernel.inputs), joined)
