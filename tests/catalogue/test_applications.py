"""The gallery's examples of compression, recognition, filtering and approximation, at small size."""

import runpy
from pathlib import Path

import pytest

GALLERY = Path(__file__).parents[2] / "examples" / "gallery"


@pytest.fixture
def run(tmp_path):
    def figures(name):
        picture = tmp_path / f"{name}.png"
        found = runpy.run_path(GALLERY / f"{name}.py")["main"](str(picture), small=True)
        assert picture.read_bytes().startswith(b"\x89PNG")
        return found

    return figures


def test_image_compression(run):
    figures = run("image_compression")
    assert figures["ratio"] == 8
    assert figures["psnr"] > figures["psnr_of_averaging"] + 0.5 > 20


def test_digits(run):
    assert min(run("digits").values()) > 0.88


def test_noise_cancelling(run):
    figures = run("noise_cancelling")
    assert figures["adaptive"] > 15 > 0 > figures["fixed"] > figures["recorded"]


def test_function_and_derivative(run):
    figures = run("function_and_derivative")
    for name in "MLPRegressor", "RBFRegressor":
        assert figures[name]["function"] < 0.02
        assert figures[name]["derivative"] < 0.6 * figures["differences"]["derivative"]
