"""Gorman and Sejnowski's sonar experiment: mines against rocks, with 0 to 24 hidden units."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from sinapsa import MLPClassifier
from sinapsa.optimize import GradientDescent
from sinapsa.perceptrons import Loss

PUBLISHED = {0: 73.1, 2: 85.7, 3: 87.6, 6: 89.3, 12: 90.4, 24: 89.2}


def read(path):
    frame = pd.read_csv(path)
    return frame.iloc[:, :-1].to_numpy(float), frame.iloc[:, -1].to_numpy()


def classical(units, seed):
    """Logistic units, squared error and 300 epochs of online back-propagation, on the numbers as they are."""
    return MLPClassifier(
        (units,) if units else (),
        "logistic",
        solver=GradientDescent(rate=2.0, batch_size=1),
        loss=Loss("squared", output="logistic"),
        init=0.3,
        scale=False,
        max_iter=300,
        tol=0,
        random_state=seed,
    )


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds sonar_train.csv and sonar_test.csv")
    parser.add_argument("--runs", type=int, default=10, help="random starts for each size")
    options = parser.parse_args(arguments)
    training, test = (read(options.data / f"sonar_{part}.csv") for part in ("train", "test"))

    def scores(make):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            percent = [100 * make(seed).fit(*training).score(*test) for seed in range(options.runs)]
        return f"{np.mean(percent):8.1f} +/- {np.std(percent):.1f}"

    print("Hidden units  Published    Ours (% of test rows right)")
    for units, published in PUBLISHED.items():
        print(f"{units:12}{published:11.1f}{scores(lambda seed, units=units: classical(units, seed))}")
    print(f"{'defaults':>12}{'':11}{scores(lambda seed: MLPClassifier(random_state=seed))}")


if __name__ == "__main__":
    main()
