"""`minimize` beside Optuna's GPSampler, EGObox and PyBADS. Times are processor times.

The peers' runs take hours, and are kept in the folder that SINAPSA_PEER_RUNS names.
"""

import os
import tempfile
from functools import cache, partial

import numpy as np

import sinapsa
from benchmarks.harness import case, geometric_mean
from benchmarks.optimum_peers import cached_trace, egobox, optuna, pybads, reached, trace
from benchmarks.optimum_problems import BBOB_HELD_OUT, BBOB_TUNING, DESIGNS, FRONTS, bbob

FOLDER = os.environ.get("SINAPSA_PEER_RUNS") or os.path.join(tempfile.gettempdir(), "sinapsa-peer-runs")
# By the number of inputs.
INSTANCES = {2: (1, 2), 5: (1,), 10: (1,)}
SEEDS = 1, 2
HALVES = {"tuning": BBOB_TUNING, "held out": BBOB_HELD_OUT}


def ours(function, problem, seed, workers=1):
    """Each worker's answer comes only after the other workers have been given their points."""
    count = len(problem.reference) or 1
    limits = {count + k: (None, 0) for k in range(problem.constraints)}
    optimizer = sinapsa.Optimizer(
        problem.bounds, range(count), limits, budget=problem.budget, random_state=seed
    )
    while True:
        optimizer.ask(workers - len(optimizer.pending))
        optimizer.tell(optimizer.pending[:1], [function(optimizer.pending[0])])


def _table(*headings):
    return "\n" + _row(*headings) + "\n" + "|---" * len(headings) + "|"


def _row(*cells):
    return "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |"


def _listed(by_seed):
    return ", ".join(f"{value:.3g}".replace("inf", "never") for value in by_seed)


def _regret(run, problem, calls=None):
    return max(min(outputs[0] for outputs in run["outputs"][:calls]) - problem.best, 1e-6)


@cache
def _bbob_regret(optimizer, number, inputs, instance):
    problem = bbob(number, inputs, instance)
    if optimizer is ours:
        return _regret(trace(ours, problem, instance), problem)
    return _regret(cached_trace(FOLDER, optimizer, f"f{number} in {inputs}", problem, instance), problem)


@case
def optimum_regret(data):
    """Our regret over each peer's on BBOB, at 15 calls an input. Goal: 0.5 in geometric mean."""
    yield _table(
        "Functions", "Inputs", "Problems", "Optuna", "EGObox", "PyBADS", "Lost to the best by 2 times"
    )
    for half, numbers in HALVES.items():
        for inputs, instances in INSTANCES.items():
            keys = [(number, inputs, instance) for number in numbers for instance in instances]
            regrets = np.array(
                [[_bbob_regret(o, *key) for key in keys] for o in (ours, optuna, egobox, pybads)]
            )
            ratios = regrets[0] / regrets[1:]
            yield _row(half, inputs, len(keys), *map(geometric_mean, ratios), (ratios.max(axis=0) > 2).sum())


@case
def optimum_workers(data):
    """The regret of four workers over that of one. Goal: at most 1 with 1.5 times the calls."""
    yield _table("Functions", "Inputs", "Problems", "Equal calls", "1.5 times the calls")
    for half, numbers in HALVES.items():
        for inputs, instances in INSTANCES.items():
            ratios = []
            for number, instance in ((number, instance) for number in numbers for instance in instances):
                problem, alone = bbob(number, inputs, instance), _bbob_regret(ours, number, inputs, instance)
                run = trace(
                    partial(ours, workers=4), problem._replace(budget=problem.budget * 3 // 2), instance
                )
                ratios.append([_regret(run, problem, calls) / alone for calls in (problem.budget, None)])
            yield _row(half, inputs, len(ratios), *map(geometric_mean, np.transpose(ratios)))


@case
def optimum_time(data):
    """Milliseconds to choose a point, on BBOB's Rosenbrock. Goal: half of Optuna's and of EGObox's."""
    trace(ours, bbob(8, 2, 1), 1)
    yield _table("Inputs", "Runs", "Ours", "Optuna", "EGObox")
    for inputs, budget in (2, 200), (5, 200), (10, 150):
        problem = bbob(8, inputs, 1)._replace(budget=budget)
        runs = [trace(ours, problem, 1)]
        runs += [
            cached_trace(FOLDER, peer, f"{budget} of f8 in {inputs}", problem, 1) for peer in (optuna, egobox)
        ]
        # The peers' first steps load their libraries. EGObox may stop early.
        for first, last in (15, 50), (50, 100), (100, budget):
            steps = [np.diff(run["seconds"][first:last]) for run in runs]
            yield _row(
                inputs, f"{first} to {last}", *(1e3 * float(s.mean()) if len(s) else "" for s in steps)
            )


def _calls_until(passed):
    return next((calls for calls, done in enumerate(passed, 1) if done), np.inf)


@case
def optimum_designs(data):
    """Calls to a feasible design within 1% of the optimum. Goal: half of the better peer's."""
    yield _table("Design", "Ours", "Optuna", "EGObox", "Ratio")
    for name, problem in DESIGNS.items():
        runs = [[trace(ours, problem, seed) for seed in SEEDS]]
        runs += [
            [cached_trace(FOLDER, peer, name, problem, seed) for seed in SEEDS] for peer in (optuna, egobox)
        ]
        calls = [
            [_calls_until(reached(y, problem.enough) for y in run["outputs"]) for run in own] for own in runs
        ]
        # A run that never gets there counts as its budget.
        means = [geometric_mean(np.minimum(own, problem.budget)) for own in calls]
        yield _row(name, *map(_listed, calls), means[0] / min(means[1:]))


def hypervolume(outputs, reference):
    inside = np.reshape(sorted(y for y in outputs if np.less(y, reference).all()), (-1, 2))
    return float(
        np.diff([*inside[:, 0], reference[0]]) @ (reference[1] - np.minimum.accumulate(inside[:, 1]))
    )


@case
def optimum_fronts(data):
    """Calls to the hypervolume that Optuna has after 60. Goal: 40."""
    yield _table("Problem", "Our calls", "Our volume at 40 over Optuna's at 60", "Both at 60")
    for name, problem in FRONTS.items():
        rows = []
        for seed in SEEDS:
            theirs = hypervolume(
                cached_trace(FOLDER, optuna, name, problem, seed)["outputs"], problem.reference
            )
            outputs = trace(ours, problem, seed)["outputs"]
            shares = [hypervolume(outputs[: k + 1], problem.reference) / theirs for k in range(len(outputs))]
            rows.append((_calls_until(share >= 1 for share in shares), shares[39], shares[-1]))
        yield _row(name, *map(_listed, np.transpose(rows)))


@case
def optimum_noise(data):
    """A bowl with noise of 0.1, at 15 calls an input. Goal: 95% within two standard errors."""
    yield _table("Inputs", "Runs", "Noise found", "Regret", "Of the least answer", "Within two errors")
    for inputs in (2, 5):
        rows, weights = [], np.arange(1, inputs + 1)
        for seed in range(100, 120):
            rng = np.random.default_rng(seed)

            def noisy(x, rng=rng, weights=weights):
                return (x - 0.3) ** 2 @ weights + rng.normal(0, 0.1)

            result = sinapsa.minimize(noisy, [(0, 1)] * inputs, 15 * inputs, random_state=seed)
            true, luckiest = (result.X[[result.best, result.y.argmin()]] - 0.3) ** 2 @ weights
            rows.append((result.noisy, true, luckiest, abs(result.fun - true) <= 2 * result.error))
        yield _row(inputs, len(rows), *np.mean(rows, axis=0).tolist())
