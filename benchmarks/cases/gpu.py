"""One NVIDIA GPU in double precision. `python -m benchmarks 'gpu-*' --data DIR` checks and times it all."""

import copy
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np

from benchmarks.cases.large_tables import _generated
from benchmarks.harness import Row, case, measure, rmse
from sinapsa import SOM, MLPRegressor, RBFInterpolator, RBFRegressor
from sinapsa.compute.gpu import cuda

CENTERS, POINTS, ROWS, MAPPED_ROWS, SIDE, INDUCING = 20_000, 500_000, 10_000_000, 1_000_000, 50, 1000
TORCH_DEVICE = "cuda"


def _cupy():
    try:
        return cuda.cupy()
    except (ImportError, OSError) as error:
        raise SystemExit(str(error)) from None


def _tensor(array):
    import torch

    return torch.as_tensor(array, device=TORCH_DEVICE)


def _timed(work, **options):
    """Until the GPU has finished, whichever library set it to work."""
    cp = _cupy()

    def finished():
        result = work()
        cp.cuda.runtime.deviceSynchronize()
        return result

    run = measure(finished, **options)
    cp.get_default_memory_pool().free_all_blocks()
    return run


def _surface(points):
    return np.sin(points.sum(axis=1))


@case
def gpu_checks(data):
    """The tests that compare CUDA with the CPU."""
    _cupy()
    tests = Path(__file__).parents[2] / "tests" / "gpu"
    command = [sys.executable, "-m", "pytest", "-q", "-n", "auto", "--maxprocesses=8", "-k", "cuda", tests]
    run = measure(lambda: subprocess.run(command, stdout=sys.stderr, check=True), repeats=0)
    yield Row("all passed", run, np.nan)


def _by_cdist(kernel, points, centers, weights):
    import torch

    def block(rows):
        r = torch.cdist(rows, centers)
        return (r.square_().neg_().exp_() if kernel == "gaussian" else torch.xlogy(r.square(), r)) @ weights

    return torch.cat([block(rows) for rows in points.split(8192)])


@case
def gpu_evaluate(data):
    """Errors are from the CPU's values. Goals: 30x CuPy, 10x PyTorch; the Gaussian in 3-D within 20 ms."""
    cp = _cupy()
    from cupyx.scipy.interpolate import RBFInterpolator as Peer

    def compare(inputs, kernel):
        rng = np.random.default_rng(0)
        centers, points = rng.random((CENTERS, inputs)), rng.random((POINTS, inputs))
        given = cp.asarray(centers), cp.asarray(_surface(centers))
        settings, queries = (
            {"kernel": kernel, "epsilon": 1.0, "smoothing": 1e-3, "degree": -1},
            cp.asarray(points),
        )
        model, peer = RBFInterpolator(*given, **settings, device="cuda"), Peer(*given, **settings)
        expected, ours = copy.copy(model)(points[:2000]), _timed(lambda: model(queries))
        label = f"{CENTERS:,} centres at {POINTS:,} points, {inputs}-D {kernel}"
        error, theirs = rmse(ours.result[:2000].get(), expected), _timed(lambda: peer(queries))
        yield Row(label, ours, error, "CuPy", theirs, rmse(theirs.result[:2000].get(), expected))
        tensors = _tensor(points), _tensor(centers), _tensor(model.interpolant.weights)
        theirs = _timed(lambda: _by_cdist(kernel, *tensors))
        yield Row(
            label, ours, error, "torch.cdist", theirs, rmse(theirs.result[:2000].cpu().numpy(), expected)
        )

    for inputs in 3, 8:
        for kernel in "gaussian", "thin_plate_spline":
            yield from compare(inputs, kernel)


@case
def gpu_fit(data):
    """A direct solve. Goal: 2.5x."""
    cp = _cupy()
    from cupyx.scipy.interpolate import RBFInterpolator as Peer

    centers, points = np.split(np.random.default_rng(0).random((CENTERS + 1000, 3)), [CENTERS])
    given = cp.asarray(centers), cp.asarray(_surface(centers))
    for settings in (
        {"kernel": "thin_plate_spline"},
        {"kernel": "gaussian", "epsilon": 1.0, "smoothing": 1e-3},
    ):
        ours = _timed(lambda settings=settings: RBFInterpolator(*given, **settings, device="cuda"))
        peer = _timed(lambda settings=settings: Peer(*given, **settings))
        error, peer_error = (
            rmse(run.result(cp.asarray(points)).get(), _surface(points)) for run in (ours, peer)
        )
        label, note = f"{CENTERS:,} points, 3-D {settings['kernel']}", ours.result.report_["stopped"]
        yield Row(label, ours, error, "CuPy", peer, peer_error, note)


