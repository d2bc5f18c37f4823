import json

import pytest


@pytest.mark.parametrize(
    ("model", "target", "kind"),
    [
        ("mlp", "y", "MLPRegressor"),
        ("mlp", "grade", "MLPClassifier"),
        ("perceptron", "y", "Adaline"),
        ("perceptron", "grade", "Perceptron"),
    ],
)
def test_fit_predict_info_and_grid(cli, fitted, tmp_path, model, target, kind):
    data, saved = fitted / "runs.csv", tmp_path / "model.npz"
    options = ["--hidden", "4", "--solver", "bayesian"] * (model == "mlp")
    outcome = cli("fit", data, "-t", target, "--inputs", "a,b,metal", "--model", model, "-o", saved, *options)
    assert "Error to expect" in outcome.out, outcome.err
    summary = json.loads(cli("info", saved, "--json").out)
    assert summary["model"] == kind
    table = cli("predict", saved, data, *["--gradient"] * (target == "y")).table
    if target == "y":
        assert (table["y_predicted"] - table["y"]).std() < 1.1 * summary["targets"][0]["expected_rmse"] < 0.4
    else:
        assert (table["grade_predicted"] == table["grade"]).mean() > 0.95
    assert len(cli("grid", saved, "--size", 4).table) == 16


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "mlp", "--hidden", "many"], "--hidden takes whole numbers"),
        (["--model", "mlp", "--activation", "step"], "zero derivative"),
        (["--model", "mlp", "--solver", "dense"], "solver must be"),
        (["--hidden", "3"], "--hidden does not apply"),
        (["--solver", "lm"], "solver"),
    ],
)
def test_refusals(cli, fitted, options, message):
    assert message in cli("fit", fitted / "runs.csv", "-t", "y", *options).error
