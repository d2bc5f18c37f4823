"""Multilayer perceptrons beside scikit-learn, PyTorch and torch-levenberg-marquardt.

Both sides get the same layers of tanh units and standardised data. The error is the test RMSE.
"""

import time
import warnings
from functools import partial
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import scipy.optimize
from threadpoolctl import threadpool_limits

import sinapsa
from benchmarks.functions import franke, ishigami
from benchmarks.harness import Row, Run, case, measure, rmse


def _borehole(x):
    low = np.array([0.05, 100, 63070, 990, 63.1, 700, 1120, 9855])
    high = np.array([0.15, 50000, 115600, 1110, 116, 820, 1680, 12045])
    rw, r, tu, hu, tl, hl, length, kw = (low + x * (high - low)).T
    log = np.log(r / rw)
    return 2 * np.pi * tu * (hu - hl) / (log * (1 + 2 * length * tu / (log * rw**2 * kw) + tu / tl))


# Name -> inputs, function, hidden layers, rows.
SMOOTH = {
    "damped sine": (1, lambda x: np.sin(12 * x[:, 0]) * np.exp(-2 * x[:, 0]), (16,), 200),
    "two waves": (4, lambda x: np.sin(3 * x[:, 0]) * np.cos(2 * x[:, 1]) + x[:, 2] * x[:, 3], (20, 20), 2000),
    "Ishigami": (3, ishigami, (28, 28), 5000),
    "Franke": (2, franke, (10, 10), 50_000),
    "borehole": (8, _borehole, (64, 64), 1000),
}
NETWORKS = [(1, (16,)), (4, (20, 20)), (8, (64, 64))]


def _label(inputs, hidden, rows):
    weights = sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise((inputs, *hidden, 1)))
    return f"{'-'.join(map(str, (inputs, *hidden, 1)))} ({weights:,} weights), {rows:,} rows"


def _problem(name):
    inputs, function, hidden, rows = SMOOTH[name]
    X = np.random.default_rng(0).random((rows + 2000, inputs))
    y = function(X)
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), (y - y.mean()) / y.std()
    return hidden, X[:rows], y[:rows], X[rows:], y[rows:]


