"""The networks of docs/more-networks.md, beside plain NumPy loops and their nearest peers."""

import warnings

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_digits, make_classification
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KernelDensity, KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sinapsa
from benchmarks.harness import Row, case, measure, rmse


def _classes(rows, inputs):
    X, y = make_classification(rows, inputs, n_informative=min(5, inputs), n_redundant=0, random_state=0)
    return StandardScaler().fit_transform(X), y


def _noisy(rows, inputs, rank):
    rng = np.random.default_rng(0)
    clean = rng.normal(size=(rows, rank)) * np.geomspace(1, 0.2, rank) @ rng.normal(size=(rank, inputs))
    return clean, clean + rng.normal(size=clean.shape)


def _plain_madaline(X, y, units, epochs):
    rng, rows = np.random.default_rng(0), np.column_stack([X, np.ones(len(X))])
    W, rates = rng.normal(0, 0.03, (units, rows.shape[1])), 0.5 / (rows**2).sum(axis=1)
    for epoch in range(epochs):
        share = 2 ** (-7 * epoch / epochs)
        for row in rng.permutation(len(X)):
            x, z = rows[row], 2 * y[row] - 1
            sums = z * (W @ x)
            if np.count_nonzero(sums >= 0.5) <= units // 2:
                needed = np.argsort(-sums)[: units // 2 + 1]
                unsure = needed[sums[needed] < 0.5]
                W[unsure] += np.outer(share * rates[row] * z * (1 - sums[unsure]), x)
    return np.mean((np.median(rows @ W.T, axis=1) > 0) != y)


def _plain_recirculation(X, units, epochs):
    rng, X = np.random.default_rng(0), X - X.mean(axis=0)
    X, W = X / np.sqrt((X**2).sum(axis=1).mean()), rng.normal(0, 0.001, (units, X.shape[1]))
    order = np.concatenate([rng.permutation(len(X)) for _ in range(epochs)])
    rates = np.geomspace(0.5, 0.002, len(order)) / np.maximum((X**2).sum(axis=1), 1)[order]
    for row, rate in zip(order, rates, strict=True):
        v = X[row]
        h = W @ v
        miss = v - h @ W
        W += np.outer(rate * h, miss) + np.outer(rate * (W @ miss), v - 0.25 * miss)
    return np.sum((X - X @ W.T @ W) ** 2) / len(X)


def _plain_competition(X, units, epochs):
    rng = np.random.default_rng(0)
    W, wins = X[rng.choice(len(X), units, replace=False)], np.zeros(units)
    for _ in range(epochs):
        for x in X[rng.permutation(len(X))]:
            winner = ((W - x) ** 2).sum(axis=1).argmin()
            wins[winner] += 1
            W[winner] += (x - W[winner]) / wins[winner]
    return W


def _plain_counterpropagation(X, y, units, epochs):
    x, z = X / np.sqrt(X.shape[1]), (y - y.mean()) / y.std()
    keys = _plain_competition(np.column_stack([x, z]), units, epochs)[:, :-1]
    winners = ((keys**2).sum(axis=1) - 2 * x @ keys.T).argmin(axis=1)
    return np.mean((z - np.bincount(winners, z)[winners] / np.bincount(winners)[winners]) ** 2)


def _plain_categories(X, y, units, epochs):
    W = np.vstack([_plain_competition(X[y == code], units, epochs) for code in (0, 1)])
    return np.mean(((W**2).sum(axis=1) - 2 * X @ W.T).argmin(axis=1) // units != y)


@case
def catalogue_loops(data):
    """A whole fit is 30 times as fast as a plain NumPy loop of as many steps. Errors are training losses."""
    (X, y), noisy = _classes(10_000, 16), _noisy(10_000, 64, 8)[1]
    smooth = np.sin(X[:, 0]) + X[:, 1]
    entrants = [
        (sinapsa.Madaline(9, n_init=1), 9, (X, y), _plain_madaline),
        (sinapsa.Recirculation(8, epochs=20), 8, (noisy,), _plain_recirculation),
        (sinapsa.Counterpropagation(64, epochs=20), 64, (X[:, :4], smooth), _plain_counterpropagation),
        (sinapsa.CategoricalLearning(20, epochs=20, scale=False), 20, (X, y), _plain_categories),
    ]
    for model, units, table, plain in entrants:
        ours = measure(lambda m=model, t=table: m.set_params(random_state=0).fit(*t).report_, 5)
        epochs = ours.result["iterations"]
        peer = measure(lambda p=plain, a=(*table, units, epochs): p(*a), 1)
        work = f"{type(model).__name__}, {units} units, 10,000 x {table[0].shape[1]}, {epochs} epochs"
        yield Row(work, ours, ours.result["loss"], "NumPy loop", peer, peer.result)


@case
def catalogue_density(data):
    """Fit and predict beside one KernelDensity a class, at the same width. Errors: 2,000 unseen rows."""
    for rows, inputs, width in (2000, 8, 0.5), (20_000, 2, 0.1), (20_000, 16, 0.8):
        X, y = _classes(rows + 2000, inputs)

        def ours(width, X=X, y=y):
            model = sinapsa.ProbabilisticClassifier(width).fit(X[2000:], y[2000:])
            return 1 - model.score(X[:2000], y[:2000])

        def theirs(X=X, y=y, width=width):
            groups = [X[2000:][y[2000:] == code] for code in (0, 1)]
            density = KernelDensity(bandwidth=width, rtol=1e-6)
            logs = [density.fit(own).score_samples(X[:2000]) + np.log(len(own)) for own in groups]
            return np.mean(np.argmax(logs, axis=0) != y[:2000])

        peer = measure(theirs, 1, 2)
        for setting in width, "auto":
            run = measure(lambda setting=setting: ours(setting), 2, 1)
            yield Row(
                f"{rows:,} x {inputs}, width {setting}", run, run.result, "KernelDensity", peer, peer.result
            )


@case
def catalogue_filters(data):
    """Fit beside PCA. The error is the RMSE of 2,000 unseen rows after filtering, from noise of 1."""
    for rows, inputs, rank in (10_000, 64, 8), (5000, 1000, 20), (200, 5000, 5):
        clean, noisy = _noisy(rows + 2000, inputs, rank)

        def judged(model, clean=clean, noisy=noisy):
            run = measure(lambda: model.fit(noisy[2000:]), 2, 2)
            return run, rmse(model.inverse_transform(model.transform(noisy[:2000])), clean[:2000])

        peer = judged(PCA(rank, random_state=0))
        for kind in sinapsa.Recirculation, sinapsa.Infomax:
            work = f"{kind.__name__}, {rows:,} x {inputs} to {rank}"
            yield Row(work, *judged(kind(rank, random_state=0)), "PCA", *peer)


def _beside(name, table, pairs):
    """One timed fit and prediction each. The error is the share of wrong labels, or the RMSE."""
    X, y, queries, truth = table

    def judged(model):
        def work():
            with warnings.catch_warnings(action="ignore"):
                return clone(model).fit(X, y).predict(queries)

        run = measure(work, 1, 1, settle=False)
        return run, np.mean(run.result != truth) if is_classifier(model) else rmse(run.result, truth)

    for peer, models in pairs:
        theirs = judged(make_pipeline(StandardScaler(), peer))
        for model in models:
            ours = judged(model.set_params(random_state=0))
            yield Row(f"{name}: {type(model).__name__}", *ours, type(peer).__name__, *theirs)


@case
def catalogue_labels(data):
    """Default classifiers on unseen rows, beside scikit-learn's defaults on standardised inputs."""

    def split(X, y, rows):
        X, queries, y, truth = train_test_split(X, y, train_size=rows, random_state=1)
        return X, y, queries, truth

    tables = {
        "digits": split(*load_digits(return_X_y=True), 1200),
        "vowel": (*data.table("vowel_train"), *data.table("vowel_test")),
        "wine_quality_red": split(*data.table("wine_quality_red"), 1000),
        "letter": split(*data.table("letter"), 2000),
    }
    pairs = [
        (KNeighborsClassifier(), [sinapsa.ProbabilisticClassifier(), sinapsa.CategoricalLearning()]),
        (MLPClassifier(random_state=0), [sinapsa.CascadeCorrelation(), sinapsa.Madaline()]),
    ]
    for name, table in tables.items():
        yield from _beside(name, table, pairs)


@case
def catalogue_numbers(data):
    """Default regressors on unseen rows, beside scikit-learn's on standardised inputs."""
    pairs = [
        (KNeighborsRegressor(), [sinapsa.Counterpropagation()]),
        (MLPRegressor(solver="lbfgs", random_state=0), [sinapsa.CascadeRegressor()]),
    ]
    for name in "energy", "kin8nm", "power_plant":
        yield from _beside(name, next(data.splits(name, 1)), pairs)


@case
def catalogue_spirals(data):
    """The default cascade learns all 194 points of the two spirals. Times and errors cover ten seeds."""
    X, y = data.table("two_spirals")
    ours = measure(lambda: [sinapsa.CascadeCorrelation(random_state=k).fit(X, y) for k in range(10)], 0)
    peers = [MLPClassifier(solver="lbfgs", max_iter=2000, random_state=k) for k in range(10)]
    with warnings.catch_warnings(action="ignore"):
        peer = measure(lambda: [model.fit(X, y) for model in peers], 0)
    errors, peer_errors = (np.array([1 - fit.score(X, y) for fit in run.result]) for run in (ours, peer))
    units = [model.n_units_ for model in ours.result]
    note = f"solved {sum(errors == 0)}, with {min(units)} to {max(units)} units; peer {sum(peer_errors == 0)}"
    yield Row("two spirals", ours, errors.mean(), "MLPClassifier", peer, peer_errors.mean(), note)
