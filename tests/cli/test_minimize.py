import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sinapsa

from .test_report import Report

BOX = "--bounds", "x=-1:1", "--bounds", "y=-1:1"
BOWL = "print(f'cost = {(x - 0.3) ** 2 + y**2}\\nreach = {x + y}')"
NAMED = *BOX, "--target", "cost,reach"


@pytest.fixture
def minimize(cli, write):
    def minimize(*options, code=BOWL, budget=25):
        script = write("import sys\nx, y = map(float, sys.argv[1:3])\n" + code, "model.py")
        return cli(
            "minimize", "--budget", budget, *options, "--", sys.executable, "-IS", script, "{x}", "{y}"
        )

    return minimize


def summary(outcome):
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


def test_the_first_output_is_minimised_and_a_larger_budget_resumes(minimize):
    code = "print((x - 0.3) ** 2 + y**2)"
    assert "best" in minimize(*BOX, code=code, budget=8).err
    before = Path("optimum.checkpoint.jsonl").read_text()
    best = summary(minimize(*BOX, "--json", code=code))["best"]
    runs = pd.read_csv("optimum.runs.csv")
    assert Path("optimum.checkpoint.jsonl").read_text().startswith(before)
    assert best["inputs"] == pytest.approx({"x": 0.3, "y": 0}, abs=0.02)
    assert best["outputs"]["output"] == runs["output"][best["run"] - 1] == runs["output"].min()
    assert sinapsa.load("optimum.npz").predict([[0.3, 0]]) == pytest.approx([0], abs=0.01)


@pytest.mark.parametrize("limits", [["reach>=1"], ["1 < reach <= 2"], ["2>=1"], ["Reach<2", "1≤reach"]])
def test_a_constraint_holds_at_the_optimum(minimize, limits):
    options = [word for limit in limits for word in ("--constraint", limit)]
    found = summary(minimize(*NAMED, "--objective", "cost", *options, "--json"))
    assert found["constraints"]["reach"][0] == 1 <= found["best"]["outputs"]["reach"]
    assert found["best"]["outputs"]["cost"] == pytest.approx(0.245, rel=0.05)


def test_maximising_reports_the_outputs_own_sign_and_the_bounds_that_hold_it(minimize):
    outcome = minimize(*NAMED, "--maximize", "reach", "--report", "r.html")
    report = Report(outcome)
    assert outcome.out.count("at a bound") == 2
    assert report.table("Goal").iloc[0].tolist() == ["reach", "2", "to maximise"]
    assert {"The best reach so far", "reach along x", "reach along y"} <= set(report.pictures)


def test_two_objectives_give_the_front_of_the_runs(minimize):
    goal = "--objective", "cost", "--maximize", "reach", "--exact"
    outcome = minimize(*NAMED, *goal, "--json", "--report", "r.html")
    front, runs = summary(outcome)["pareto"], pd.read_csv("optimum.runs.csv")
    costs = runs[["cost", "reach"]].to_numpy() * [1, -1]
    kept = [k + 1 for k, own in enumerate(costs) if not ((costs <= own).all(1) & (costs < own).any(1)).any()]
    assert sorted(design["run"] for design in front) == kept
    report = Report(outcome)
    assert "reach against cost" in report.pictures
    assert len(report.table("run")) == len(kept) > 5


def test_with_no_feasible_run_there_is_no_optimum(minimize):
    options = *NAMED, "--constraint", "reach>=3"
    outcome = minimize(*options, "--report", "r.html", budget=12)
    found = json.loads(minimize(*options, "--json", budget=12).out)
    assert outcome.status == 3
    least = 3 - pd.read_csv("optimum.runs.csv")["reach"].max()
    assert (found["feasible"], found["best"], found["closest"]["violation"]) == (False, None, least)
    for text in outcome.out, Report(replace(outcome, status=0)).text:
        assert f"no optimum. The least violation is {least:.4g}" in text
        assert "best design" not in text.lower()


def test_starting_samples_count_and_can_be_the_best(minimize, write):
    start = write("y,x,reach,cost\n0,0.3,0.3,0\n0,5,5,-1\n1,1,,\n")
    outcome = minimize(*NAMED, "--start", start, "--report", "r.html", budget=6)
    assert "the starting sample in row 2 of data.csv" in outcome.out
    assert Report(outcome).table("Allowed")["Value"].tolist() == ["0.3", "0"]


def test_failures_and_penalties_are_counted_and_kept_out_of_the_pictures(minimize):
    code = "sys.exit('<b>diverged') if x < -0.5 else print(1e30 if y > 0.4 else (x - 0.3) ** 2 + y**2)"
    outcome = minimize(*BOX, "--design", "sobol", "--json", "--report", "r.html", code=code)
    found, runs, report = summary(outcome), pd.read_csv("optimum.runs.csv"), Report(outcome)
    assert (found["failed"], found["penalties"]) == (runs["output"].isna().sum(), (runs["output"] > 9).sum())
    assert "<b>diverged" in report.text
    assert "1e30" not in str(report.pictures).replace("+", "")