def _quietly(work, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return work(*arguments, **options)


def _sklearn(hidden, **options):
    from sklearn.neural_network import MLPRegressor

    return MLPRegressor(
        hidden_layer_sizes=hidden, activation="tanh", alpha=0, tol=0, random_state=0, **options
    )


def _torch_network(inputs, hidden):
    import torch

    torch.manual_seed(0)
    layers = [
        part
        for sizes in pairwise((inputs, *hidden, 1))
        for part in (torch.nn.Linear(*sizes), torch.nn.Tanh())
    ]
    return torch.nn.Sequential(*layers[:-1])


def _tensors(*arrays):
    import torch

    return [torch.tensor(array.reshape(len(array), -1), dtype=torch.float32) for array in arrays]


def _race(name, peer_name, peer, error, note):
    """Time a whole fit of as many iterations as reach the peer's error. The median of 3 seeds."""
    hidden, X, y, queries, truth = _problem(name)
    rows = []
    for seed in range(3):
        model = sinapsa.MLPRegressor(
            hidden, solver="lm", tol=0, goal=0, n_iter_no_change=10**6, random_state=seed
        )
        for cap in 15, 45, 135, 405:
            _quietly(model.set_params(max_iter=cap).fit, X, y, X_val=queries, y_val=truth)
            errors = np.sqrt(2 * np.array(model.validation_loss_curve_)) * y.std()
            if errors.min() <= error:
                model.set_params(max_iter=int(np.argmax(errors <= error)) + 1)
                break
        ours = measure(partial(_quietly, model.fit, X, y), enough=0.5)
        steps = f"{model.n_iter_} iterations; {note}"
        label = f"{name}, {_label(X.shape[1], hidden, len(X))}"
        rows.append(Row(label, ours, rmse(model.predict(queries), truth), peer_name, peer, error, steps))
    return sorted(rows, key=lambda row: (row.error > error, row.ours.seconds))[1]


def _against_sklearn(name, solver, threads=None):
    hidden, X, y, queries, truth = _problem(name)
    steps = {"lbfgs": 5000, "adam": 2000}[solver]
    model = _sklearn(hidden, solver=solver, max_iter=steps, max_fun=10**6, n_iter_no_change=steps)
    with threadpool_limits(threads):
        peer = measure(lambda: _quietly(model.fit, X, y), repeats=0)
    error = rmse(model.predict(queries), truth)
    return _race(name, f"scikit-learn {solver}", peer, error, f"peer {model.n_iter_}")


@case
def mlp_lbfgs(data):
    """Time to the error at which scikit-learn's L-BFGS ends, given 5,000 steps. Goal: 20 times faster."""
    for name in "damped sine", "two waves", "borehole":
        yield _against_sklearn(name, "lbfgs")


@case
def mlp_lbfgs_forced(data):
    """The same, with the peer at its best: made to take all 5,000 steps, and on one BLAS thread."""

    # scikit-learn has no argument for SciPy's own test of convergence, which ends it after some hundreds.
    def tireless(*arguments, options, minimize=scipy.optimize.minimize, **more):
        with threadpool_limits(1):
            return minimize(*arguments, options=options | {"ftol": 0}, **more)

    with patch("scipy.optimize.minimize", tireless):
        yield from mlp_lbfgs(data)


@case
def mlp_adam(data):
    """Time to the error at which scikit-learn's Adam ends, after 2,000 epochs. Goal: 20 times faster."""
    for name in "damped sine", "two waves", "Ishigami", "borehole":
        yield _against_sklearn(name, "adam")


@case
def mlp_long_lbfgs(data):
    """As mlp-lbfgs, on 50,000 rows. The peer has one BLAS thread, on which it is quicker."""
    yield _against_sklearn("Franke", "lbfgs", threads=1)


@case
def mlp_long_adam(data):
    """As mlp-adam, on 50,000 rows."""
    yield _against_sklearn("Franke", "adam")


def torch_marquardt(name, steps):
    """Its least test error, and the time that it took to get there, without the testing."""
    import torch
    from torch_levenberg_marquardt.training import LevenbergMarquardtModule

    hidden, *arrays = _problem(name)
    X, y, queries, truth = _tensors(*arrays)
    for count in 1, steps:  # the first round warms it up
        network = _torch_network(X.shape[1], hidden)
        # Its default, QR, is slower, and its Cholesky often fails in float32.
        module, spent, trace = LevenbergMarquardtModule(network, solve_method="solve"), 0.0, []
        for step in range(count):
            start = time.perf_counter()
            stop = module.training_step(X, y)[2]
            spent += time.perf_counter() - start
            with torch.no_grad():
                trace.append((rmse(network(queries).numpy(), truth.numpy()), spent, step + 1))
            if stop:
                break
    return min(trace)


@case
def mlp_marquardt(data):
    """Time to torch-levenberg-marquardt's error. Goal: half up to 1,000 weights, and no more beyond."""
    for name, steps in zip(SMOOTH, (100, 100, 60, 40, 40), strict=True):
        error, seconds, step = torch_marquardt(name, steps)
        yield _race(
            name, "torch-levenberg-marquardt", Run(None, seconds, np.nan, np.nan), error, f"peer {step}"
        )


def _torch_epochs(hidden, X, y, solver, batch, epochs, rate):
    import torch

    network = _torch_network(X.shape[1], hidden)
    if solver == "adam":
        optimizer = torch.optim.Adam(network.parameters(), rate, fused=True)
    else:  # its squared error lacks the factor 1/2
        optimizer = torch.optim.SGD(network.parameters(), rate / 2, 0.9 * (solver == "momentum"), fused=True)
    for _ in range(epochs):
        order = torch.randperm(len(X))
        for inputs, targets in zip(X[order].split(batch), y[order].split(batch), strict=True):
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(network(inputs), targets).backward()
            optimizer.step()
    return network


def _epochs(inputs, hidden, rows, solver, batch, epochs):
    """Whole fits of as many epochs, checks and scaling included."""
    X = np.random.default_rng(0).normal(size=(rows + 1000, inputs))
    y = np.sin(X.sum(axis=1) / np.sqrt(inputs)) * 1.5
    (X, queries), (y, truth), rate = np.split(X, [rows]), np.split(y, [rows]), 0.003
    shared = {"batch_size": batch, "learning_rate_init": rate, "max_iter": epochs, "n_iter_no_change": epochs}
    model = sinapsa.MLPRegressor(hidden, solver=solver, tol=0, **shared)
    ours = measure(lambda: _quietly(model.fit, X, y), enough=2)
    options = {"solver": "sgd", "momentum": 0.9 * (solver == "momentum"), "nesterovs_momentum": False}
    rival = _sklearn(hidden, **shared, **({"solver": "adam"} if solver == "adam" else options))
    *training, tested = _tensors(X, y, queries)
    first = measure(lambda: _quietly(rival.fit, X, y), repeats=1, enough=0.3)
    second = measure(
        lambda: _torch_epochs(hidden, *training, solver, batch, epochs, rate), repeats=1, enough=0.3
    )
    peers = [
        ("scikit-learn", first, rmse(rival.predict(queries), truth)),
        ("PyTorch", second, rmse(second.result(tested).detach().numpy(), truth)),
    ]
    label = f"{solver}, batches of {batch}, {epochs} epochs, {_label(inputs, hidden, rows)}"
    return Row(
        label, ours, rmse(model.predict(queries), truth), *min(peers, key=lambda peer: peer[1].seconds)
    )


@case
def mlp_epochs(data):
    """Epochs of Adam and momentum. Goal: 3 times the faster peer."""
    for (inputs, hidden), rows, epochs in zip(NETWORKS, (200, 5000, 50_000), (200, 10, 2), strict=True):
        for solver in "adam", "momentum":
            for batch in 32, 200:
                yield _epochs(inputs, hidden, rows, solver, batch, epochs * (1 if batch == 32 else 3))


@case
def mlp_online(data):
    """Epochs of online back-propagation. Goal: 50 times the faster peer."""
    for (inputs, hidden), rows, epochs in zip(NETWORKS, (200, 5000, 50_000), (100, 4, 1), strict=True):
        yield _epochs(inputs, hidden, rows, "sgd", 1, epochs)


def _repeated(predict, queries, count):
    for _ in range(count):
        predict(queries)


@case
def mlp_predict(data):
    """Goal: twice the faster peer. PyTorch is handed float32 tensors; the others work in float64."""
    import torch

    for inputs, hidden in NETWORKS:
        X = np.random.default_rng(0).normal(size=(1_000_000, inputs))
        ours = _quietly(sinapsa.MLPRegressor(hidden, solver="adam", max_iter=1).fit, X[:200], X[:200, 0])
        rival = _quietly(_sklearn(hidden, max_iter=1).fit, X[:200], X[:200, 0])
        network = _torch_network(inputs, hidden)
        for queries, calls in (X[:1], 2000), (X, 1):
            peers = {"scikit-learn": measure(partial(_repeated, rival.predict, queries, calls), enough=1)}
            with torch.inference_mode():
                peers["PyTorch"] = measure(partial(_repeated, network, *_tensors(queries), calls), enough=1)
            run = measure(partial(_repeated, ours.predict, queries, calls))
            label = f"{_label(inputs, hidden, len(queries))}, {calls:,} calls"
            yield Row(label, run, np.nan, *min(peers.items(), key=lambda peer: peer[1].seconds))


def _defaults(name, splits):
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.neural_network import MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    scaled = make_pipeline(StandardScaler(), MLPRegressor(random_state=0))
    models = sinapsa.MLPRegressor(), TransformedTargetRegressor(scaled, transformer=StandardScaler())
    results = []
    for X, y, queries, truth in splits:
        for model in models:
            start = time.perf_counter()
            _quietly(model.fit, X, y)
            results.append((time.perf_counter() - start, rmse(model.predict(queries), truth)))
    ours, peer = np.array(results[::2]), np.array(results[1::2])
    runs = [Run(None, side[:, 0].mean(), np.nan, np.nan) for side in (ours, peer)]
    report = models[0].report_
    note = f"lower on {(ours < peer)[:, 1].sum()} of {len(ours)} splits; {report['members']} members"
    return Row(name, runs[0], ours[:, 1].mean(), "scikit-learn", runs[1], peer[:, 1].mean(), note)


# Name -> rows, inputs, function, the noise's deviation.
SCANT = {
    "noise": (14, 2, lambda x: 0 * x[:, 0], 1.0),
    "noise, more inputs": (28, 6, lambda x: 0 * x[:, 0], 1.0),
    "a bump": (24, 2, lambda x: 3 * np.exp(-(x[:, 0] ** 2)), 0.3),
    "a weak trend": (120, 25, lambda x: x[:, 0] - x[:, 1], 2.5),
    "a trend and a bend": (160, 15, lambda x: x[:, 0] + np.maximum(0, 2 * x[:, 1]), 0.7),
    "a weak trend, large": (4000, 150, lambda x: x[:, 0] - x[:, 1], 2.5),
}


def _draws(rows, inputs, function, noise):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(rows + 2000, inputs))
        y = function(X) + noise * rng.normal(size=len(X))
        yield X[:rows], y[:rows], X[rows:], y[rows:]


