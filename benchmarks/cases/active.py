"""`approximate` beside `adaptive` and Sobol points. Errors are the RMSE over the box."""

import warnings
from functools import cache

import numpy as np
from scipy import interpolate
from scipy.stats import qmc

import sinapsa
from benchmarks.functions import HELD_OUT, TUNING
from benchmarks.harness import Row, case, geometric_mean, measure, rmse

FUNCTIONS = TUNING | HELD_OUT
BUDGETS = 100, 300, 1000


@cache
def queries(inputs):
    return qmc.Sobol(inputs, rng=1).random(2**18 if inputs < 3 else 2**15)


def _approximate(name, budget, design="active"):
    inputs, function = FUNCTIONS[name]
    return sinapsa.approximate(lambda x: function(x[None])[0], [(0, 1)] * inputs, budget, design=design)


def _true_error(name, result):
    inputs, function = FUNCTIONS[name]
    return rmse(result.predict(queries(inputs)), function(queries(inputs)))


def ours(name, budget, design="active"):
    """The true error and the reported one."""
    result = _approximate(name, budget, design)
    return _true_error(name, result), result.error


def peer(name):
    """For each budget, the error of the better reconstruction. SciPy has no cubic one beyond 2 inputs."""
    import adaptive

    inputs, function = FUNCTIONS[name]
    if inputs > 3:
        return {}
    kind = (adaptive.Learner1D, adaptive.Learner2D, adaptive.LearnerND)[inputs - 1]
    learner = kind(lambda x: function(np.reshape(x, (1, -1)))[0], [(0, 1)] * inputs if inputs > 1 else (0, 1))
    errors, Q = {}, queries(inputs)
    for budget in BUDGETS:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            adaptive.runner.simple(learner, npoints_goal=budget)
        X, y = np.array(list(learner.data)), np.array(list(learner.data.values()))
        methods = ("linear", "cubic") if inputs < 3 else ("linear",)
        errors[budget] = min(rmse(interpolate.griddata(X, y, Q, method), function(Q)) for method in methods)
    return errors


def _half(functions):
    yield "\n| Function | Inputs | Calls | Ours | Reported | Ours at half | adaptive | Sobol |"
    yield "|---" * 8 + "|"
    rows = []
    for name, (inputs, _) in functions.items():
        theirs = peer(name)
        for budget in BUDGETS:
            error, reported = ours(name, budget)
            halved = ours(name, budget // 2)[0] if theirs else np.nan
            sobol = ours(name, budget, "sobol")[0]
            rows.append((inputs, error, reported, halved, theirs.get(budget, np.nan), sobol))
            cells = " | ".join(f"{value:.1e}".replace("nan", "") for value in rows[-1][1:])
            yield f"| {name} | {inputs} | {budget} | {cells} |"
    inputs, error, reported, halved, theirs, sobol = np.transpose(rows)
    few, honest = inputs <= 3, np.abs(np.log(reported / error)) <= np.log(3)
    equal = (error / theirs)[few]
    yield (
        f"\nOver adaptive, half the calls: geometric mean {geometric_mean((halved / theirs)[few]):.2g}"
        f"\nOver adaptive, equal calls: geometric mean {geometric_mean(equal):.2g}, worst {equal.max():.2g}, "
        f"above 1.5 in {(equal > 1.5).sum()} of {len(equal)}"
        f"\nOver Sobol: geometric mean {geometric_mean((error / sobol)[few]):.2g} in 1 to 3 inputs, "
        f"{geometric_mean((error / sobol)[~few]):.2g} in 6"
        f"\nReported error within a factor of 3: {honest.sum()} of {len(honest)}"
    )


@case
def active_tuning(data):
    """Goals: adaptive's error in half its calls, never 1.5 times it in as many; half of Sobol's."""
    yield from _half(TUNING)


@case
def active_held_out(data):
    """The same goals, on functions that took no part in the sampler's design."""
    yield from _half(HELD_OUT)


def _smooth(x):
    return np.sin(4 * x[:, 0]) + (x[:, 1:] ** 2).sum(axis=1)


@case
def active_noise(data):
    """200 calls, noise that grows fiftyfold along an input. Goal: no worse than a Latin hypercube."""
    yield "\n| Inputs | Ours | Reported | Latin hypercube | Noise found over true |"
    yield "|---" * 5 + "|"
    for inputs in (1, 2, 3, 4):
        rows, Q = [], queries(inputs)[:4096]
        for seed in range(10):
            rng = np.random.default_rng(seed)

            def noisy(x, rng=rng):
                return _smooth(x) + (0.01 + 0.49 * x[:, -1]) * rng.standard_normal(len(x))

            result = sinapsa.approximate(
                lambda x, noisy=noisy: noisy(x[None])[0], [(0, 1)] * inputs, 200, random_state=seed
            )
            X = qmc.LatinHypercube(inputs, rng=seed).random(200)
            latin = sinapsa.RBFRegressor().fit(X, noisy(X))
            errors = [rmse(model.predict(Q), _smooth(Q)) for model in (result, latin)]
            rows.append((errors[0], result.error, errors[1], result.noise / rmse(0.01, -0.49 * Q[:, -1])))
        yield f"| {inputs} | " + " | ".join(f"{value:.2g}" for value in np.mean(rows, axis=0)) + " |"


@case
def active_odd_runs(data):
    """150 calls, of which 4 are off by 5 to 20 standard deviations. Goal: all named, and little harm."""
    yield "\n| Function | Clean | With odd runs | Named | Wrongly named |"
    yield "|---" * 5 + "|"
    for name, (inputs, function) in HELD_OUT.items():
        rng, spread = np.random.default_rng(0), function(queries(inputs)).std()
        odd, offsets = rng.choice(150, 4, replace=False), np.zeros(150)
        offsets[odd] = spread * rng.uniform(5, 20, 4) * rng.choice([-1, 1], 4)
        left = iter(offsets)
        result = sinapsa.approximate(
            lambda x, f=function, left=left: f(x[None])[0] + next(left), [(0, 1)] * inputs, 150
        )
        named, errors = np.isin(result.outliers, odd), (ours(name, 150)[0], _true_error(name, result))
        yield f"| {name} | {errors[0]:.1e} | {errors[1]:.1e} | {named.sum()} | {(~named).sum()} |"


@case
def active_overhead(data):
    """The whole of `approximate` on a function that costs nothing. Goal: under 20 ms a sample."""
    _approximate("Franke", 50)
    for name in ("front", "curved ridge", "cusp", "two bumps"):
        for budget in (100, 1000):
            run = measure(lambda name=name, budget=budget: _approximate(name, budget), repeats=0)
            note = f"{1e3 * run.seconds / budget:.1f} ms a sample"
            yield Row(f"{name}, {budget:,} calls", run, _true_error(name, run.result), note=note)