def _variational(X, y, epochs):
    """A Matern 3/2 kernel with a width for each input, on standardised data, trained by Adam."""
    import gpytorch
    import torch

    torch.manual_seed(0)
    middle, spread = X.mean(axis=0), X.std(axis=0)
    inputs, targets = _tensor((X - middle) / spread), _tensor((y - y.mean()) / y.std())

    class Sparse(gpytorch.models.ApproximateGP):
        def __init__(self, inducing):
            spread = gpytorch.variational.CholeskyVariationalDistribution(len(inducing))
            super().__init__(gpytorch.variational.VariationalStrategy(self, inducing, spread, True))
            self.level = gpytorch.means.ConstantMean()
            self.kernel = gpytorch.kernels.ScaleKernel(
                gpytorch.kernels.MaternKernel(1.5, ard_num_dims=X.shape[1])
            )

        def forward(self, x):
            return gpytorch.distributions.MultivariateNormal(self.level(x), self.kernel(x))

    model, noise = (
        Sparse(inputs[torch.randperm(len(X))[:INDUCING]]),
        gpytorch.likelihoods.GaussianLikelihood(),
    )
    bound = gpytorch.mlls.VariationalELBO(noise, model, len(X)).to(TORCH_DEVICE, torch.float64)
    optimizer = torch.optim.Adam(bound.parameters(), lr=0.01)
    for _ in range(epochs):
        for batch in torch.randperm(len(X), device=TORCH_DEVICE).split(1024):
            optimizer.zero_grad()
            (-bound(model(inputs[batch]), targets[batch])).backward()
            optimizer.step()

    @torch.no_grad()
    def predict(queries):
        return model.eval()(_tensor((queries - middle) / spread)).mean.cpu().numpy() * y.std() + y.mean()

    return predict


@case
def gpu_protein(data):
    """Defaults, tuning included. Goal: a lower RMSE in a tenth of the time."""
    X, y, queries, truth = next(data.splits("protein", 1))
    ours = _timed(lambda: RBFRegressor(device="cuda").fit(X, y), repeats=1, enough=120)
    _variational(X, y, epochs=1)
    peer = _timed(lambda: _variational(X, y, epochs=100), repeats=0)
    error, peer_error = rmse(ours.result.predict(queries), truth), rmse(peer.result(queries), truth)
    name = f"GPyTorch, {INDUCING:,} inducing points, 100 epochs"
    yield Row("protein, first split", ours, error, name, peer, peer_error, ours.result.report_["solver"])


@case
def gpu_rows(data):
    """Tuning included, and noise of 0.1. Goal: within 60 s."""
    _cupy()
    X, y, queries, truth = _generated(ROWS, 8)
    RBFRegressor(centers=CENTERS // 20, device="cuda").fit(X[: ROWS // 200], y[: ROWS // 200])
    ours = _timed(lambda: RBFRegressor(centers=CENTERS, device="cuda").fit(X, y), repeats=0)
    note = "{iterations} iterations, {stopped}".format(**ours.result.report_)
    yield Row(
        f"{ROWS:,} rows of 8, {CENTERS:,} centres", ours, rmse(ours.result.predict(queries), truth), note=note
    )


def _torch_map(X, weights, sigmas):
    """As ours: rows are summed for each winner, and the sums smoothed along each axis of the lattice."""
    import torch

    X, weights, line = _tensor(X), _tensor(weights), _tensor(np.arange(SIDE, dtype=float))
    padded = torch.nn.functional.pad(X, (0, 1), value=1.0)
    for sigma in sigmas.tolist():
        halves = weights.square().sum(dim=1) / 2
        winners = torch.cat(
            [torch.addmm(halves, rows, weights.T, alpha=-1).argmin(1) for rows in X.split(2**16)]
        )
        sums = padded.new_zeros(len(weights), padded.shape[1]).index_add_(0, winners, padded)
        h = torch.exp(-((line[:, None] - line) ** 2) / (2 * sigma**2))
        sums = (h @ (h @ sums.view(SIDE, -1)).view(SIDE, SIDE, -1)).view(len(weights), -1)
        weights = torch.where(sums[:, -1:] > 0, sums[:, :-1] / sums[:, -1:], weights)
    return weights.cpu().numpy()


@case
def gpu_map(data):
    """30 batch epochs from one start, the upload included. Errors are of quantization. Goal: 2x."""
    _cupy()
    X = np.random.default_rng(0).normal(size=(MAPPED_ROWS, 32))
    start, ends = X[: SIDE**2], (SIDE / 3, 0.7)
    ours = _timed(
        lambda: SOM((SIDE, SIDE), epochs=30, sigma=ends, init=start, device="cuda").fit(X), enough=20
    )
    peer, theirs = (
        _timed(lambda: _torch_map(X, start, np.geomspace(*ends, 30)), enough=20),
        copy.copy(ours.result),
    )
    theirs.weights_ = peer.result
    error, peer_error = (som.quantization_error(X[-20_000:]) for som in (ours.result, theirs))
    yield Row(f"{MAPPED_ROWS:,} rows of 32, {SIDE} by {SIDE}", ours, error, "PyTorch", peer, peer_error)


@case
def gpu_marquardt(data):
    """Five iterations, beside this machine's processors. No goal."""
    _cupy()
    warnings.filterwarnings("ignore", "The lm solver stopped")
    X, y, queries, truth = _generated(ROWS // 200, 8)
    ours, peer = (
        _timed(
            lambda name=name: MLPRegressor((SIDE, SIDE), solver="lm", max_iter=5, device=name).fit(X, y),
            repeats=1,
            enough=20,
        )
        for name in ("cuda", "cpu")
    )
    error, peer_error = (rmse(run.result.predict(queries), truth) for run in (ours, peer))
    yield Row(
        f"{len(X):,} rows, {ours.result.report_['weights']:,} weights",
        ours,
        error,
        "the CPU",
        peer,
        peer_error,
    )
