"""`--report`, read as a browser would read it."""

import base64
import json
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import sinapsa
from sinapsa.comparison import holdout
from sinapsa.reports import page
from sinapsa.reports.summary import rounded

pytestmark = pytest.mark.filterwarnings("default::sklearn.exceptions.ConvergenceWarning")


class Report(HTMLParser):
    """Its text, its tables' rows, and the text in its pictures. It may hold no script and fetch nothing."""

    def __init__(self, outcome, path="r.html"):
        assert outcome.status == 0, outcome.err
        assert "Warning: Glyph" not in outcome.err
        super().__init__()
        self.words, self.tables, self.pictures, self.in_cell = [], [], {}, False
        self.feed(Path(path).read_text("utf-8"))
        self.text = " ".join("".join(self.words).split())

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        assert tag not in ("script", "link", "iframe", "marquee")
        assert attributes.get("href", "#").startswith("#")
        assert not any(name.startswith("on") for name in attributes)
        if tag == "img":
            drawing = base64.b64decode(attributes["src"].removeprefix("data:image/svg+xml;base64,"))
            self.pictures[attributes["alt"]] = list(ElementTree.fromstring(drawing).itertext())
        elif tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("td", "th"):
            self.tables[-1][-1].append("")
            self.in_cell = True

    def handle_endtag(self, tag):
        self.in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.words.append(data)
        if self.in_cell:
            self.tables[-1][-1][-1] += data

    def table(self, heading):
        names, *rows = next(table for table in self.tables if heading in table[0])
        return pd.DataFrame(rows, columns=names)


@pytest.fixture
def frame(write):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame({"a": generator.random(60).round(3)})
    return frame.assign(y=2 * frame["a"] + generator.normal(0, 0.02, 60))


def fit(cli, frame, *options):
    frame.to_csv("data.csv", index=False)
    return Report(cli("fit", "data.csv", "--report", "r.html", *options))


def test_the_worst_row_has_the_files_own_number_and_a_held_out_miss(cli, frame, write):
    frame.loc[[2, 5], "y"] = np.nan
    frame.loc[30, "y"] += 1
    lines = frame.to_csv(index=False).splitlines()
    lines = ["Tests of May", "", *lines[:10], "", *lines[10:]]
    data = write("\n".join(lines))
    outcome = cli("fit", data, "-t", "y", "--keep-outliers", "--report", "r.html", "-o", "m.npz", "--json")
    report = Report(outcome)
    worst = report.table("Miss").iloc[0]
    assert lines[int(worst["Row"]) - 1].startswith(f"{frame['a'][30]},")
    assert worst["a"] == str(frame["a"][30])
    assert float(worst["Miss"]) == pytest.approx(sinapsa.load("m.npz").loo_residuals_[28], rel=0.01)
    assert (
        f"miss y by about {rounded(json.loads(outcome.out)['targets'][0]['expected_rmse'])}." in report.text
    )
    assert "over half of the squared error" in report.text
    assert "The model's curve of y" in report.pictures


@pytest.mark.parametrize(
    "options",
    [
        "rbf --smoothing 0 --kernel linear",
        "compact --centers 40 --max-iter 5 --smoothing 1e-9",
        "mlp --hidden 30 --solver lm --max-iter 30",
    ],
)
def test_noise_learned_by_heart_still_shows_its_misses(cli, write, options):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 4)), columns=[*"abcy"])
    report = fit(cli, noise, "-t", "y", "--model", *options.split())
    assert "No better than guessing" in report.text or "Weak." in report.text
    assert abs(float(report.table("Miss")["Miss"][4])) > 0.8


@pytest.mark.parametrize("model", ["rbf", "mlp --hidden 2", "perceptron", "lvq"])
def test_a_wrong_label_is_found(cli, frame, model):
    frame["y"] = np.where(frame["a"] > 0.5, "_high", "$low_{$")
    frame.loc[row := frame["a"].argmax(), "y"] = "$low_{$"
    frame.loc[0, "y"] = None
    report = fit(cli, frame, "-t", "y", "--model", *model.split())
    assert [str(row + 2), "$low_{$", "_high"] in report.table("Observed").iloc[:, :3].to_numpy().tolist()
    for picture in "Confusion matrix of held-out predictions", "The model's curve of y":
        assert {"_high", "$low_{$"} <= set(report.pictures[picture])


