"""The nonlinearities of a perceptron, on packs."""

import math

from sinapsa.compute.lanes import Lanes
from sinapsa.compute.simd import packwise

# Taylor series in the square of the angle, highest power first; exact to rounding up to a right angle.
_SINE = [(-1) ** k / math.factorial(2 * k + 1) for k in range(10, -1, -1)]
_COSINE = [(-1) ** k / math.factorial(2 * k) for k in range(10, -1, -1)]


@packwise
def tanh(u: Lanes) -> Lanes:
    """Within 5e-16 of the truth everywhere. The error is absolute, which is what a sum of units feels."""
    return 1.0 - 2.0 / ((u.clipped(-20.0, 20.0) * 2.0).exp() + 1.0)


@packwise
def capped_exp(u: Lanes) -> Lanes:
    """Levels off at e^300, so that its square is finite."""
    return u.clipped(-400.0, 300.0).exp()


@packwise
def heaviside(u: Lanes) -> Lanes:
    """1 from zero upwards, and 0 below."""
    return u.where("<", 0.0, 0.0, u.like(1.0))


@packwise
def ramp(u: Lanes) -> Lanes:
    return u.clipped(-1.0, 1.0)


@packwise
def quarter_sine(u: Lanes) -> Lanes:
    """sin(pi u / 2), for u from -1 to 1."""
    angle = u * (math.pi / 2)
    return (angle * angle).polynomial(_SINE) * angle


@packwise
def quarter_cosine(u: Lanes) -> Lanes:
    """cos(pi u / 2), for u from -1 to 1."""
    return (u * u * (math.pi / 2) ** 2).polynomial(_COSINE)
