import json

import numpy as np
import pytest


@pytest.fixture
def faults(write):
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    labels = (rng.random(300) < 1 / (1 + np.exp(3.5 - 2 * x))).astype(int)
    return write("x,fault\n" + "".join(f"{a:.5f},{b}\n" for a, b in zip(x, labels, strict=True)))


def test_uneven_classes_get_recall_precision_and_area(cli, faults, fitted):
    assert "Recall  Precision    AUC" in cli("fit", faults, "-t", "fault", "--classify").out
    assert "Recall" not in cli("info", fitted / "grade.npz").out


@pytest.mark.parametrize("weight", ["balanced", "1=10"])
def test_class_weight_raises_recall(cli, faults, weight):
    def rare_class(*options):
        outcome = cli("fit", faults, "-t", "fault", "--classify", "--json", "-o", "model.npz", *options)
        return json.loads(outcome.out)["targets"][0]["by_class"][1]

    assert rare_class("--class-weight", weight)["recall"] > rare_class()["recall"] + 0.2


@pytest.mark.parametrize(("weight", "message"), [("heavy", "CLASS=WEIGHT"), ("7=2", "not among the classes")])
def test_a_bad_class_weight_is_refused(cli, faults, weight, message):
    assert message in cli("fit", faults, "-t", "fault", "--classify", "--class-weight", weight).error