def test_names_and_cells_stay_text(cli, frame):
    names = ['"><script>', "$x_{$ 温度", "_b\x01"]
    frame[names[0]] = np.tile(["<marquee>", '" onload="x'], 30)
    frame[names[1]] = pd.date_range("2024-01-01", periods=60)
    frame[names[2]] = np.arange(60) % 7
    report = fit(cli, frame.rename(columns={"y": "<i>&amp;"}), "-t", "<i>&amp;", "--model", "perceptron")
    shown = [*names[:2], r"_b\x01"]
    assert "A model of <i>&amp;" in report.text
    assert set(report.table("Miss")[names[0]]) == {"<marquee>", '" onload="x'}
    assert set(shown) <= set(report.pictures["Each input's share of the model's variation"])
    assert "<marquee>" in report.pictures[f"The effect of {names[0]} on <i>&amp;"]


def test_each_of_many_targets_is_graded_and_shown_with_its_own_inputs(cli, write):
    generator = np.random.default_rng(0)
    X = generator.random((80, 7))
    y = X + generator.normal(size=X.shape) * [0, 0.01, 0.01, 0.01, 0.01, 0.01, 9]
    frame = pd.DataFrame(np.hstack([X, y]), columns=[*"abcdefgABCDEFG"]).assign(H=1)
    report = fit(cli, frame, "-t", ",".join("ABCDEFGH"), "--model", "perceptron")
    grades = report.table("Grade")["Grade"].tolist()
    assert grades == ["Very good"] * 6 + ["No better than guessing", "Nothing to learn"]
    assert {f"The effect of {name.lower()} on {name}" for name in "BCDEF"} <= set(report.pictures)
    assert "How A depends" not in report.text


@pytest.mark.parametrize(("model", "target"), [("compact", "y"), ("perceptron", "y"), ("lvq", "kind")])
def test_too_few_rows_are_not_tested(cli, write, model, target):
    frame = pd.DataFrame({"a": [1, 2], "y": [1, 4], "kind": ["p", "q"]})
    report = fit(cli, frame, "-t", target, "--inputs", "a", "--model", model)
    assert "Not tested" in report.text
    assert "unseen rows" not in report.text


@pytest.mark.parametrize("model", ["rbf", "compact --centers 8 --max-iter 5"])
def test_groups_are_left_out_whole(cli, write, model):
    generator, hole = np.random.default_rng(0), np.arange(64) // 8
    frame = pd.DataFrame({"hole": hole, "a": hole + generator.normal(0, 0.01, 64), "y": (-1) ** hole})
    report = fit(cli, frame, "-t", "y", "--groups", "hole", "--model", *model.split())
    assert "No better than guessing" in report.text
    assert "only 8 groups" in report.text
    assert "--groups COLUMN" not in report.text


def test_a_hurried_copy_says_so_and_leaves_the_model_alone(cli, frame, monkeypatch):
    monkeypatch.setattr(holdout, "_COPY_SECONDS", 0)
    options = "-t", "y", "--model", "compact", "--centers", 3, "--max-iter", 10, "-o"
    assert "This test used a copy" in fit(cli, frame, *options, "with.npz").text
    cli("fit", "data.csv", *options, "without.npz")
    assert cli("info", "with.npz", "--json").out == cli("info", "without.npz", "--json").out


