"""Frames with text, many labels and gaps, as they come, beside CatBoost with its own handling of them."""

import numpy as np
import pandas as pd

import sinapsa
from benchmarks.harness import Row, case, measure, rmse

TESTED = 3000
# Labels, training rows, and what the labels do.
GENERATED = [
    (300, 3000, "level"),
    (300, 3000, "slope"),
    (300, 3000, "factor"),
    (300, 3000, "precise"),
    (1000, 4000, "two columns"),
    (5000, 5000, "level"),
    (5000, 5000, "slope"),
    (1000, 3000, "nothing"),
    (0, 2000, "gaps"),
]
REAL = ["tables/ames", "tables/abalone", "tables/servo", "auto_mpg", "tables/diamonds"]
CLASSES = ["classes/german_credit", "classes/churn", "classes/hpc", "classes/email"]


def generated(labels, rows, kind, seed=0):
    """Training and test rows. The labels have Zipf's frequencies, but for those of two columns."""
    rng, count = np.random.default_rng(seed), rows + TESTED
    x = rng.random((count, 5))
    frame = pd.DataFrame(x, columns=list("abcde"))
    y = 2 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 4 * (x[:, 2] - 0.5) ** 2 + 2 * x[:, 3]
    if kind == "gaps":
        # One input is lost when it is high, one when the target is, and one at random.
        y += 1.5 * (failed := rng.random(count) < 0.15)
        lost = {"d": x[:, 3] > 0.7, "e": failed, "c": rng.random(count) < 0.1}
        frame = frame.assign(**{name: frame[name].mask(gaps) for name, gaps in lost.items()})
    else:
        odds = np.ones(labels) if kind == "two columns" else 1 / np.arange(1, labels + 1)
        code, other = rng.choice(labels, count, p=odds / odds.sum()), rng.integers(labels // 5, size=count)
        frame["shop"] = [f"s{k}" for k in rng.permutation(labels)[code]]
        level, slope, second = rng.normal(size=(3, labels))
        if kind == "two columns":
            frame["item"] = [f"i{k}" for k in other]
            y += second[other] * (1 + 0.5 * level[code])
        y *= np.exp(0.3 * slope[code] * (kind == "factor"))
        y += level[code] * (kind not in ("nothing", "factor")) + 3 * slope[code] * (x[:, 4] - 0.5) * (
            kind == "slope"
        )
    y += rng.normal(0, 0.03 if kind == "precise" else 0.3, count)
    return [(frame[:rows], y[:rows], frame[rows:], y[rows:])]


def real(folder, name, most=4500):
    """Three folds, of no more than so many rows."""
    frame = pd.read_csv(folder / f"{name}.csv", na_values="?")
    frame = frame.sample(min(len(frame), most), random_state=0)
    y = frame.pop(frame.columns[-1]).to_numpy()
    tests = [np.arange(len(y)) % 3 == fold for fold in range(3)]
    return [(frame[~test], y[~test], frame[test], y[test]) for test in tests]


def ours(X, y, queries, classify):
    model = (sinapsa.RBFClassifier if classify else sinapsa.RBFRegressor)().fit(X, y)
    return (model.predict_proba if classify else model.predict)(queries)


def catboost(X, y, queries, classify):
    from catboost import CatBoostClassifier, CatBoostRegressor

    text = [name for name in X if X[name].dtype.kind not in "biuf"]
    X, queries = (rows.fillna(dict.fromkeys(text, "")) for rows in (X, queries))
    kind = CatBoostClassifier if classify else CatBoostRegressor
    model = kind(cat_features=text, thread_count=1, verbose=0, allow_writing_files=False).fit(X, y)
    return (model.predict_proba if classify else model.predict)(queries)


def error(answers, splits, classify):
    """RMSE or log loss, over all the test rows."""
    found, y = np.concatenate(answers), np.concatenate([split[3] for split in splits])
    if not classify:
        return rmse(found, y)
    return -np.log(found[np.arange(len(y)), np.unique(y, return_inverse=True)[1]].clip(1e-15)).mean()


def compared(name, splits, classify=False):
    mine, peer = (
        measure(lambda fit=fit: [fit(*split[:3], classify) for split in splits], repeats=0)
        for fit in (ours, catboost)
    )
    errors = [error(run.result, splits, classify) for run in (mine, peer)]
    return Row(name, mine, errors[0], "CatBoost", peer, errors[1])


@case
def frames(data):
    """Tables with categories and gaps. Goal: an RMSE of no more than 1.03 of default CatBoost's."""
    for labels, rows, kind in GENERATED:
        yield compared(f"{labels:,} labels, {rows:,} rows, {kind}", generated(labels, rows, kind))
    for name in (*REAL, *CLASSES) if data.folder else ():
        yield compared(name, real(data.folder, name), name in CLASSES)
