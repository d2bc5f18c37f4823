"""The demo, and the examples in docstrings."""

import doctest
import pkgutil
import runpy
from importlib import import_module
from pathlib import Path

import sinapsa


def test_docstring_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [found.name for found in pkgutil.walk_packages(sinapsa.__path__, "sinapsa.")]
    results = [doctest.testmod(import_module(name)) for name in names if not name.endswith("__main__")]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 20


def test_every_public_name_loads():
    assert [getattr(sinapsa, name).__name__ for name in sinapsa.__all__] == sinapsa.__all__


def test_demo(tmp_path, capsys):
    runpy.run_path(Path(__file__).parents[1] / "examples" / "demo.py")["main"](tmp_path / "demo.png")
    error = float(capsys.readouterr().out.split("held-out rows:")[1].split()[0])
    assert 0.05 < error < 0.065
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")
