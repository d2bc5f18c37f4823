"""What CuPy itself can say without a GPU: that the loops compile, and that the stand-in offers no more."""

import inspect
import re
import sys
from importlib import import_module
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

from sinapsa.compute.gpu import cuda
from sinapsa.compute.gpu.devices import running_on
from sinapsa.compute.prototypes import cuda as winners
from sinapsa.compute.prototypes.search import ranked
from sinapsa.kernels import cuda_loops, polynomials
from sinapsa.kernels.cuda import GpuSum, gpu_derivatives
from sinapsa.kernels.kernel import Kernel
from sinapsa.kernels.profiles import PROFILES, STABILIZERS

cupy = pytest.importorskip("cupy")
REAL = {name: import_module(name) for name in ("cupy", "cupyx", "cupyx.scipy.linalg")}


@pytest.fixture(scope="module")
def launched(standing_in):
    """The arguments that each loop is really given."""
    with standing_in() as standin, running_on("cuda"):
        kernel, points = Kernel.radial("cubic", np.ones(2)), np.eye(2)
        GpuSum(kernel, points, points)(points)
        GpuSum(kernel, points, points).gradient(points)
        gpu_derivatives(kernel.terms[0], points, points, points[0], standin.asarray(points))
        polynomials.monomials(standin.asarray(points), polynomials.monomial_powers(2, 1))
        ranked(points, points, 1)
        return standin.state.launched


@pytest.fixture
def small():
    """Whether the arrays are under 2 GB. CuPy gives larger ones another type, with indices of 64 bits."""
    return True


@pytest.fixture
def compiling(launched, standing_in, monkeypatch, small):
    """Makes every loop compile for an H100 at once, and be its source and its machine code.

    CuPy's public way in needs a GPU, so these are the private steps that it takes.
    """
    from cupy.cuda import compiler
    from cupyx.jit import _compile, _cuda_typerules, _cuda_types

    class Unloaded(cupy.cuda.Module):
        def load(self, cubin):
            self.cubin = cubin

        def _set_mapping(self, mapping):
            pass

    def type_of(value):
        if np.isscalar(value):
            return _cuda_typerules.get_ctype_from_scalar("numpy", value)
        return _cuda_types.CArray(value.dtype, value.ndim, True, small)

    def compiled(function):
        types = list(map(type_of, launched[function.__name__]))
        result = _compile.transpile(function, ['extern "C"', "__global__"], "numpy", types, _cuda_types.void)
        assert not re.search(r"\bfloat \w+ ?[=;]|\(float\)|\d\.?\d*f\b", result.code), "Single precision."
        return result.code, cupy._core.core.compile_with_cache(result.code, result.options, "90").cubin

    monkeypatch.setenv("CUPY_CACHE_IN_MEMORY", "1")
    monkeypatch.setattr(compiler, "function", SimpleNamespace(Module=Unloaded))
    monkeypatch.setattr(compiler, "_get_arch_for_options_for_nvrtc", lambda arch: ("-arch=sm_90", "cubin"))
    with standing_in(), monkeypatch.context() as patch:
        for name, module in REAL.items():
            patch.setitem(sys.modules, name, module)
        patch.setattr(cuda, "cupy", lambda: cupy)
        patch.setattr(cuda, "loop", compiled)
        yield


@pytest.mark.parametrize("stabilizer", range(len(STABILIZERS)), ids=STABILIZERS)
@pytest.mark.parametrize("profile", range(len(PROFILES)), ids=PROFILES)
def test_every_kernel_compiles(compiling, profile, stabilizer):
    for _, cubin in (
        cuda_loops.product_loop(profile, stabilizer, 3, 1),
        cuda_loops.product_loop(profile, stabilizer, 0, 2),
        cuda_loops.matrix_loop(profile, stabilizer, False),
        cuda_loops.matrix_loop(profile, stabilizer, True),
        cuda_loops.slope_loop(profile, stabilizer),
        cuda_loops.derivative_loop(profile, stabilizer),
    ):
        assert cubin.startswith(b"\x7fELF")


@pytest.mark.parametrize("small", [True, False])
def test_every_loop_compiles_for_arrays_of_any_size(compiling):
    for _, cubin in (
        cuda_loops.product_loop(0, 0, 3, 1),
        cuda_loops.matrix_loop(0, 0, False),
        cuda_loops.slope_loop(0, 0),
        cuda_loops.derivative_loop(0, 0),
        polynomials.monomial_loop(),
        winners.search_loop(32, False),
        winners.search_loop(100, True),
    ):
        assert cubin.startswith(b"\x7fELF")


def assert_takes(function, keywords):
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # a compiled function states its signature in its first line
        parameters = re.findall(r"\w+", function.__doc__.splitlines()[0])
    assert set(keywords) <= set(parameters), function


def test_the_standin_offers_only_what_cupy_has(standin):
    def check(ours, theirs):
        for name, member in vars(ours).items():
            if isinstance(member, ModuleType):
                check(member, getattr(theirs, name))
            elif not name.startswith("_"):
                assert hasattr(theirs, name), name
                if inspect.isfunction(member) and member.__name__ == name:
                    assert_takes(getattr(theirs, name), inspect.signature(member).parameters)

    for name, module in standin.MODULES.items():
        check(module, REAL[name])
    for owner, table in (cupy, standin.FUNCTIONS), (cupy.ndarray, standin.METHODS | {"get": ["order"]}):
        for name, keywords in table.items():
            assert_takes(getattr(owner, name), keywords)
    assert all(isinstance(getattr(cupy, name), cupy.ufunc) for name in standin.UFUNCS if name != "matmul")