def test_a_noisy_answer_is_the_models_and_has_an_error_bar(minimize):
    code = "import random; random.seed(x + y); print((x - 0.3) ** 2 + y**2 + random.gauss(0, 0.05))"
    assert "+/-" in minimize(*BOX, "--noisy", code=code, budget=40).out
    best = summary(minimize(*BOX, "--noisy", "--json", code=code, budget=40))["best"]
    truth = (best["inputs"]["x"] - 0.3) ** 2 + best["inputs"]["y"] ** 2
    assert abs(best["outputs"]["output"] - truth) < 4 * best["errors"]["output"] < 0.2


def test_a_single_success_is_still_reported(minimize):
    code = "import os; assert not os.path.exists('done'); open('done', 'w'); print(7)"
    outcome = minimize(*BOX, "--report", "r.html", code=code, budget=3)
    assert "The best design is run 1." in outcome.out
    assert "No model is saved" in outcome.err
    assert Report(outcome).table("Goal")["Value"].tolist() == ["7"]


def test_labels_and_names_stay_text_in_a_small_space(cli, write):
    script = write("import sys; print(len(sys.argv[1]) + (int(sys.argv[2]) - 2) ** 2)", "model.py")
    bounds = "--bounds", "$m$=<script>,=1+1,$a^$b", "--bounds", "n=0:3:int"
    outcome = cli(
        "minimize", *bounds, "--exact", "--report", "r.html", "--", sys.executable, script, "{$m$}", "{n}"
    )
    assert "Every point has been run: 12 runs" in outcome.err
    report = Report(outcome)
    assert report.table("Allowed")["Value"].tolist() == ["=1+1", "2"]
    assert {"<script>", "$a^$b"} <= set(report.pictures["y along $m$"])
    assert np.count_nonzero(pd.read_csv("optimum.runs.csv")["$m$"] == "'=1+1") == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([*NAMED, "--objective", "cots"], "'cots'"),
        ([*NAMED, "--maximize", "x"], "is an input"),
        ([*NAMED, "--objective", "cost,cost"], "twice"),
        ([*BOX, "-t", "a,b,c,d", "--objective", "a,b,c,d"], "1 to 3"),
        ([*BOX, "--objective", "cost"], "with --target"),
        ([*NAMED, "--constraint", "sag<=4"], "'sag'"),
        *[
            ([*NAMED, "--constraint", text], "--constraint takes")
            for text in (
                "reach",
                "reach=4",
                "reach<=",
                "reach<=4,5",
                "reach<=nan",
                "1<reach>0",
                "reach<cost",
                "<=4",
            )
        ],
        ([*NAMED, "--constraint", "reach<=1", "--constraint", "reach>=2"], "low under high"),
        (["--bounds", "x=0:1"], "holds {y}"),
        (["--bounds", "x=1:1", "--bounds", "y=0:1"], "low under high"),
        ([*BOX, "--report", "r.pdf"], "report.html"),
    ],
)
def test_refusals_come_before_any_run(minimize, options, message):
    assert message in minimize(*options).error
    assert os.listdir() == ["model.py"]


def test_a_checkpoint_of_another_problem_is_refused_but_another_goal_reuses_it(minimize):
    minimize(*NAMED, budget=4)
    before = Path("optimum.checkpoint.jsonl").read_text()
    assert "for the bounds" in minimize("--bounds", "x=0:1", *NAMED[2:]).error
    assert "for the outputs" in minimize(*BOX, "-t", "cost").error
    assert "to maximise" in minimize(*NAMED, "--maximize", "reach", budget=4).out
    assert Path("optimum.checkpoint.jsonl").read_text() == before


def test_a_deck_that_rounds_is_recorded_as_written_and_not_run_twice(cli, write):
    script = write("x, y = map(float, open('deck').read().split())\n" + BOWL, "model.py")
    options = "--template", write("{x:6.3f} {y:6.3f}", "deck"), "--constraint", "reach>=1", "--exact"
    outcome = cli("minimize", *NAMED, *options, "--budget", 35, "--json", "--", sys.executable, "-IS", script)
    runs = pd.read_csv("optimum.runs.csv")
    decks = np.array([np.loadtxt(Path(folder, "deck")) for folder in runs["run_folder"]])
    assert decks.tolist() == runs[["x", "y"]].to_numpy().tolist()
    assert len(np.unique(decks, axis=0)) == 35
    assert summary(outcome)["best"]["outputs"]["cost"] == pytest.approx(0.245, rel=0.05)


def test_the_last_of_several_named_results_is_not_taken_for_the_objective(minimize):
    assert "choose with --target among cost, reach" in minimize(*BOX, budget=2).error
