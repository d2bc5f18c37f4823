import runpy
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="session")
def table():
    """More rows than a sample takes, sorted by the first input. The noise has size 0.1."""
    rng = np.random.default_rng(0)
    X = rng.random((50_000, 3))
    X = X[X[:, 0].argsort()]
    return X, np.sin(4 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.1 * rng.normal(size=len(X))


@pytest.fixture(scope="session")
def cut():
    def cut(array, *edges):
        """Chunks that end at these rows; an edge given twice makes an empty one."""
        sizes = np.diff([0, *edges, len(array)]).tolist()
        return da.from_array(array, (tuple(sizes), *array.shape[1:]), name=False)

    return cut


@pytest.fixture(scope="session")
def cli():
    """The runner of the command line's own tests."""
    return runpy.run_path(str(Path(__file__).parents[1] / "cli" / "conftest.py"))["run"]
