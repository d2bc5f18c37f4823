"""Which columns count as subjects and as time."""

import itertools

import numpy as np
import pandas as pd
import pytest

from sinapsa.frames.reading import as_table
from sinapsa.tables.training import structure_of, training_set


def found(frame, **options):
    table = as_table(frame)
    chosen = {key: table.find_all(names) for key, names in options.items()}
    structure = structure_of(table, training_set(table, [table.find("y")], **chosen))
    return tuple(clue and clue.name for clue in (structure.subject, structure.time))


def visits(name, spell, seed=0, subjects=25):
    rng = np.random.default_rng(seed)
    who, dose = np.repeat(np.arange(subjects), 6), np.tile(np.arange(6), subjects)
    y = np.sqrt(dose) + rng.normal(size=subjects)[who] + rng.normal(0, 0.1, len(who))
    return pd.DataFrame({name: [spell(k) for k in who], "dose": dose, "y": y})


@pytest.mark.parametrize("name", ["PatientID", "Chick", "x1"])
@pytest.mark.parametrize("spell", [int, lambda k: 1001 + k, "P{:02}".format, lambda k: "b" + "a" * k])
@pytest.mark.parametrize("subjects", [25, 70])
def test_subjects_are_found_by_name_or_by_their_effect(name, spell, subjects):
    frame = visits(name, spell, subjects=subjects)
    assert found(frame) == found(frame.sample(frac=1, random_state=0)) == (name, None)


def test_a_column_that_was_left_out_counts_only_by_its_name():
    assert found(visits("patient", int), ignore=["patient"]) == ("patient", None)
    assert found(visits("rating", int), ignore=["rating"]) == (None, None)


@pytest.mark.parametrize("levels", [range(1, 6), range(1, 13), range(10, 310, 10), [2**k for k in range(10)]])
@pytest.mark.parametrize("name", ["speed", "time", "batch_size"])
@pytest.mark.parametrize("shape", [np.sqrt, np.square, lambda x: x > 0.5, lambda x: np.sin(6 * x)])
def test_a_designed_experiment_has_neither(levels, name, shape):
    frame = pd.DataFrame(itertools.product(levels, range(4), "ab"), columns=[name, "heat", "tool"])
    noise = np.random.default_rng(0).normal(0, 0.02, len(frame))
    frame["y"] = shape(frame[name] / max(levels)) * (1 + frame["heat"] / 3) + noise
    assert found(frame.assign(run=range(1, len(frame) + 1))) == (None, None)


@pytest.mark.parametrize(
    ("name", "times", "counts"),
    [
        ("when", pd.date_range("2020-01-01", periods=60).astype(str), True),
        ("when", pd.date_range("2020-01-01", periods=60)[np.arange(60) * 7 % 60], True),
        ("Time (s)", np.arange(60) / 4, True),
        ("year", np.tile(np.arange(2001, 2021), 3), True),
        ("rok", np.arange(2020, 1960, -1), True),
        ("birth_date", pd.date_range("1970-01-01", periods=60), False),
        ("T", np.arange(300, 360), False),
        ("time", np.arange(60) * 7 % 60, False),
        ("row", np.arange(60), False),
        ("x", np.linspace(0, 1, 60), False),
    ],
)
def test_time(name, times, counts):
    x = np.random.default_rng(0).random(60)
    assert found(pd.DataFrame({name: times, "load": x, "y": x**2})) == (None, name if counts else None)


def test_a_panel_has_both():
    store, week = np.divmod(np.arange(180), 30)
    assert found(pd.DataFrame({"store": store, "week": week, "y": store + week})) == ("store", "week")
