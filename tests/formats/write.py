"""Write a small file of every model in today's format: `python tests/formats/write.py FOLDER`.

A released format's folder is never written again. Later versions must open it and give the same answers.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import sinapsa
from sinapsa.cli import main

X = np.random.default_rng(0).random((40, 4)).round(3)
NUMBERS, LABELS = np.exp(np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2]), np.where(X[:, 0] > 0.5, "high", "low")
TABLE = pd.DataFrame({"load": X[:, 0], "metal": LABELS, "day": pd.date_range("2026-01-01", periods=40)})
BOUNDS = [(0, 1), (0, 2)]


def sampled(point):
    return np.sin(3 * point[0]) * point[1]


def answers(model):
    """What a model says about the first rows, as plain numbers or text."""
    kind = type(model).__name__
    if kind == "RBFInterpolator":
        return model(X[:5] + 0.01).tolist()
    queries = {"TableModel": TABLE[:5], "CertifiedApproximation": X[:5, 0]}.get(kind, X[:5] + 0.01)
    if kind == "RBFRegressor":
        return np.array([model.predict(queries), *model.predict_interval(queries)]).tolist()
    method = next(name for name in ("predict_proba", "transform", "predict") if hasattr(model, name))
    return getattr(model, "predict" if kind == "TableModel" else method)(queries).tolist()


def models():
    network = {"hidden_layer_sizes": (3,), "random_state": 0}
    yield (
        "regressor",
        sinapsa.RBFRegressor("matern32", additive=True, warp=True, target_transform="log").fit(X, NUMBERS),
    )
    yield "iterative", sinapsa.RBFRegressor("matern12", solver="iterative").fit(X, NUMBERS)
    yield "reduced", sinapsa.RBFRegressor("matern12", centers=10).fit(X, NUMBERS)
    yield "interpolator", sinapsa.RBFInterpolator(X, NUMBERS)
    yield "neighbors", sinapsa.RBFInterpolator(X, NUMBERS, neighbors=12)
    yield "compact", sinapsa.CompactRBFRegressor(centers=3).fit(X, NUMBERS)
    yield "certified", sinapsa.approximate_certified(np.exp, (0, 1), 0.1, monotone=True)
    yield "mlp", sinapsa.MLPRegressor(**network).fit(X, NUMBERS)
    yield "adaline", sinapsa.Adaline().fit(X, NUMBERS)
    yield "unit", sinapsa.McCullochPitts([1, 1, -1, 0], threshold=0.5)
    yield (
        "map_mlp",
        sinapsa.SOMMLPRegressor(sinapsa.SOM((2, 2)), sinapsa.MLPRegressor(**network)).fit(X, NUMBERS),
    )
    for model in (
        sinapsa.RBFClassifier(),
        sinapsa.MLPClassifier(**network),
        sinapsa.Perceptron(),
        sinapsa.LVQClassifier(),
        sinapsa.SOMClassifier(),
    ):
        yield type(model).__name__, model.fit(X, LABELS)
    for model in (
        sinapsa.SOM((3, 2)),
        sinapsa.CompetitiveLearning(),
        sinapsa.HebbianPCA(),
        sinapsa.HebbianNeuron(),
        sinapsa.LinskerNetwork(),
    ):
        yield type(model).__name__, model.fit(X)


def write(folder):
    folder.mkdir()
    for name, model in models():
        sinapsa.save(model, folder / f"{name}.npz")
    TABLE.assign(wear=NUMBERS).to_csv(folder / "table.csv", index=False)
    try:
        main(
            [
                "fit",
                str(folder / "table.csv"),
                "--target",
                "wear",
                "--kernel",
                "matern12",
                "--out",
                str(folder / "table.npz"),
            ]
        )
    except SystemExit:
        (folder / "table.csv").unlink()
    sinapsa.approximate(sampled, BOUNDS, budget=12, checkpoint=folder / "checkpoint.jsonl")
    expected = {path.name: answers(sinapsa.load(path)) for path in sorted(folder.glob("*.npz"))}
    (folder / "answers.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
