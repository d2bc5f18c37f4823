"""RBFRegressor's defaults on real tables beside default CatBoost's, and on oblique functions."""

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from benchmarks.cases.frames import compared, real
from benchmarks.harness import Row, case, geometric_mean, measure, rmse
from sinapsa import RBFRegressor

HALVES = {
    "development": "energy concrete kin8nm protein tables/airfoil tables/servo tables/pol tables/forest "
    "tables/wine_quality_white tables/ames",
    "held back": "yacht wine_quality_red power_plant auto_mpg tables/pendulum tables/sml tables/kin40k "
    "tables/prognosis tables/abalone tables/diamonds",
}
_SMALL = 2000


def folds(folder, name):
    """All three of a small table, and the first of a large one."""
    splits = real(folder, name, most=np.inf)
    return splits[: 3 if len(splits[0][0]) < _SMALL else 1]


@case
def accuracy(data):
    """Twenty real tables. Goal: no RMSE above 1.03 of default CatBoost's."""
    for half, names in HALVES.items():
        rows = []
        for name in names.split():
            rows.append(compared(name, folds(data._path(""), name)))
            yield rows[-1]
        yield f"{half}: {geometric_mean(row.error / row.peer_error for row in rows):.3f} of CatBoost's RMSE"


def oblique_table(rows, seed=0):
    """A function of three directions in 25 inputs. Training targets have noise of 0.1, and test ones none."""
    rng = np.random.default_rng(seed)
    axes, X = np.linalg.qr(rng.normal(size=(25, 3)))[0], rng.normal(size=(rows + 3000, 25))
    u, v, w = (X @ axes).T
    y = np.sin(2 * u) + v * w
    return X[:rows], y[:rows] + 0.1 * rng.normal(size=rows), X[rows:], y[rows:]


@case
def oblique(data):
    """The error above the noise. Goal: a third of that without the metric."""
    for rows in 2000, 150_000:
        X, y, queries, truth = oblique_table(rows)
        peer = make_pipeline(Nystroem(gamma=0.01, n_components=2000, random_state=0), Ridge(0.01))
        models = RBFRegressor(), peer, RBFRegressor(metric="diagonal")
        runs = [measure(lambda one=one, X=X, y=y: one.fit(X, y), repeats=0) for one in models]
        ours, theirs, plain = (rmse(one.predict(queries), truth) for one in models)
        yield Row(f"{rows:,} rows", runs[0], ours, "Nystroem", runs[1], theirs, f"diagonal: {plain:.3g}")
