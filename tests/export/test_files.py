"""What is refused, what the files depend on, and the command."""

import ast
import re
import subprocess
import sys
import threading
import tracemalloc
from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest

import sinapsa
from sinapsa import SOM, RBFInterpolator, RBFRegressor, export
from sinapsa.cli import main

POINTS = np.random.default_rng(0).random((9, 2))
LINE = RBFInterpolator(POINTS, POINTS[:, 0])


def widened(centers, outputs):
    """An interpolator of any size, without the solve."""
    model, rng = RBFInterpolator(POINTS, np.ones((9, outputs)), kernel="linear"), np.random.default_rng(1)
    arrays = {"centers": rng.random((centers, 2)), "weights": rng.random((centers, outputs))}
    model.interpolant = replace(model.interpolant, **{name: array.round(3) for name, array in arrays.items()})
    return model


@pytest.mark.parametrize(
    ("model", "name", "error", "message"),
    [
        (LINE, "m.cpp", ValueError, r"\.c, \.py or \.onnx"),
        (LINE, "absent/m.c", FileNotFoundError, "folder does not exist"),
        (RBFRegressor(), "m.c", ValueError, "not fitted"),
        (SOM(), "m.c", ValueError, "A SOM cannot be exported.*MLPRegressor"),
        ("model.npz", "m.c", TypeError, "A str cannot be exported"),
        (RBFInterpolator(POINTS, POINTS[:, 0], neighbors=5), "m.c", ValueError, "without neighbors"),
        (RBFInterpolator(POINTS, POINTS[:, 0] * 1j), "m.c", ValueError, "complex"),
        (RBFInterpolator(POINTS, POINTS[:, 0] * np.nan), "m.c", ValueError, "holds NaN"),
        (widened(1, 70_000), "m.c", ValueError, "limit is 512 KiB"),
    ],
)
def test_a_refusal_leaves_the_old_file(tmp_path, model, name, error, message):
    (tmp_path / "m.c").write_text("old")
    with pytest.raises(error, match=message):
        export(model, tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("file", "name"), [("m.c", "2x"), ("m.c", "a b"), ("m.c", ""), ("m.py", "pump")])
def test_a_name_must_suit_c(tmp_path, file, name):
    with pytest.raises(ValueError, match="name"):
        export(LINE, tmp_path / file, name=name)


def test_the_public_name_stays_the_function():
    assert sinapsa.export is import_module("sinapsa.exporting").export


def test_files_depend_on_nothing_else(tmp_path):
    for name in "m.py", "m.c":
        export(widened(3000, 1), tmp_path / name)
    statements = list(ast.walk(ast.parse((tmp_path / "m.py").read_text())))
    modules = {s.module for s in statements if isinstance(s, ast.ImportFrom)}
    modules |= {s.names[0].name for s in statements if isinstance(s, ast.Import)}
    assert modules - sys.stdlib_module_names == {"numpy"}
    assert re.findall("#include (.*)", (tmp_path / "m.c").read_text()) == ["<math.h>"]


def test_many_centres_fit_a_small_stack(build):
    model, found = widened(100_000, 1), []
    exported, usual = build(model, "c"), threading.stack_size(2**18)
    try:
        thread = threading.Thread(target=lambda: found.append(exported.predict(POINTS)))
        thread.start()
        thread.join()
    finally:
        threading.stack_size(usual)
    np.testing.assert_allclose(found[0], model(POINTS), 1e-12)


def test_python_memory_does_not_grow_as_rows_times_centres(build):
    predict, queries = build(widened(3000, 1), "py").predict, np.zeros((2000, 2))
    tracemalloc.start()
    predict(queries)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4e6  # all the gaps at once would take 96 MB


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sinapsa.save(LINE, "line.npz")

    def command(*arguments):
        with pytest.raises(SystemExit) as end:
            main(["export", *arguments])
        return end.value.code, capsys.readouterr().err

    return command


def test_the_command_writes_what_the_function_does(command, tmp_path):
    assert command("line.npz", "--out", "a.c", "--name", "pump")[0] == 0
    export(LINE, "pump.c")
    assert (tmp_path / "a.c").read_bytes() == (tmp_path / "pump.c").read_bytes()


def test_the_command_keeps_its_input(command, tmp_path):
    (tmp_path / "link.c").symlink_to("line.npz")
    assert command("line.npz", "-o", "link.c") == (
        1,
        "Error: link.c is an input of this command; choose another name for --out\n",
    )
    assert sinapsa.load("line.npz").kernel == LINE.kernel


def test_the_command_says_what_to_install(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert command("line.npz", "-o", "m.onnx") == (
        1,
        "Error: Export to ONNX needs the onnx package: pip install onnx\n",
    )


def test_c_needs_neither_onnx_nor_scikit_learn(tmp_path):
    script = (
        "import sys, sinapsa; sinapsa.export(sinapsa.RBFInterpolator([[0], [1]], [0, 1]), 'm.c'); "
        "assert not {'onnx', 'sklearn', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