def test_pictures_coarsen_to_fit_their_share(cli, write, monkeypatch):
    cloud, sizes = pd.DataFrame(np.random.default_rng(0).random((4000, 2)), columns=["a", "y"]), []
    for budget in 10**7, 150_000:
        monkeypatch.setattr(page, "_PICTURE_BYTES", budget)
        assert "1 of 5 folds" in fit(cli, cloud, "-t", "y", "--model", "perceptron").text
        sizes.append(Path("r.html").stat().st_size)
    assert sizes[1] < 220_000 < sizes[0]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (
            "fit data.html -t no --report data.html",
            "is an input of this command; choose another name for --report",
        ),
        ("fit data.html -t no --report link.html", "is an input"),
        ("fit data.html -t no --report m.html -o ./m.html", "another output"),
        ("fit data.html -t no --report m.npz", "such as report.html"),
        ("fit data.html -t no --report absent/r.html", "folder does not exist"),
        ("map data.html --label no --report link.html", "is an input"),
        ("compare data.html -t no --report link.html", "is an input"),
        ("sample --bounds a=0:1 -o m.npz --runs r.html --report r.html -- absent {a}", "another output"),
        ("sample --bounds a=0:1 -o m.npz --start data.html --report link.html -- absent {a}", "is an input"),
    ],
)
def test_a_bad_name_is_refused_first(cli, write, command, message):
    Path("link.html").hardlink_to(write("a,y\n1,2\n", "data.html"))
    assert message in cli(*command.split()).error


def test_a_failing_report_costs_nothing_else(cli, frame, write, monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(page.Page, "_embedded", fail)
    data, old = write(frame.to_csv(index=False)), write("the old report", "r.html")
    outcome = cli("fit", data, "-t", "y", "--model", "perceptron", "-o", "m.npz", "--report", old)
    assert (outcome.status, "Error to expect" in outcome.out) == (1, True)
    assert "but m.npz was saved" in outcome.err
    assert sinapsa.load("m.npz").targets == ("y",)
    assert cli("map", data, "-o", "rows.csv", "--report", old).status == 1
    assert len(pd.read_csv("rows.csv")) == 60
    assert Path(old).read_text() == "the old report"


def test_a_map(cli, write):
    side = np.arange(90) // 60
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 2)), columns=["a", "b"])
    frame = frame.assign(a=frame["a"] + 20 * side, b=frame["b"] - 20 * side, kind=np.where(side, "_x", "<y>"))
    frame.loc[7, "a"] = 20
    frame.to_csv("data.csv", index=False)
    outcome = cli(
        "map", "data.csv", "--label", "kind", "--clusters", 2, "--shape", "3x2", "--report", "r.html"
    )
    report = Report(outcome)
    assert len(outcome.table) == 90
    assert report.table("Distance")["Row"][0] == "9"
    smaller = report.table("What sets it apart").iloc[1]
    assert set(smaller["What sets it apart"].split(", ")) == {"high a", "low b"}
    assert smaller["kind"].startswith("_x")
    assert {"_x", "<y>"} <= set(report.pictures["Commonest kind"])


def test_a_comparison(cli, frame):
    frame.assign(noise=np.random.default_rng(1).random(60)).to_csv("data.csv", index=False)
    options = "data.csv", "--inputs", "a", "--model", "constant,linear", "--report", "r.html"
    report = Report(cli("compare", *options, "-t", "y"))
    assert report.table("Method")["Method"].tolist() == ["linear", "constant"]
    assert "linear has the least error" in report.text
    assert "No method clearly beats guessing" in Report(cli("compare", *options, "-t", "noise")).text


def test_a_comparison_on_a_function(cli, write):
    options = "--model", "spline,lagrange", "--design", "uniform", "--budget", 12, "--report", "r.html"
    assert (
        "spline on uniform nodes has the least"
        in Report(cli("compare", "--function", "runge", *options)).text
    )


def test_samples_are_found_in_their_tables(cli, write):
    code = "import sys; x = float(sys.argv[1]); sys.exit('<b>diverged') if x > 0.8 else print(abs(x - 0.3))"
    options = "--bounds", "x=0:1", "--budget", 16, "--start", write("x,y\n0.3,0\n"), "-o", "m.npz"
    report = Report(cli("sample", *options, "--report", "r.html", "--", sys.executable, "-Sc", code, "{x}"))
    runs, worst = pd.read_csv("m.runs.csv"), report.table("Miss").set_index("Row")["x"].astype(float)
    assert worst.pop("2 of data.csv") == 0.3
    np.testing.assert_allclose(worst, runs["x"][worst.index.astype(int) - 2], rtol=1e-6)
    message, count, row = report.table("Why runs failed").iloc[0]
    assert "<b>diverged" in message
    assert (int(count), int(row)) == (runs["y"].isna().sum(), runs["y"].isna().idxmax() + 2)
