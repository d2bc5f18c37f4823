"""SciPy's own installed tests, run in place with our class in the place of theirs."""

import subprocess
import sys

import pytest

PLUGIN = """
import pytest, sinapsa

@pytest.fixture(autouse=True)
def substitute(request, monkeypatch):
    monkeypatch.setattr(request.module, "RBFInterpolator", sinapsa.RBFInterpolator)
    open("substituted", "a").write(".")
"""


def test_scipys_suite_passes(tmp_path):
    suite = pytest.importorskip("scipy.interpolate.tests").__path__[0] + "/test_rbfinterp.py"
    (tmp_path / "substitute.py").write_text(PLUGIN)
    (tmp_path / "pytest.ini").write_text("[pytest]")
    # The chunking test patches a private method, and the definiteness test calls only SciPy's internals.
    options = [
        "-q",
        "-c",
        "pytest.ini",
        "-p",
        "substitute",
        "-p",
        "no:cacheprovider",
        "-k",
        "not chunking and not definite",
    ]
    options += ["--confcutdir", suite.split("interpolate")[0], "--import-mode=importlib"]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", suite, *options], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout[-3000:]
    passed = int(result.stdout.split(" passed")[0].split()[-1])
    assert len((tmp_path / "substituted").read_text()) >= passed > 150
