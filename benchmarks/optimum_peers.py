"""Other optimisers under their defaults. Each takes a function, its `Problem` and a seed."""

import contextlib
import json
import time
import warnings
from pathlib import Path

import numpy as np


class FinishedError(Exception):
    pass


def trace(optimizer, problem, seed):
    """The outputs of each call, and the processor time that had passed before it."""
    outputs, seconds, start = [], [], time.process_time()

    def recorded(x):
        if len(outputs) >= problem.budget or (outputs and reached(outputs[-1], problem.enough)):
            raise FinishedError
        seconds.append(time.process_time() - start)
        outputs.append([float(value) for value in problem.function(x)])
        return outputs[-1]

    with warnings.catch_warnings(), contextlib.suppress(FinishedError):
        warnings.simplefilter("ignore")
        optimizer(recorded, problem, seed)
    return {"outputs": outputs, "seconds": seconds}


def reached(outputs, value):
    # EGObox takes a constraint as met within this tolerance, so all the optimisers get it.
    return outputs[0] <= value and all(excess <= 1e-4 for excess in outputs[1:])


def cached_trace(folder, optimizer, name, problem, seed):
    """Peers take hours, so each of their runs is kept."""
    path = Path(folder) / f"{optimizer.__name__} {name} {seed}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(trace(optimizer, problem, seed)))
    return json.loads(path.read_text())


def _is_category(axis):
    return isinstance(axis[0], str)


def optuna(function, problem, seed):
    import optuna

    def suggest(trial, name, axis):
        if _is_category(axis):
            return trial.suggest_categorical(name, axis)
        return (trial.suggest_int if "int" in axis else trial.suggest_float)(name, *axis[:2])

    def objective(trial):
        outputs = function([suggest(trial, f"x{k}", axis) for k, axis in enumerate(problem.bounds)])
        trial.set_user_attr("constraints", outputs[count:])
        return outputs[:count]

    count = len(problem.reference) or 1
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    constraints = (lambda trial: trial.user_attrs["constraints"]) if problem.constraints else None
    sampler = optuna.samplers.GPSampler(seed=seed, constraints_func=constraints)
    optuna.create_study(directions=["minimize"] * count, sampler=sampler).optimize(objective, problem.budget)


def egobox(function, problem, seed):
    import egobox

    def spec(axis):
        if _is_category(axis):
            return egobox.XSpec(egobox.XType.ENUM, [len(axis)])
        return egobox.XSpec(egobox.XType.INT if "int" in axis else egobox.XType.FLOAT, list(axis[:2]))

    def rows(X):
        pairs = [zip(x, problem.bounds, strict=True) for x in X]
        return np.array([function([a[round(v)] if _is_category(a) else v for v, a in x]) for x in pairs])

    search = egobox.Egor(list(map(spec, problem.bounds)), n_cstr=problem.constraints, seed=seed)
    # It wraps the exception that ends its run.
    with contextlib.suppress(RuntimeError):
        search.minimize(rows, max_iters=problem.budget, stop_on_error=True)


def pybads(function, problem, seed):
    from pybads import BADS

    low, high = np.transpose(problem.bounds)
    start = np.random.default_rng(seed).uniform(low, high)
    options = {"display": "off", "max_fun_evals": problem.budget, "random_seed": seed}
    BADS(lambda x: function(np.ravel(x))[0], start, low, high, low, high, options=options).optimize()
