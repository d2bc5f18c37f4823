import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from sinapsa.active.box import Box

MIXED = {
    "t": (0.5, 2),
    "nu": (1e-4, 1, "log"),
    "ribs": (-1, 6, "int"),
    "metal": ["steel", "alu", "none"],
    "cells": (1, 1000, "int", "log"),
}


def test_every_form_of_a_point_leads_back_to_it():
    box = Box.read(MIXED)
    unit = np.vstack([np.random.default_rng(0).random((300, 5)), np.zeros(5), np.ones(5)])
    X, snapped = box.raw(unit), box.snap(unit)
    assert [type(cell) for cell in X[0]] == [float, float, int, str, int]
    assert X[-2:].tolist() == [[0.5, 1e-4, -1, "steel", 1], [2, 1, 6, "none", 1000]]
    assert box.unit(X) == pytest.approx(snapped)
    assert box.raw(snapped).tolist() == X.tolist() == box.rows(json.loads(json.dumps(X.tolist()))).tolist()
    assert box.raw(unit[0]).tolist() == X[0].tolist()
    assert box.unit(X[0]) == pytest.approx(snapped[0])
    assert box.coordinates(snapped) == pytest.approx(box.relaxed.unit(box.encode(X)))
    assert box.from_coordinates(box.coordinates(snapped)) == pytest.approx(snapped)
    assert box.encode(X[-1]).tolist() == [2, 1, 6, 0, 0, 1, 1000]
    assert Box.read(box.describe()).describe() == box.describe()


def test_each_level_has_an_equal_share():
    box = Box.read([(0, 3, "int"), ["a", "b", "c"]])
    X = box.raw(np.tile((np.arange(120)[:, None] + 0.5) / 120, 2))
    assert Counter(X[:, 0]) == dict.fromkeys(range(4), 30)
    assert Counter(X[:, 1]) == dict.fromkeys("abc", 40)
    assert (box.size, Box.read(MIXED).size) == (12, np.inf)


def test_labels_are_found_as_a_table_would_spell_them():
    box = Box.read({"gauge": ["1.0", "1.5"], "n": (0, 3, "int")})
    assert box.rows(pd.DataFrame({"n": [2.0], "gauge": [1]})).tolist() == [["1.0", 2]]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ((0, 2.5, "int"), "whole numbers"),
        ((3, 3, "int"), "low under high"),
        ((0, 9, "int", "log"), "positive"),
        ((0, 9, "integer"), "'log' or 'int'"),
        ("steel", "list of labels"),
        ({"steel", "alu"}, "list of labels"),
        ([1, 2, 5], "labels as text"),
        ([], "list of labels"),
        (["steel"], "at least two"),
        (["a", "b", "a"], "twice"),
        (["a", "NA"], "cannot be a label"),
        (["a", "b\nc"], "cannot be a label"),
        ([f"m{k}" for k in range(101)], "limit is 100"),
    ],
)
def test_bad_discrete_bounds(entry, message):
    with pytest.raises(ValueError, match=message):
        Box.read({"x": entry})


@pytest.mark.parametrize(
    ("row", "message"),
    [([1, "iron"], "'iron' for input 1"), ([1.5, "alu"], "integer"), (["alu", "alu"], "must hold numbers")],
)
def test_bad_rows(row, message):
    with pytest.raises(ValueError, match=message):
        Box.read([(0, 3, "int"), ["steel", "alu"]]).rows(row)