@case
def mlp_scant(data):
    """Defaults on few rows and weak signals; means over 10 draws. Goal: close to ridge, or better."""
    from sklearn.linear_model import RidgeCV

    for name, problem in SCANT.items():
        row, ridge = _defaults(name, _draws(*problem)), RidgeCV(np.logspace(-2, 5, 15))
        errors = [rmse(ridge.fit(X, y).predict(queries), truth) for X, y, queries, truth in _draws(*problem)]
        row.work, row.note = f"{name}, {problem[0]:,} rows of {problem[1]}", f"RidgeCV {np.mean(errors):.3g}"
        yield row


def _random_splits(X, y, count):
    for seed in range(count):
        test = np.random.default_rng(seed).permutation(len(y)) < len(y) // 5
        yield X[~test], y[~test].astype(float), X[test], y[test].astype(float)


@case
def mlp_tables(data):
    """Defaults on both sides; means over splits. Goal: a lower RMSE on each table."""
    for name in "yacht", "energy", "concrete":
        yield _defaults(name, data.splits(name, 5))
    for name in "auto_mpg", "mcycle", "meuse":
        yield _defaults(name, _random_splits(*data.table(name), 10))


@case
def mlp_tables_wine(data):
    """The same on all 20 splits of the noisiest table, where the two are close."""
    yield _defaults("wine_quality_red", data.splits("wine_quality_red", 20))


