"""Maps and LVQ beside their peers. Both sides get the same start, steps, rates and radii.

For maps the error is the quantization error, and the note gives the topographic errors, ours first.
"""

import contextlib
import io
import tracemalloc

import numpy as np

import sinapsa
from benchmarks.harness import Row, case, measure

EPOCHS, RATES = 10, (0.5, 0.01)


def clouds(rows, inputs, seed=0):
    """Eight overlapping clusters on a curved sheet of 3 dimensions, with noise in every input."""
    rng = np.random.default_rng(seed)
    hidden = rng.normal(size=(8, 3))[rng.integers(8, size=rows)] + 0.5 * rng.normal(size=(rows, 3))
    X = np.tanh(hidden @ rng.normal(0, 0.5, (3, inputs)))
    X += 0.05 * rng.standard_normal(X.shape, np.float32)
    return X


def _start(X, side, seed=0):
    return X[np.random.default_rng(seed).choice(len(X), side**2)]


def _errors(X, side, weights):
    """Both errors by scikit-learn's search, so that neither side marks its own work."""
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=2, algorithm="brute").fit(
        np.reshape(weights, (side**2, -1)).astype(float)
    )
    distances, units = search.kneighbors(X[:20_000])
    return distances[:, 0].mean(), np.mean(np.abs(np.diff(np.divmod(units, side))).max(axis=0) > 1)


def _map_row(X, side, ours, name, peer, note=""):
    (error, folds), (peer_error, peer_folds) = (_errors(X, side, run.result) for run in (ours, peer))
    work = f"{len(X):,} x {X.shape[1]}, {side} by {side}"
    return Row(work, ours, error, name, peer, peer_error, f"{folds:.3f}, {peer_folds:.3f}{note}")


def _ours(X, side, start, **options):
    som = sinapsa.SOM((side, side), sigma=(side / 3, 1), learning_rate=RATES, init=start, **options)
    return som.fit(X).weights_


def _minisom(X, side, start, seed=0, batch=False):
    from minisom import MiniSom

    def decay(last):
        return lambda first, step, steps: first * (last / first) ** (step / (steps - 1))

    rates = (1.0, 1.0) if batch else RATES
    som = MiniSom(side, side, X.shape[1], side / 3, rates[0], decay(rates[1]), random_seed=seed)
    # It has no public way to set the start, or a geometric decay of the radius.
    som._weights, som._sigma_decay_function = start.reshape(side, side, -1).copy(), decay(1)
    som.train_batch_offline(X, EPOCHS) if batch else som.train(X, len(X), random_order=True)
    return som.get_weights()


def _xpysom(X, side, start):
    with contextlib.redirect_stdout(io.StringIO()):  # it announces that CuPy is absent
        from xpysom import XPySom

    # Its schedule stops one epoch short of sigmaN.
    last = side / 3 * (3 / side) ** (EPOCHS / (EPOCHS - 1))
    som = XPySom(side, side, X.shape[1], sigma=side / 3, sigmaN=last, std_coeff=1, xp=np)
    som._weights = start.reshape(side, side, -1)
    som.train(X, EPOCHS)
    return som.get_weights()


def _torchsom(X, side, start):
    import torch
    from torchsom.core import SOM

    som = SOM(side, side, X.shape[1], EPOCHS, batch_size=2000, sigma=side / 3, device="cpu")
    som.weights.data = torch.tensor(start.reshape(side, side, -1), dtype=torch.float32)
    som.fit(torch.tensor(X, dtype=torch.float32), verbose=False)
    return som.weights.numpy()


@case
def som_online(data):
    """One epoch. Goal: 20x MiniSom up to 32 inputs, 5x beyond."""
    sizes = [
        (1000, 3, 10),
        (20_000, 3, 10),
        (20_000, 32, 10),
        (50_000, 16, 20),
        (20_000, 3, 50),
        (10_000, 32, 50),
    ]
    for rows, inputs, side in [*sizes, (10_000, 128, 20), (5000, 784, 10), (1000, 784, 50)]:
        X = clouds(rows, inputs)
        problem = X, side, _start(X, side)
        ours = measure(lambda p=problem: _ours(*p, algorithm="online", epochs=1, random_state=0), 20, 0.7)
        yield _map_row(X, side, ours, "MiniSom", measure(lambda p=problem: _minisom(*p), enough=0.5))


def _batch_rows(sizes, peers):
    for rows, inputs, side in sizes:
        X = clouds(rows, inputs)
        problem = X, side, _start(X, side)
        ours = measure(lambda p=problem: _ours(*p, epochs=EPOCHS), repeats=8, enough=2)
        for name, peer in peers.items():
            yield _map_row(
                X, side, ours, name, measure(lambda p=problem, f=peer: f(*p), repeats=8, enough=0.7)
            )


@case
def som_batch(data):
    """Ten epochs. Goal: 3x the fastest peer up to 32 inputs, 1.5x beyond."""
    sizes = [
        (1000, 3, 10),
        (1000, 32, 50),
        (20_000, 16, 20),
        (20_000, 32, 10),
        (20_000, 32, 50),
        (10**6, 3, 10),
    ]
    sizes += [(20_000, 128, 20), (1000, 784, 50), (10_000, 784, 10), (10_000, 784, 30)]
    yield from _batch_rows(sizes, {"XPySom": _xpysom})


