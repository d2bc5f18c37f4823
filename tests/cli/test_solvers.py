"""Programs that read decks and write files, one at a time and side by side."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sinapsa
from sinapsa.active import workspace

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the solvers are shell scripts")

X = "--bounds", "x=0:1"
# The pause lets every run beside this one write before it reads.
FIXED_NAMES = 'echo "$1" > {0}; sleep 0.05; cat {0}'


@pytest.fixture
def solver(write, tmp_path, monkeypatch):
    """Works two folders down, and writes ./solve there."""
    (tmp_path / "work/case").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "work/case")

    def solver(code, name="solve"):
        put(name, f"#!/bin/sh\nset -e\n{code}\n").chmod(0o755)
        return "--", f"./{name}"

    return solver


def put(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.fixture
def sample(cli):
    def sample(*arguments, budget=8):
        outcome = cli("sample", "--design", "sobol", "--budget", budget, "-o", "m.npz", *arguments)
        assert outcome.status == 0, outcome.err
        assert "Warning" not in outcome.err
        return pd.read_csv("m.runs.csv")

    return sample


@pytest.mark.parametrize("present", [False, True])
@pytest.mark.parametrize("name", ["state.dat", "scratch/deep/state.dat", "../state.dat"])
def test_parallel_runs_with_fixed_file_names_get_their_own_results(sample, solver, name, present):
    command = solver("mkdir -p scratch/deep; " + FIXED_NAMES.format(name))
    if present:
        put(name, "old")
    runs = sample(*X, "-j", 4, *command, "{x}", budget=36)
    assert runs["y"].tolist() == runs["x"].tolist()
    kept = name.replace("..", "_parent")
    assert [float(Path(folder, kept).read_text()) for folder in runs["run_folder"]] == runs["x"].tolist()
    assert Path(name).read_text() == "old" if present else not Path(name).exists()
    assert len(os.listdir("m.runs")) == 37


@pytest.mark.parametrize(
    ("target", "name"),
    [
        ("../store/state", "link"),
        ("../store", "link/state"),
        ("store/state", "link"),
        ("store", "link/state"),
    ],
)
@pytest.mark.parametrize("absolute", [False, True])
def test_no_run_writes_through_the_users_own_links(sample, solver, target, name, absolute):
    files = [put(path, "old") for path in ("../store/state", "store/state")]
    os.symlink(os.path.abspath(target) if absolute else target, "link")
    runs = sample(*X, "-j", 4, *solver(FIXED_NAMES.format(name)), "{x}")
    assert runs["y"].tolist() == runs["x"].tolist()
    assert [file.read_text() for file in files] == ["old", "old"]


@pytest.mark.parametrize("start", ["./bin/solve", "../bin/solve", "{cwd}/bin/solve", "sh {cwd}/bin/solve.sh"])
def test_a_program_that_writes_beside_itself(sample, solver, start):
    solver('cd "$(dirname "$0")"; ' + FIXED_NAMES.format("state"), start.split()[-1].format(cwd="."))
    runs = sample(*X, "-j", 4, "--", *start.format(cwd=Path.cwd()).split(), "{x}")
    assert runs["y"].tolist() == runs["x"].tolist()


def test_results_mixed_up_through_an_absolute_path_draw_a_warning(cli, solver, tmp_path):
    command = solver(f'echo "$1" >> {tmp_path}/state; sleep 0.2; tail -1 {tmp_path}/state')
    outcome = cli("sample", *X, "-j", 4, "--design", "sobol", "--budget", 20, "-o", "m.npz", *command, "{x}")
    assert "exactly the answer of another" in outcome.err


def test_relative_paths_to_the_program_and_its_data_still_work(sample, solver):
    for name, text in {"data/a": "1", "../b": "2", "../../c": "3", "d": "4", ".venv/pyvenv.cfg": "5"}.items():
        put(name, text + " ")
    command = solver('cat data/a ../b "$2" "$PWD/${3#--mesh=}" .venv/pyvenv.cfg; echo "$1"', "../tools/solve")
    runs = sample(*X, "-j", 2, *command, "{x}", "../../c", "--mesh=d")
    assert runs.iloc[:, 1:6].drop_duplicates().to_numpy().tolist() == [[1, 2, 3, 4, 5]]
    assert not Path("m.runs").exists()


def test_every_run_finds_the_folder_as_the_user_left_it_though_it_is_copied_once(sample, solver):
    put("log", "a\n"), put("gone/file", "b\n"), put("mesh", "c\n"), put("deck", "{x}")
    command = solver(
        'test "$(cat log gone/file | wc -l)" = 2; test ! -e new; test ! -e ../up; test ! -e gone/new\n'
        "echo more >> log; rm -r gone; mkdir new gone; touch ../up gone/new; ls -i mesh | cut -dm -f1"
    )
    runs = sample(*X, "--template", "deck", *command)
    assert runs["y"].count() == 8
    assert runs["y"].nunique() == 1
    kept = sorted(str(path.relative_to("m.runs/0008")) for path in Path("m.runs/0008").rglob("*"))
    assert kept == ["_parent", "_parent/up", "deck", "gone", "gone/new", "log", "new", "sinapsa.log"]
    assert Path("log").read_text() == "a\n"


@pytest.mark.parametrize("options", [(), ("-j", 2, "--share", ".")])
def test_runs_that_stay_in_the_current_folder(sample, solver, options):
    runs = sample(*X, *options, *solver('echo "$1" | tee -a history'), "{x}")
    assert sorted(np.loadtxt("history")) == sorted(runs["y"])
    assert not Path("m.runs").exists()


def test_large_data_above_the_current_folder_is_linked_unasked(sample, solver):
    with put("../meshes/fine", "7 ").open("ab") as file:
        file.truncate(workspace.MOST_BYTES + 1)
    put("../unnamed/data", "8 ")
    command = solver('head -c2 ../meshes/fine; cd ..; cat unnamed/data; echo "$1"')
    assert sample(*X, "-j", 2, *command, "{x}")[["y1", "y2"]].to_numpy().tolist() == [[7, 8]] * 8


def test_a_large_folder_is_refused_until_it_is_shared(cli, sample, solver):
    with put("meshes/fine", "7 ").open("ab") as file:
        file.truncate(workspace.MOST_BYTES + 1)
    arguments = *X, "-j", 2, *solver('head -c2 meshes/fine; echo "$1"'), "{x}"
    assert "does not write to meshes" in cli("sample", "-o", "m.npz", *arguments).error
    assert set(sample("--share", "meshes", *arguments)["y1"]) == {7}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_a_deck_is_filled_and_otherwise_untouched(sample, solver, encoding):
    text = "* Träger {{note}} ${HOME} ${x} { a 1; } {{n}}\r\n{x} {n} {metal}\r\n{x:8.4f}{n:4d}{metal:>20}\r\n"
    put("in/deck.inp", text.encode(encoding))
    bounds = *X, "--bounds", "n=1:4:int", "--bounds", "metal=$(touch made);{n},alu"
    for run in sample(*bounds, "--template", "in/deck.inp", *solver("echo 1")).itertuples():
        assert Path(run.run_folder, "in/deck.inp").read_bytes().decode(encoding).splitlines(True) == [
            f"* Träger {{note}} ${{HOME}} ${{x}} {{ a 1; }} {{{run.n}}}\r\n",
            f"{run.x} {run.n} {run.metal}\r\n",
            f"{run.x:8.4f}{run.n:4d}{run.metal:>20}\r\n",
        ]
    assert Path("in/deck.inp").read_bytes() == text.encode(encoding)
    assert not list(Path().rglob("made"))


@pytest.mark.parametrize(
    ("template", "argument"),
    [
        ("deck", "deck"),
        ("deck", "{cwd}/deck"),
        ("../deck", "../deck"),
        ("../deck", "deck"),
        ("../deck=filled", "filled"),
        ("link", "link"),
    ],
)
def test_the_program_reads_the_filled_deck_however_it_is_named(sample, solver, template, argument):
    decks = put("deck", "{x}"), put("../deck", "{x}")
    os.symlink("../deck", "link")
    runs = sample(*X, "--template", template, *solver('cat "$1"'), argument.format(cwd=Path.cwd()))
    assert runs["y"].tolist() == runs["x"].tolist()
    assert [deck.read_text() for deck in decks] == ["{x}"] * 2


def test_a_filled_module_is_not_taken_from_the_last_runs_bytecode(sample, solver, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    put("values.py", "n = {n}"), put("main.py", "import values; print(values.n)")
    runs = sample("--bounds", "n=1:8:int", "--template", "values.py", "--", sys.executable, "-S", "main.py")
    assert runs["y"].tolist() == runs["n"].tolist()


@pytest.mark.parametrize("jobs", [1, 3])
def test_an_old_file_of_results_never_passes_for_a_runs_own(sample, solver, jobs):
    put("out/r", "sag = -1\nmass = -1\n")
    command = solver('echo working; test "$1" -gt 5 || printf "sag = 0.$1 mm\\nmass = $1 kg\\n" >> out/r')
    options = "--bounds", "n=1:8:int", "-t", "mass,sag", "--results", "out/r", "-j", jobs
    runs = sample(*options, *command, "{n}").sort_values("n")
    assert runs["mass"].tolist()[:5] == [1, 2, 3, 4, 5]
    assert runs["sag"].tolist()[:5] == [0.1, 0.2, 0.3, 0.4, 0.5]
    assert runs["run_error"][5:].tolist() == ["wrote no out/r; it said: working"] * 3
    assert all(Path(folder, "out/r").exists() for folder in runs["run_folder"][:5])
    assert sum("-1" in path.read_text() for path in Path().rglob("r*") if path.is_file()) == 1


@pytest.mark.parametrize("failure", ["exit 3", "echo nan", "sleep 60"])
def test_failed_runs_keep_their_folder_and_log_across_a_resume(cli, sample, solver, failure):
    put("deck", "{n}")
    command = solver(
        f'if [ "$(cat deck)" = 2 ]; then echo inverted >&2; touch core; {failure}; else echo 1; fi'
    )
    arguments = "--bounds", "n=1:6:int", "--template", "deck", "--timeout", 1, *command
    first, runs = sample(*arguments, budget=3), sample(*arguments)
    assert runs["run_folder"].tolist()[:3] == first["run_folder"].tolist()
    assert [int(Path(folder, "deck").read_text()) for folder in runs["run_folder"]] == runs["n"].tolist()
    (folder,) = runs["run_folder"][runs["y"].isna()]
    assert sorted(os.listdir(folder)) == ["core", "deck", "sinapsa.log"]
    assert all(part in Path(folder, "sinapsa.log").read_text() for part in ("inverted", "The run failed"))
    put("deck", "{n} mended")
    assert "is a checkpoint for" in cli("sample", "-o", "m.npz", *arguments).error


def test_endless_output_leaves_a_log_of_bounded_size(sample, solver):
    command = solver('echo first; yes step | head -c 20000000; touch out; echo "$1"')
    runs = sample(*X, "-j", 2, *command, "{x}", budget=3)
    assert runs["y"].tolist() == runs["x"].tolist()
    log = Path(runs["run_folder"][2], "sinapsa.log").read_text()
    assert len(log) < 2**23 + 100
    assert (log.splitlines()[1], float(log.splitlines()[-1])) == ("first", runs["x"][2])


def test_a_resumed_job_keeps_each_result_under_its_name(cli, sample, solver):
    command = *solver('echo "b=2 a=$1"'), "{x}"
    sample(*X, "-t", "a,b", *command, budget=3)
    runs = sample(*X, "-t", "b,a", *command, budget=6)
    assert (runs["a"].tolist(), set(runs["b"])) == (runs["x"].tolist(), {2})
    assert "for the outputs" in cli("sample", *X, "-t", "a,c", "-o", "m.npz", *command).error


def test_a_checkpoint_that_went_by_position_goes_on_so(sample, solver):
    command = *solver('echo "b=2 a=$1"'), "{x}"
    header = {"sinapsa_checkpoint": 1, "bounds": [[0.0, 1.0]], "names": ["x"], "command": list(command[1:])}
    put("m.checkpoint.jsonl", json.dumps(header) + '\n{"x": [0.5], "y": [2, 0.5], "seconds": 1}\n')
    assert set(sample(*X, "-t", "a,b", *command)["a"]) == {2}


def test_a_mixed_model_predicts_reports_and_starts_another_job(cli, sample, solver):
    bounds = "--bounds", "n=0:5:int", "--bounds", "gauge=1.0,1.5,none"
    command = *solver('echo "size = $(($1 * 10 + ${#2}))"'), "{n}", "{gauge}"
    runs = sample(*bounds, "-t", "size", "--report", "r.html", *command, budget=30)
    assert len(runs) == len(runs.drop_duplicates(["n", "gauge"])) == 18
    assert sinapsa.load("m.npz").predict([[2, "none"], [5, "1.0"]]) == pytest.approx([24, 53])
    table = cli("predict", "m.npz", put("new.csv", "gauge,n\n1.0,3\n")).table
    assert table["size_predicted"][0] == pytest.approx(33)
    again = cli("sample", *bounds, "--start", "m.runs.csv", "-o", "n.npz", *command)
    assert "Every point has been run: 0 runs" in again.err


@pytest.mark.parametrize(
    ("deck", "options", "message"),
    [
        ("{x}\n{thikness}", [], "line 2 of deck holds {thikness}"),
        ("{x} {X:8.3f}", [], "holds {X:8.3f}"),
        ("x", [], "or template holds {x}"),
        ("{x:.1f}", [], "more digits"),
        ("{x:8}", [], "does not fit"),
        ("{x:d}", [], "cannot write"),
        ("{x}", ["--template", "absent"], "absent"),
        ("{x}", ["--template", "data"], "is a file"),
        ("{x}", ["--template", "deck=../up"], "cannot be ../up"),
        ("{x}", ["--results", "deck"], "named twice"),
        ("{x}", ["--results", "../out"], "all runs would share"),
        ("{x}", ["--results", "data/out", "--share", "data"], "all runs would share"),
        ("{x}", ["--results", "m.runs.csv"], "--results takes"),
        ("{x}", ["--share", "absent"], "does not exist"),
        ("{x}", ["--share", "."], "drop --share ."),
        ("{x}", ["--runs", "deck"], "another name for --runs"),
        ("{x}", ["--out", "mine.npz"], "holds something else"),
        ("{x}{n}", ["--bounds", "n=0:2.5:int"], "whole numbers"),
        ("{x}{n}", ["--bounds", "n=0,5:1,5"], "--bounds takes"),
        ("{x}{n}", ["--bounds", "n=steel"], "--bounds takes"),
        ("{x}{n}", ["--bounds", "n=a,,b"], "cannot be a label"),
        ("{x}{n}", ["--bounds", "n=a,b", "--start", "data/old.csv"], "row 2, column 'n': '0.5' is none of"),
        ("{x}{n}", ["--bounds", "n=0:3:int", "--start", "data/old.csv"], "no whole number"),
    ],
)
def test_refusals_come_before_any_run(cli, solver, deck, options, message):
    put("deck", deck), put("data/old.csv", "x,n,y\n0,0.5,1\n"), put("mine.runs/notes", "")
    command = solver("echo 1")
    before = sorted(Path().rglob("*"))
    assert message in cli("sample", *X, "--template", "deck", "-o", "m.npz", *options, *command).error
    assert sorted(Path().rglob("*")) == before
