"""What every memory promises: codings, errors, files and scikit-learn's conventions."""

import json
import os
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks

import sinapsa

MEMORIES = [
    sinapsa.Hopfield(random_state=0),
    sinapsa.Hopfield("hebb", update="synchronous"),
    sinapsa.BidirectionalMemory(),
    sinapsa.LinearAssociator("willshaw"),
    sinapsa.BrainStateInABox(),
    sinapsa.HammingNetwork(),
    sinapsa.HammingNetwork("inhibition"),
    sinapsa.BoltzmannMachine(0, max_iter=60, random_state=0),
    sinapsa.ART1(),
]
LENIENT = [sinapsa.LinearAssociator(), sinapsa.InteractiveActivation()]
ON = np.kron(np.eye(3), np.ones(8)).astype(bool)
CODINGS = [ON, ON.astype(np.uint8), ON.astype(np.float32), 2 * ON - 1, 2.0 * ON - 1]
each_memory = pytest.mark.parametrize("memory", MEMORIES + LENIENT, ids=repr)


def fitted(memory, X):
    return (
        clone(memory).fit(X, X) if isinstance(memory, sinapsa.BidirectionalMemory) else clone(memory).fit(X)
    )


@each_memory
def test_patterns_come_back_in_the_coding_given(memory):
    for X in CODINGS:
        model, blanked = fitted(memory, X), np.where(np.arange(24) % 4, X, np.nan)
        before = blanked.copy()
        for cues, wanted in (X, X), (X[1], X[1]), (blanked, X), (np.asfortranarray(X), X):
            np.testing.assert_array_equal(model.recall(cues), wanted, strict=True)
        np.testing.assert_array_equal(blanked, before)
        np.testing.assert_array_equal(model.recall([None, *X[0, 1:].tolist()]), X[0])


@each_memory
def test_a_cue_may_use_another_coding(memory):
    pairs = isinstance(memory, sinapsa.BidirectionalMemory | sinapsa.LinearAssociator)
    for stored, cues in (CODINGS[3], ON), (ON, CODINGS[3]):
        np.testing.assert_array_equal(
            fitted(memory, stored).recall(cues), stored if pairs else cues, strict=True
        )


@pytest.mark.parametrize("memory", MEMORIES, ids=repr)
def test_other_values_are_refused_by_name(memory):
    model = fitted(memory, ON)
    for value, cause in (2, "holds 2.0 at row 1, column 3"), (0.5, "holds 0.5"), (-1, "mixes -1 and 0"):
        X = ON.astype(float)
        X[1, 3] = value
        with pytest.raises(ValueError, match=cause):
            fitted(memory, X)
        with pytest.raises(ValueError, match=cause):
            model.recall(X)
    with pytest.raises(ValueError, match="NaN"):
        fitted(memory, np.where(ON, 1, np.nan))
    with pytest.raises(ValueError, match="holds inf"):
        model.recall(np.where(ON, np.inf, 0))


@each_memory
@pytest.mark.parametrize(
    ("cue", "cause"),
    [
        (ON[0, :-1], "length 23, but the stored patterns have length 24"),
        (np.full(24, np.nan), "Row 0"),
        (ON.reshape(3, 4, 6), "Flatten"),
        ([], "not empty"),
        (["1"] * 24, "real numbers"),
        (sparse.csr_array(ON), "sparse"),
        (np.ma.masked_array(ON, ON), "masked"),
    ],
    ids=["short", "blank", "picture", "empty", "text", "sparse", "masked"],
)
def test_bad_cues(memory, cue, cause):
    with pytest.raises(ValueError, match=cause):
        fitted(memory, ON).recall(cue)


@each_memory
def test_files_and_pickles(memory, tmp_path, draws):
    model, cues = fitted(memory, ON), draws.noisy(np.repeat(2 * ON - 1, 5, axis=0), 0.05)
    assert {"solver", "iterations", "loss", "stopped"} <= json.loads(json.dumps(model.report_)).keys()
    sinapsa.save(model, tmp_path / "model.npz")
    for twin in sinapsa.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(twin.recall(cues), model.recall(cues), strict=True)


@each_memory
def test_a_failed_fit_leaves_no_model(memory):
    model = fitted(memory, ON)
    with pytest.raises(ValueError, match=r"NaN|nan"):
        model.fit(np.where(ON, 1, np.nan), ON)
    with pytest.raises(NotFittedError):
        model.recall(ON)


@each_memory
def test_columns_keep_their_names(memory):
    frame = pd.DataFrame(ON, columns=[f"pixel {k}" for k in range(24)])
    model = fitted(memory, frame)
    np.testing.assert_array_equal(model.recall(frame), ON)
    with pytest.raises(ValueError, match="same order"):
        model.recall(frame.iloc[:, ::-1])
    np.testing.assert_array_equal(model.recall(frame.iloc[0]), ON[0])
    with pytest.raises(ValueError, match="same order"):
        model.recall(frame.iloc[0, ::-1])


@each_memory
def test_nullable_frames_keep_their_coding_and_may_have_blanks(memory):
    frame = pd.DataFrame(ON, dtype="boolean")
    model = fitted(memory, frame)
    frame.iloc[0, 0] = pd.NA
    np.testing.assert_array_equal(model.recall(frame), ON, strict=True)


@pytest.mark.parametrize(
    "model", [*MEMORIES, *LENIENT, sinapsa.HopfieldTank(), sinapsa.HopfieldTankTour()], ids=repr
)
def test_the_checks_of_scikit_learn_that_need_no_real_valued_data(model):
    for check in "no_attributes_set_in_init", "parameters_default_constructible", "set_params", "mixin_order":
        getattr(estimator_checks, f"check_{check}")(type(model).__name__, model)


@pytest.mark.parametrize(
    ("memory", "name"),
    [
        (MEMORIES[0], "weights_"),
        (MEMORIES[0], "order_"),
        (MEMORIES[2], "backward_weights_"),
        (MEMORIES[4], "components_"),
        (MEMORIES[7], "biases_"),
        (MEMORIES[8], "templates_"),
        (LENIENT[1], "links_"),
    ],
    ids=str,
)
def test_compiled_loops_never_see_a_wrong_shape(memory, name):
    model = fitted(memory, ON)
    setattr(model, name, getattr(model, name)[..., 1:])
    with pytest.raises(ValueError, match=name):
        model.recall(ON)


@each_memory
def test_every_setting_is_checked(memory):
    for name in memory.get_params().keys() - {"random_state", "verbose"}:
        with pytest.raises(ValueError, match=name):
            fitted(clone(memory).set_params(**{name: -1}), ON)


@pytest.mark.parametrize("memory", [MEMORIES[k] for k in (0, 2, 4, 6, 7)] + LENIENT[1:], ids=repr)
def test_a_cue_gets_one_answer_in_any_batch_and_on_any_threads(memory, draws, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    monkeypatch.setenv("SINAPSA_NUM_THREADS", "2")
    model, cues = fitted(memory, draws.patterns(5, 40)), draws.partial(draws.patterns(700, 40), 0.1)
    np.testing.assert_array_equal(model.recall(cues)[::70], [model.recall(cue) for cue in cues[::70]])