@case
def som_batch_peers(data):
    """Which peer is the fastest. torchsom takes steps on batches of 2,000 rows, with its own decay."""
    peers = {"XPySom": _xpysom, "torchsom": _torchsom}
    _torchsom(np.eye(9), 3, np.eye(9))  # its import is no part of a fit
    yield from _batch_rows([(1000, 3, 10)], peers | {"MiniSom": lambda *p: _minisom(*p, batch=True)})
    yield from _batch_rows([(20_000, 16, 20), (10_000, 784, 10), (10_000, 784, 30)], peers)


@case
def som_quality(data):
    """Mean and deviation over 8 seeds, 10,000 x 16, 15 by 15. Goal: no worse, within the spread."""
    X, side = clouds(10_000, 16), 15
    entrants = {
        "online, ours": lambda s, seed: _ours(X, side, s, algorithm="online", epochs=1, random_state=seed),
        "online, MiniSom": lambda s, seed: _minisom(X, side, s, seed),
        "batch, ours": lambda s, seed: _ours(X, side, s, epochs=EPOCHS),
        "batch, XPySom": lambda s, seed: _xpysom(X, side, s),
    }
    for name, train in entrants.items():
        errors = np.array([_errors(X, side, train(_start(X, side, seed), seed)) for seed in range(8)])
        (error, folds), (error_spread, fold_spread) = errors.mean(axis=0), errors.std(axis=0, ddof=1)
        quantization = f"quantization {error:.4f} ± {error_spread:.4f}"
        yield f"{name}: {quantization}, topographic {folds:.4f} ± {fold_spread:.4f}"


def _allocated(work, X):
    """Resident memory hides arrays that reuse freed pages."""
    tracemalloc.start()
    work(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.0f} MB allocated"


@case
def som_winners(data):
    """Goal: 2x, under 200 MB. The error is the share of rows on which the two disagree."""
    from sklearn.metrics import pairwise_distances_argmin

    sizes = [
        (10**6, 3, 10),
        (10**6, 6, 30),
        (10**6, 32, 50),
        (10**6, 128, 20),
        (10**5, 784, 10),
        (10**5, 784, 30),
    ]
    for rows, inputs, side in sizes:
        X = clouds(rows, inputs)
        som = sinapsa.SOM((side, side), epochs=EPOCHS, random_state=0).fit(X[:10_000])
        ours = measure(lambda s=som, X=X: s.predict(X), enough=1.5)
        peer = measure(lambda s=som, X=X: pairwise_distances_argmin(X, s.weights_), enough=1.5)
        work = f"{rows:,} x {inputs}, {side} by {side}"
        yield Row(
            work,
            ours,
            np.mean(ours.result != peer.result),
            "scikit-learn",
            peer,
            note=_allocated(som.predict, X),
        )
        if inputs == 6:
            errors = measure(lambda s=som, X=X: (s.quantization_error(X), s.topographic_error(X)))
            yield Row(f"{work}, both errors", errors, np.nan, note=_allocated(som.topographic_error, X))


def _letter(data):
    X, y = data.table("letter")
    y = y.astype(str)
    return X[:16_000], y[:16_000], X[16_000:], y[16_000:]


def _numpy_lvq1(X, codes, weights, owners, rates):
    for row, rate in zip(np.random.default_rng(0).permutation(len(X)), rates, strict=True):
        gaps = X[row] - weights
        winner = (gaps**2).sum(axis=1).argmin()
        weights[winner] += (rate if owners[winner] == codes[row] else -rate) * gaps[winner]
    return weights


@case
def lvq_epoch(data):
    """One LVQ1 epoch on letter, from the same prototypes. Goal: 50x. The error is on the test rows."""
    from sinapsa.compute.prototypes.search import nearest
    from sinapsa.selforganizing import lvq_rules

    X, y, queries, truth = _letter(data)
    classes, codes = np.unique(y, return_inverse=True)
    rule, rates = lvq_rules.Rule.named("lvq1", learning_rate=(0.1, 0.01)), np.geomspace(0.1, 0.01, len(X))
    for each in (2, 5, 20, 50):
        start = np.vstack([X[codes == code][:each] for code in range(len(classes))])
        owners = np.repeat(np.arange(len(classes)), each)
        ours = measure(
            lambda s=start, o=owners: rule.train(s, o, X, codes, 1, np.random.default_rng(0))[0], 20
        )
        peer = measure(lambda s=start, o=owners: _numpy_lvq1(X, codes, s.copy(), o, rates), enough=1)
        errors = [np.mean(classes[owners[nearest(queries, run.result)]] != truth) for run in (ours, peer)]
        yield Row(f"{each} a class", ours, errors[0], "NumPy loop", peer, errors[1])


@case
def lvq_letter(data):
    """Predicting 4,000 rows. Goal: within 3 points of 1-nearest-neighbour's error, 5x faster."""
    from sklearn.neighbors import KNeighborsClassifier

    X, y, queries, truth = _letter(data)
    neighbor = KNeighborsClassifier(1).fit(X, y)
    peer = measure(lambda: neighbor.predict(queries), 8)
    rules = ["grlvq", "glvq", "lvq1", "olvq1", "lvq2", "lvq2.1", "lvq3"]
    for each, rule in [*((50, rule) for rule in rules), (10, "grlvq"), ("auto", "grlvq")]:
        fit = measure(lambda e=each, r=rule: sinapsa.LVQClassifier(e, rule=r, random_state=0).fit(X, y), 0)
        ours = measure(lambda model=fit.result: model.predict(queries), 8)
        errors = [np.mean(run.result != truth) for run in (ours, peer)]
        note = f"{len(fit.result.weights_)} prototypes, fitted in {fit.seconds:.2f} s"
        yield Row(f"{rule}, {each} a class", ours, errors[0], "1-NN", peer, errors[1], note)
