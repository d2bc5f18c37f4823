import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest

from sinapsa import approximate
from sinapsa.active import checkpoint
from sinapsa.active.box import Box
from sinapsa.active.checkpoint import Checkpoint

SQUARE = [(0, 1), (0, 1)]
KILLED_IN_CALL_31 = """
import math, os, sys, sinapsa
calls = []
def func(x):
    calls.append(x)
    if len(calls) > 30:
        os.kill(os.getpid(), 9)
    print(x.tolist(), flush=True)
    return math.sin(3 * x[0]) + x[1]
sinapsa.approximate(func, [(0, 1), (0, 1)], 60, checkpoint=sys.argv[1])
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "runs.jsonl"


class Counted(list):
    def __call__(self, x):
        self.append(x.tolist())
        return np.sin(3 * x[0]) + x[1]


def test_a_killed_run_resumes_with_nothing_lost_or_repeated(path):
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_CALL_31, path], capture_output=True, text=True)
    before, after = [json.loads(line) for line in killed.stdout.splitlines()], Counted()
    result = approximate(after, SQUARE, 60, checkpoint=path)
    assert (len(before), len(after)) == (30, 30), killed.stderr
    assert result.X.tolist() == before + after
    assert len(np.unique(result.X, axis=0)) == 60
    header, *records = map(json.loads, path.read_text().splitlines())
    assert (header["sinapsa_checkpoint"], header["bounds"]) == (1, [[0, 1], [0, 1]])
    assert [record["y"] for record in records] == result.y.tolist()


@pytest.mark.parametrize("design", ["active", "sobol", "random"])
def test_a_larger_budget_continues_the_design(path, design):
    approximate(Counted(), SQUARE, 5, checkpoint=path, design=design)
    resumed = approximate(Counted(), SQUARE, 12, checkpoint=path, design=design)
    assert np.array_equal(resumed.X, approximate(Counted(), SQUARE, 12, design=design).X)


def test_a_converged_job_makes_no_more_calls(path):
    approximate(Counted(), SQUARE, tol=1e-3, checkpoint=path)
    again = Counted()
    assert approximate(again, SQUARE, tol=1e-3, checkpoint=path).converged
    assert not again


@pytest.mark.parametrize(("cut", "lost"), [(1, 0), (9, 1)])
def test_a_last_line_cut_short(path, cut, lost):
    approximate(Counted(), SQUARE, 5, checkpoint=path)
    path.write_bytes(path.read_bytes()[:-cut])
    calls = Counted()
    approximate(calls, SQUARE, 6, checkpoint=path)
    assert len(calls) == 1 + lost
    assert len([json.loads(line) for line in path.read_text().splitlines()]) == 7


def test_a_call_that_ends_after_an_interrupt_is_kept(path):
    started, released, turns = Event(), Event(), iter(range(9))

    def func(x):
        if next(turns) == 0:
            started.wait(20)
            raise KeyboardInterrupt
        started.set()
        released.wait(20)
        return 7.0

    with ThreadPoolExecutor(2) as pool:
        with pytest.raises(KeyboardInterrupt):
            approximate(func, SQUARE, executor=pool, checkpoint=path)
        released.set()
    assert [json.loads(line)["y"] for line in path.read_text().splitlines()[1:]] == [7.0]


def test_a_mended_function_starts_afresh(path):
    with pytest.raises(ValueError, match="runs failed"):
        approximate(lambda x: 1 / 0, SQUARE, checkpoint=path)
    assert len(approximate(Counted(), SQUARE, 5, checkpoint=path).X) == 5


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text.replace("[0.0, 1.0]]", "[0.0, 2.0]]"), "for the bounds"),
        (lambda text: text.replace('checkpoint": 1', 'checkpoint": 2'), "upgrade"),
        (lambda text: text.replace('"x": [', '"x": [3, ', 1), "damaged in line 2"),
        (lambda text: "a,b\n1,2", "not a sinapsa checkpoint"),
    ],
)
def test_other_files_are_refused_and_left_alone(path, edit, message):
    approximate(Counted(), SQUARE, 3, checkpoint=path)
    path.write_text(text := edit(path.read_text()))
    with pytest.raises(ValueError, match=message):
        approximate(Counted(), SQUARE, 6, checkpoint=path)
    assert path.read_text() == text


def test_two_processes_cannot_share_a_checkpoint(path):
    held = Checkpoint(path, Box.read(SQUARE), None)
    other = subprocess.run([sys.executable, "-c", KILLED_IN_CALL_31, path], capture_output=True, text=True)
    held.close()
    assert "in use by another run" in other.stderr


def test_a_checkpoint_saved_by_a_windows_editor_resumes(path):
    approximate(Counted(), SQUARE, 5, checkpoint=path)
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    calls = Counted()
    assert len(approximate(calls, SQUARE, 6, checkpoint=path).X) == 6
    assert len(calls) == 1


def test_the_windows_lock_lies_past_the_text(path, monkeypatch):
    locked = set()

    def locking(descriptor, mode, count):
        if (place := os.lseek(descriptor, 0, os.SEEK_CUR)) in locked:
            raise PermissionError
        locked.add(place)

    monkeypatch.setattr(checkpoint, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setitem(sys.modules, "msvcrt", SimpleNamespace(locking=locking, LK_NBLCK=2))
    held = Checkpoint(path, Box.read(SQUARE), None)
    with pytest.raises(ValueError, match="in use by another run"):
        Checkpoint(path, Box.read(SQUARE), None)
    held.close()
    assert min(locked) > checkpoint.MOST_BYTES
    assert json.loads(path.read_text())["sinapsa_checkpoint"] == 1
