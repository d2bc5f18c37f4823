"""Conjugate gradients against back-propagation on XOR: figure 4.9 of Enăchescu's Calculul Neuronal."""

import argparse
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sinapsa import MLPRegressor
from sinapsa.optimize import GradientDescent, Momentum
from sinapsa.perceptrons import Loss

X, Y = [[-1, -1], [-1, 1], [1, -1], [1, 1]], [-1, 1, 1, -1]
GOAL, ITERATIONS = 1e-8, 300
RULES = {
    "back-propagation": GradientDescent(0.5, "all"),
    "with momentum": Momentum(0.5, "all"),
    "Fletcher-Reeves": "fletcher-reeves",
    "Polak-Ribiere": "polak-ribiere",
    "Powell-Beale": "powell-beale",
}


def curve(solver, seed):
    """The error after each iteration of a 2-2-1 network of tanh units, from weights in (-1, 1)."""
    model = MLPRegressor(2, solver=solver, loss=Loss(output="tanh"), init=1.0, scale=False, random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        errors = model.set_params(max_iter=ITERATIONS, tol=0, goal=GOAL).fit(X, Y).loss_curve_
    return np.maximum(np.pad(errors, (0, ITERATIONS - len(errors)), mode="edge"), GOAL)


def draw(curves, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    for name, errors in curves.items():
        axes.semilogy(np.arange(1, ITERATIONS + 1), np.median(errors, axis=0), label=name)
    axes.set(xlabel="Iterations", ylabel="Median error", title="XOR")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.07))
    figure.savefig(path)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--starts", type=int, default=50, help="random starts for each rule")
    parser.add_argument("--out", help="draw the curves in this picture")
    options = parser.parse_args(arguments)
    curves = {
        name: np.array([curve(rule, seed) for seed in range(options.starts)]) for name, rule in RULES.items()
    }
    print(f"{'Rule':18}{'Median final error':>20}{f'Reached {GOAL:g}':>16}{'in iterations':>16}")
    for name, errors in curves.items():
        needed = (errors > GOAL).sum(axis=1)[errors[:, -1] <= GOAL] + 1
        typical = f"{np.median(needed):.0f}" if len(needed) else "-"
        print(
            f"{name:18}{np.median(errors[:, -1]):20.1e}{f'{len(needed)} of {len(errors)}':>16}{typical:>16}"
        )
    if options.out:
        draw(curves, options.out)
    return curves


if __name__ == "__main__":
    main()
