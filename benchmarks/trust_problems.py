"""Seeded regression problems that cross shapes, designs and kinds of noise. Needs only numpy.

`problem(split, index)` always gives the same problem. Any 180 consecutive indices hold each combination of
shape, design and kind of noise once. The two splits share no seed and no family of functions.

A family takes a generator and two arrays of the active inputs: `u` on the unit box, and `p`, the same points
as positive quantities that run from 1 to between 1.5 and 10. It draws its parameters and returns the values.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

SIZES = {"development": 400, "held-out": 1000}
FEWEST_ROWS, MOST_ROWS, MOST_INPUTS, TEST_ROWS = 15, 1000, 10, 2000


@dataclass(frozen=True, eq=False)
class Problem:
    """Samples `X`, `y`; test points `queries`, with their noise-free `truth` and fresh noisy `observed`."""

    split: str
    index: int
    shape: str
    family: str
    design: str
    noise: str
    inputs: int
    idle: int
    rows: int
    noise_level: float  # the noise's root mean square at the test points, as a share of the spread
    X: np.ndarray = field(repr=False)
    y: np.ndarray = field(repr=False)
    queries: np.ndarray = field(repr=False)
    truth: np.ndarray = field(repr=False)
    observed: np.ndarray = field(repr=False)

    @property
    def name(self) -> str:
        size = f"{self.rows}x{self.inputs}"
        return f"{self.split[0]}{self.index:03}-{self.family}-{self.design}-{self.noise}-{size}"

    @property
    def spread(self) -> float:
        return float(self.truth.std())


def _log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def _weights(rng, u):
    """Unequal positive weights, one for each input, that sum to 1."""
    weights = _log_uniform(rng, 0.15, 1, u.shape[1])
    return weights / weights.sum()


def _blend(rng, u):
    """A weighted mean of the inputs, some of them reversed: it runs from 0 to 1 over the box."""
    return 0.5 + (u - 0.5) @ (_weights(rng, u) * rng.choice([-1, 1], u.shape[1]))


def _few(rng, u, most=2):
    return u[:, rng.permutation(u.shape[1])[: rng.integers(1, most + 1)]]


def _distance(rng, u):
    """The root mean square distance from a point well inside the box."""
    return np.sqrt((u - rng.uniform(0.2, 0.8, u.shape[1])) ** 2 @ _weights(rng, u))


# Families of the development split.


def _waves(rng, u, p):
    frequencies, phases = rng.uniform(1.5, 7, u.shape[1]), rng.uniform(0, 2 * np.pi, u.shape[1])
    return np.sin(frequencies * u + phases) @ _weights(rng, u) + rng.random() * _few(rng, u).prod(axis=1)


def _quadratic(rng, u, p):
    centered, inputs = u - 0.5, u.shape[1]
    curvature = rng.normal(size=(inputs, inputs)) * _log_uniform(rng, 0.3, 3)
    return centered @ rng.normal(size=inputs) + (centered @ curvature * centered).sum(axis=1)


def _ridges(rng, u, p):
    return sum(np.cos(rng.uniform(3, 10) * _blend(rng, u) + rng.uniform(0, 6)) / term for term in (1, 2, 3))


def _power_law(rng, u, p):
    powers = rng.choice([-3, -2, -1, -0.5, 0.5, 1, 2], u.shape[1])
    powers[0] = -abs(powers[0])
    decades = np.abs(powers) @ np.log10(p.max(axis=0))
    return (p ** (powers * min(1, 4 / decades))).prod(axis=1)


def _quotient(rng, u, p):
    return (1 + rng.uniform(0.5, 3) * _blend(rng, u)) / (1 + rng.uniform(2, 15) * _blend(rng, _few(rng, u)))


def _saturation(rng, u, p):
    substrate = u[:, 0] + 0.01
    return (0.5 + _blend(rng, u)) * substrate / (substrate + _log_uniform(rng, 0.05, 0.5) * p[:, -1] ** 0.5)


def _vees(rng, u, p):
    creases = np.abs(u - rng.uniform(0.2, 0.8, u.shape[1])) @ _weights(rng, u)
    return creases + rng.uniform(0, 0.4) * np.sin(3 * _few(rng, u).prod(axis=1))


def _hinge(rng, u, p):
    excess = np.maximum(_blend(rng, _few(rng, u, 3)) - rng.uniform(0.35, 0.65), 0)
    return excess + rng.uniform(0.05, 0.4) * _blend(rng, u)


def _envelope(rng, u, p):
    rising = _blend(rng, u)
    return np.maximum(rising, rng.uniform(0.6, 1) * (1 - rising) + rng.uniform(0, 0.4) * _blend(rng, u))


def _step(rng, u, p):
    beyond = _blend(rng, _few(rng, u)) > rng.uniform(0.3, 0.7)
    return np.sin(rng.uniform(1, 4) * _blend(rng, u)) + rng.uniform(0.2, 1.5) * beyond


def _switch(rng, u, p):
    share = 0.5 + 0.5 * np.tanh(
        _log_uniform(rng, 5, 40) * (_blend(rng, _few(rng, u)) - rng.uniform(0.3, 0.7))
    )
    return (1 - share) * _blend(rng, u) + share * (1.5 + rng.uniform(0.2, 1) * np.cos(4 * _blend(rng, u)))


def _onset(rng, u, p):
    beyond = np.maximum(u[:, 0] - rng.uniform(0.3, 0.6), 0)
    return _blend(rng, u) + rng.uniform(0.5, 2) * beyond * np.sin(rng.uniform(8, 25) * beyond)


def _exponential(rng, u, p):
    return np.exp(rng.uniform(2, 9) * _blend(rng, u))


def _arrhenius(rng, u, p):
    return np.exp(-rng.uniform(4, 18) / (1 + u[:, 0])) * (0.3 + _blend(rng, u)) ** rng.uniform(0.5, 2)


def _runaway(rng, u, p):
    heat = np.exp(rng.uniform(8, 20) * (_blend(rng, u) - rng.uniform(0.55, 0.75)))
    return heat / (1 + heat) + 0.02 * _blend(rng, u)


def _bump(rng, u, p):
    bump = np.exp(-0.5 * (_distance(rng, _few(rng, u, 3)) / rng.uniform(0.07, 0.25)) ** 2)
    return bump + rng.uniform(0.05, 0.6) * _blend(rng, u)


def _resonance(rng, u, p):
    frequency = 0.3 + rng.uniform(1, 1.8) * _blend(rng, _few(rng, u))
    return (0.5 + _blend(rng, u)) / np.hypot(1 - frequency**2, rng.uniform(0.1, 0.5) * frequency)


def _product_peak(rng, u, p):
    sharpness = rng.uniform(4, 14) * _weights(rng, u) ** 0.75
    return 1 / (1 + (sharpness * (u - rng.uniform(0.2, 0.8, u.shape[1]))) ** 2).prod(axis=1)


# Families of the held-out split.


def _network(rng, u, p):
    slopes = rng.normal(size=(u.shape[1], 6)) * rng.uniform(2, 5) * np.sqrt(_weights(rng, u))[:, None]
    return np.tanh((u - 0.5) @ slopes + rng.normal(size=6)) @ rng.normal(size=6)


def _valley(rng, u, p):
    floor = rng.uniform(0.5, 1.5) * _few(rng, u, 1)[:, 0] ** 2
    return (_blend(rng, u) - floor) ** 2 + rng.uniform(0.05, 0.3) * np.cos(rng.uniform(4, 10) * u[:, 0])


def _ring(rng, u, p):
    squared = _distance(rng, u) ** 2
    return np.cos(rng.uniform(6, 20) * squared) * np.exp(-squared) + rng.random() * np.log1p(_blend(rng, u))


def _parallel(rng, u, p):
    return p[:, 0] ** rng.uniform(-1.5, 1) / (p ** -rng.uniform(1, 2, u.shape[1]) @ _weights(rng, u))


def _log_ratio(rng, u, p):
    gap = np.log(rng.uniform(1.15, 2) * p[:, 0])
    return (p @ _weights(rng, u)) ** 0.5 / (gap * (1 + rng.uniform(0.2, 3) / _few(rng, p).prod(axis=1)))


def _mixture(rng, u, p):
    amounts = np.c_[p ** rng.uniform(1, 2.5), np.full(len(p), rng.uniform(1, 5))]
    return amounts @ _log_uniform(rng, 0.1, 10, amounts.shape[1]) / amounts.sum(axis=1)


def _clipped(rng, u, p):
    signal = _blend(rng, _few(rng, u, 3)) + 0.15 * np.sin(5 * _blend(rng, u))
    return np.clip(signal, rng.uniform(0.1, 0.4), rng.uniform(0.6, 0.9)) * (1 + 0.3 * _blend(rng, u))


def _bottleneck(rng, u, p):
    supplies = rng.uniform(0, 0.4, u.shape[1]) + rng.uniform(0.6, 2, u.shape[1]) * u
    return np.minimum(supplies.min(axis=1), rng.uniform(0.5, 0.8) + 0.1 * _blend(rng, u))


def _rectified(rng, u, p):
    wave = np.sin(rng.uniform(3, 8) * (_blend(rng, _few(rng, u, 3)) - rng.uniform(0.3, 0.7)))
    return np.abs(wave) + rng.uniform(0.3, 1.5) * _distance(rng, u)


def _transition(rng, u, p):
    flow, critical = 0.15 + _blend(rng, _few(rng, u)), rng.uniform(0.45, 0.8)
    turbulent = rng.uniform(1.3, 2.5) * (flow / critical) ** -0.25 * (0.7 + 0.6 * _blend(rng, u))
    return np.where(flow < critical, critical / flow, turbulent)


def _bifurcation(rng, u, p):
    beyond = np.maximum(_blend(rng, _few(rng, u, 3)) - rng.uniform(0.35, 0.65), 0)
    return beyond ** rng.uniform(0.2, 0.5) * (0.5 + _blend(rng, u)) + 0.3 * _blend(rng, u) ** 2


def _terraces(rng, u, p):
    height = _blend(rng, _few(rng, u))[:, None] - np.sort(rng.uniform(0.2, 0.8, rng.integers(2, 4)))
    risers = np.arctan(_log_uniform(rng, 20, 150) * height) @ rng.uniform(0.3, 1, height.shape[1])
    return risers + rng.uniform(0.5, 3) * _blend(rng, u)


def _compound(rng, u, p):
    return (1 + rng.uniform(0.1, 0.4) * (0.2 + _blend(rng, u))) ** (1 + rng.uniform(8, 25) * u[:, 0])


def _queue(rng, u, p):
    load = rng.uniform(0.85, 0.98) * _blend(rng, _few(rng, u, 3))
    return (0.5 + _blend(rng, u)) * load / (1 - load)


def _gompertz(rng, u, p):
    rate = rng.uniform(2, 5) * (0.5 + _blend(rng, u))
    return np.exp(-rng.uniform(4, 12) * np.exp(-rate * u[:, 0])) * p[:, -1] ** rng.uniform(0, 1)


def _spectrum(rng, u, p):
    position = _blend(rng, _few(rng, u))[:, None] - rng.uniform(0.15, 0.85, rng.integers(2, 4))
    lines = 1 / np.cosh(position / rng.uniform(0.03, 0.12, position.shape[1]))
    return (0.1 + lines @ rng.uniform(0.3, 1, lines.shape[1])) * (0.5 + _blend(rng, u))


def _pulse(rng, u, p):
    time = (u[:, 0] + 0.02) / (rng.uniform(0.12, 0.4) * (0.6 + 0.8 * _blend(rng, u)))
    return (time * np.exp(1 - time)) ** rng.uniform(1, 5) + 0.1 * _blend(rng, u)


def _spire(rng, u, p):
    spire = np.exp(-((_distance(rng, _few(rng, u, 4)) / rng.uniform(0.1, 0.3)) ** rng.uniform(1, 1.6)))
    return spire + rng.uniform(0.05, 0.3) * np.sin(3 * _blend(rng, u))


FAMILIES = {
    "development": {
        "smooth": (_waves, _quadratic, _ridges),
        "ratios": (_power_law, _quotient, _saturation),
        "kinks": (_vees, _hinge, _envelope),
        "regimes": (_step, _switch, _onset),
        "growth": (_exponential, _arrhenius, _runaway),
        "peaks": (_bump, _resonance, _product_peak),
    },
    "held-out": {
        "smooth": (_network, _valley, _ring),
        "ratios": (_parallel, _log_ratio, _mixture),
        "kinks": (_clipped, _bottleneck, _rectified),
        "regimes": (_transition, _bifurcation, _terraces),
        "growth": (_compound, _queue, _gompertz),
        "peaks": (_spectrum, _pulse, _spire),
    },
}


# A design takes a rough number of rows, and returns samples and test points on the unit box.


def _input_count(rng, rows, fewest=1):
    """Few inputs are likelier than many, and each has at least three rows."""
    counts = np.arange(fewest, min(MOST_INPUTS, rows // 3) + 1)
    return int(rng.choice(counts, p=counts**-0.5 / np.sum(counts**-0.5)))


def _with_its_box(rng, samples):
    return samples, rng.uniform(samples.min(axis=0), samples.max(axis=0), (TEST_ROWS, samples.shape[1]))


def _grid(levels):
    axes = np.meshgrid(*(np.linspace(0, 1, count) for count in levels), indexing="ij")
    return np.column_stack([axis.ravel() for axis in axes])


def _random(rng, rows):
    return _with_its_box(rng, rng.random((rows, _input_count(rng, rows))))


def _latin(rng, rows):
    cells = np.column_stack([rng.permutation(rows) for _ in range(_input_count(rng, rows))])
    return _with_its_box(rng, (cells + rng.random(cells.shape)) / rows)


def _factorial(rng, rows):
    while True:
        usual = rng.integers(2, 8)
        levels = np.full(max(2, round(np.log(rows) / np.log(usual))), usual)
        if rng.random() < 0.4:
            levels = np.clip(levels + rng.integers(-1, 2, len(levels)), 2, 7)
        if FEWEST_ROWS <= levels.prod() <= MOST_ROWS:
            return _with_its_box(rng, _grid(levels))


def _sweep(rng, rows):
    """Up to three inputs take 2 to 5 levels. The others are random, or the same sweep at every setting."""
    inputs = _input_count(rng, rows, fewest=2)
    while True:
        settings = _grid(rng.integers(2, 6, rng.integers(1, min(3, inputs - 1) + 1)))
        if 4 * len(settings) <= rows:
            break
    each, free = min(-(-rows // len(settings)), MOST_ROWS // len(settings)), inputs - settings.shape[1]
    if rng.random() < 0.5:
        swept = rng.random((each * len(settings), free))
    else:
        swept = np.tile(_grid([each]) if free == 1 else rng.random((each, free)), (len(settings), 1))
    return _with_its_box(rng, np.c_[np.repeat(settings, each, axis=0), swept])


def _one_at_a_time(rng, rows):
    inputs = _input_count(rng, rows, fewest=2)
    base = np.full(inputs, 0.5) if rng.random() < 0.5 else rng.uniform(0.1, 0.9, inputs)
    each = min(-(-rows // inputs), (MOST_ROWS - 1) // inputs)

    def along(axes, positions):
        return np.where(axes[:, None] == np.arange(inputs), positions[:, None], base)

    lines = along(np.repeat(np.arange(inputs), each), np.tile(np.linspace(0, 1, each), inputs))
    return np.vstack([base, lines]), along(rng.integers(inputs, size=TEST_ROWS), rng.random(TEST_ROWS))


def _clustered(rng, rows):
    inputs, count = _input_count(rng, rows), rng.integers(2, min(10, rows // 4) + 1)
    centers, widths = rng.uniform(0.1, 0.9, (count, inputs)), _log_uniform(rng, 0.02, 0.15, (count, 1))
    members = rng.choice(count, rows + TEST_ROWS, p=rng.dirichlet(np.full(count, 5)))
    points = centers[members] + widths[members] * rng.normal(size=(len(members), inputs))
    points = 1 - np.abs(1 - np.abs(points))  # reflected, since clipping would pile points on the faces
    return points[:rows], points[rows:]


DESIGNS = {
    "random": _random,
    "latin": _latin,
    "factorial": _factorial,
    "sweep": _sweep,
    "one-at-a-time": _one_at_a_time,
    "clustered": _clustered,
}
SHAPES = tuple(FAMILIES["development"])
_NOISES = (("none",), ("even",), ("growing", "proportional"), ("heavy-tailed",), ("skewed",))


def _noise(rng, kind, u, values):
    """Draws of mean 0, so that the function stays the mean, and of variance 1 over the test points."""
    if kind == "heavy-tailed":
        freedom = rng.uniform(3, 5)
        return rng.standard_t(freedom, len(u)) * np.sqrt(1 - 2 / freedom)
    if kind == "skewed":
        shape = _log_uniform(rng, 0.5, 3)
        return (rng.gamma(shape, size=len(u)) - shape) / np.sqrt(shape)
    size = np.ones(len(u))
    if kind == "growing":
        size += _log_uniform(rng, 4, 50) * _blend(rng, _few(rng, u)) ** rng.uniform(1, 2)
    elif kind == "proportional":
        size = np.abs(values)
    return size / np.sqrt(np.mean(size[-TEST_ROWS:] ** 2)) * rng.normal(size=len(u))


def _in_units(rng, u, p):
    """Most inputs keep their natural zero. The rest start at zero, straddle it or lie far from it."""
    inputs = u.shape[1]
    starts = rng.choice([0, -0.5, -3, 20, 1000], inputs, p=[0.4, 0.3, 0.1, 0.1, 0.1])
    return np.where(rng.random(inputs) < 0.6, p, u + starts) * _log_uniform(rng, 1e-3, 1e4, inputs)


def problem(split: str, index: int) -> Problem:
    """Problem `index` of "development" (400 problems) or "held-out" (1,000)."""
    if split not in SIZES:
        raise ValueError(f"split must be one of {list(SIZES)}, not {split!r}.")
    if not 0 <= index < SIZES[split]:
        raise IndexError(f"The {split} split has problems 0 to {SIZES[split] - 1}, not {index}.")
    rng = np.random.default_rng([list(SIZES).index(split), index])
    shape, design = SHAPES[index % 6], list(DESIGNS)[index // 6 % 6]
    noise = str(rng.choice(_NOISES[index % 5]))
    family = FAMILIES[split][shape][rng.integers(len(FAMILIES[split][shape]))]

    # The density of the logarithm falls linearly: half the problems have under about 50 rows.
    wanted = round(FEWEST_ROWS * (MOST_ROWS / FEWEST_ROWS) ** rng.triangular(0, 0, 1))
    samples, queries = DESIGNS[design](rng, wanted)
    rows, inputs = samples.shape
    u = np.vstack([samples, queries])[:, rng.permutation(inputs)]
    p = 1 + (_log_uniform(rng, 1.5, 10, inputs) - 1) * u
    idle = int(rng.integers(1, inputs // 2 + 1)) if inputs > 1 and rng.random() < 0.35 else 0
    active = rng.permutation(inputs)[idle:]

    values = family(rng, u[:, active], p[:, active]) * _log_uniform(rng, 1e-3, 1e5)
    spread = values[rows:].std()
    if noise != "proportional" and rng.random() < 0.35:
        values = rng.choice([-1, 1]) * values + rng.choice([-1, 1, 1]) * _log_uniform(rng, 1, 100) * spread
    level = 0.0 if noise == "none" else float(_log_uniform(rng, 0.01, 0.3))
    noisy = values + level * spread * _noise(rng, noise, u, values)
    X = _in_units(rng, u, p)
    return Problem(
        split=split,
        index=int(index),
        shape=shape,
        family=family.__name__[1:].replace("_", "-"),
        design=design,
        noise=noise,
        inputs=inputs,
        idle=idle,
        rows=rows,
        noise_level=level,
        X=X[:rows],
        y=noisy[:rows],
        queries=X[rows:],
        truth=values[rows:],
        observed=noisy[rows:],
    )


def problems(split: str, indices: Iterable[int] | None = None) -> Iterator[Problem]:
    """The whole split, or those indices. A stride with a factor of 2, 3 or 5 misses whole kinds."""
    return (problem(split, index) for index in (range(SIZES[split]) if indices is None else indices))
