"""CompactRBFRegressor beside k-means, Gaussian features and ridge regression. The error is the test RMSE."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import StandardScaler

import sinapsa
from benchmarks.harness import Row, case, measure, rmse


def textbook_network(X, y, size):
    """The usual recipe. Its one width and its ridge are tuned by leave-one-out error."""
    scaler = StandardScaler().fit(X)
    clusters = KMeans(size, n_init=1, random_state=0).fit(scaler.transform(X))
    squares = clusters.transform(scaler.transform(X)) ** 2
    widths = squares.mean() * np.array([1 / 16, 1 / 4, 1, 4])
    fits = [(RidgeCV(np.logspace(-8, 1, 10)).fit(np.exp(-squares / width), y), width) for width in widths]
    ridge, width = max(fits, key=lambda fit: fit[0].best_score_)
    return lambda Q: ridge.predict(np.exp(-(clusters.transform(scaler.transform(Q)) ** 2) / width))


def _rows(name, X, y, queries, truth, with_peer=True):
    def row(label, run, peer):
        report = run.result.report_
        note = f"K = {report['centers']}, expected {report['expected_rmse'][0]:.3g}"
        peer_error = rmse(peer.result(queries), truth) if peer else np.nan
        return Row(label, run, rmse(run.result.predict(queries), truth), "k-means", peer, peer_error, note)

    ours = measure(lambda: sinapsa.CompactRBFRegressor().fit(X, y), enough=1)
    size = len(ours.result.centers_)
    peer = measure(lambda: textbook_network(X, y, size), enough=0.5) if with_peer else None
    yield row(name, ours, peer)
    plain = sinapsa.CompactRBFRegressor(size, train=False)
    yield row(f"{name}, train=False", measure(lambda: plain.fit(X, y), enough=0.5), peer)


@case
def compact_tables(data):
    """First split of each table, defaults. Goal: a lower error than the peer with as many centres."""
    for name in "yacht", "energy", "concrete", "wine_quality_red", "kin8nm", "power_plant", "protein":
        yield from _rows(name, *next(data.splits(name, 1)))


@case
def compact_rows(data):
    """Friedman's function of 10 inputs, noise 1. Goal: memory that does not grow as rows times centres."""
    from sklearn.datasets import make_friedman1

    test = make_friedman1(20_000, noise=1, random_state=1)
    for rows in 100_000, 1_000_000:
        X, y = make_friedman1(rows, noise=1, random_state=0)
        yield from _rows(f"{rows:,} rows", X, y, *test, with_peer=rows < 1_000_000)