@case
def mlp_tables_large(data):
    """The same on the first split of the large tables."""
    for name in "kin8nm", "power_plant", "protein":
        yield _defaults(name, data.splits(name, 1))


@case
def single_layers(data):
    """Adaline's closed form, and ten epochs of Rosenblatt's rule. Goal: no slower. Errors are on new rows."""
    from sklearn import linear_model

    warnings.simplefilter("ignore")
    for rows, inputs in (2000, 10), (100_000, 20):
        X, queries = np.random.default_rng(0).normal(size=(2, rows, inputs))
        y, truth = (part.sum(axis=1) + np.sin(99 * part[:, 0]) for part in (X, queries))
        models = sinapsa.Adaline(), linear_model.LinearRegression()
        ours, peer = (measure(lambda m=m, X=X, y=y: m.fit(X, y)) for m in models)
        errors = [rmse(model.predict(queries), truth) for model in models]
        yield Row(f"Adaline, {rows:,} x {inputs}", ours, errors[0], "LinearRegression", peer, errors[1])
        models = sinapsa.Perceptron(max_iter=10), linear_model.Perceptron(max_iter=10, tol=None)
        ours, peer = (measure(lambda m=m, X=X, y=y: m.fit(X, y > 0)) for m in models)
        errors = [1 - model.score(queries, truth > 0) for model in models]
        yield Row(f"Perceptron, {rows:,} x {inputs}", ours, errors[0], "Perceptron", peer, errors[1])
