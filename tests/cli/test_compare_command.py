import json
from pathlib import Path

import pytest


def test_a_table(cli, fitted, tmp_path):
    options = "--ignore", "grade", "--model", "constant,rbf", "--model", "linear", "--folds", 3
    outcome = cli("compare", fitted / "runs.csv", "-t", "y", *options, "-o", tmp_path / "ranking.png")
    assert outcome.status == 0, outcome.err
    assert [line.split()[1] for line in outcome.out.splitlines()[3:]] == ["rbf", "linear", "constant"]
    assert "Set aside 'id'" in outcome.err
    assert (tmp_path / "ranking.png").read_bytes().startswith(b"\x89PNG")


def test_classes_as_strict_json(cli, fitted):
    outcome = cli("compare", fitted / "runs.csv", "-t", "grade", "--model", "linear,constant", "--json")
    result = json.loads(outcome.out, parse_constant=pytest.fail)
    assert result["measure"] == "error rate"
    assert result["scores"][0]["error"] < 0.15 < result["scores"][1]["error"]


def test_the_users_function(cli, write):
    write("def cube(x):\n    return x[0] ** 3\n", "own.py")
    options = "--bounds", "x=-1:2", "--budget", 6, "--design", "uniform", "--model", "linear-spline,spline"
    best = json.loads(cli("compare", "--function", "own.py:cube", *options, "--json").out)["scores"][0]
    assert (best["model"], best["nodes"], best["error"] < 1e-12) == ("spline", "uniform", True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "either a table"),
        ("data.csv --function sine", "either a table"),
        ("data.csv", "--target"),
        ("data.csv -t y", "distinct rows"),
        ("data.csv -t y --budget 9", "--budget does not apply to a table"),
        ("data.csv -t y -o data.csv", "is an input"),
        ("data.csv -t y -o out.txt", "must end in"),
        ("--function sine --folds 3", "--folds does not apply to a function"),
        ("--function cosine", "FILE.py:NAME"),
        ("--function franke --bounds 0:1", "needs 2 --bounds"),
        ("--function sine --bounds one", "--bounds takes LOW:HIGH"),
        ("--function sine --bounds 0:9:int", "not integers or labels"),
        ("--function own.py:f", "--bounds"),
        ("--function own.py:g --bounds 0:1", "no function 'g'"),
        ("--function own.py:f --bounds 0:1", "f raised IndexError at"),
        ("--function absent.py:f --bounds 0:1", "absent.py"),
    ],
)
def test_refusals(cli, write, arguments, message):
    write("x,y\n1,2\n2,5\n")
    write("f = lambda x: x[1]\n", "own.py")
    assert message in cli("compare", *arguments.split()).error
    assert Path("data.csv").read_text() == "x,y\n1,2\n2,5\n"
