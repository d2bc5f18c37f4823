import runpy
from pathlib import Path


def figures_of(name, tmp_path):
    picture = tmp_path / "picture.png"
    script = runpy.run_path(Path(__file__).parents[2] / "examples" / "gallery" / f"{name}.py")
    figures = script["main"](str(picture), small=True)
    assert picture.read_bytes().startswith(b"\x89PNG")
    return figures


def test_mackey_glass(tmp_path):
    errors = figures_of("mackey_glass", tmp_path)
    assert (
        5 * max(errors["recurrent network"], errors["perceptron on lags"]) < errors["linear autoregression"]
    )


def test_economic_series(tmp_path):
    errors = figures_of("economic_series", tmp_path)
    assert errors["recurrent network"]["quarter"] < 0.8 * errors["naive: no change"]["quarter"]
    assert errors["recurrent network"]["year"] < 1.1 * errors["linear autoregression"]["year"]
