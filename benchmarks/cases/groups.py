"""Fits with `groups=` beside the same fit without. The error is that on groups neither has seen."""

import numpy as np

import sinapsa
from benchmarks.harness import Row, case, measure, rmse


def _row(name, estimator, X, y, groups, test):
    def judged(run):
        report, predicted = run.result.report_, run.result.predict(X[test])
        if "expected_accuracy" in report:
            return np.mean(predicted != y[test]), 1 - report["expected_accuracy"]
        return rmse(predicted, y[test]), report["expected_rmse"][0]

    ours = measure(lambda: estimator().fit(X[~test], y[~test], groups=groups[~test]), repeats=1, enough=2)
    plain = measure(lambda: estimator().fit(X[~test], y[~test]), repeats=1, enough=1)
    (error, expected), (plain_error, plain_expected) = judged(ours), judged(plain)
    note = f"expected {expected:.3g}; without groups {plain_expected:.3g}"
    return Row(name, ours, error, "no groups", plain, plain_error, note)


def _third_of(groups):
    names = np.unique(groups)
    return np.isin(groups, np.random.default_rng(0).permutation(names)[: len(names) // 3])


@case
def groups(data):
    """Tables whose rows come in groups. Goal: an expected error near the true one, and no larger error."""
    X, y = (
        np.concatenate(parts) for parts in zip(*map(data.table, ["vowel_train", "vowel_test"]), strict=True)
    )
    speakers = np.arange(len(y)) // 66
    yield _row("vowel, by speaker", sinapsa.RBFClassifier, X, y, speakers, speakers >= 8)
    for name, kind, shared in ("yacht", "hull", 5), ("energy", "shape", 5), ("concrete", "mixture", 7):
        X, y = data.table(name)
        codes = np.unique(X[:, :shared], axis=0, return_inverse=True)[1].ravel()
        yield _row(f"{name}, by {kind}", sinapsa.RBFRegressor, X, y, codes, _third_of(codes))
    X, y = data.table("swiss_dem")
    lines = np.unique(X[:, 1], return_inverse=True)[1]
    for step in 12, 3:
        flown = lines % step == 0
        name = f"swiss_dem, one line in {step}"
        yield _row(
            name, sinapsa.RBFRegressor, X[flown], y[flown], lines[flown], lines[flown] % (5 * step) == step
        )
