import json
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import cycle

import numpy as np
import pandas as pd
import pytest

import sinapsa
from sinapsa import Optimizer, approximate, minimize

SQUARE, CUBE = [(0, 1)] * 2, [(0, 1)] * 3


def bowl(x):
    return float((x - 0.3) ** 2 @ np.arange(1, len(x) + 1))


def can(x):
    radius, height = x
    return {"area": 2 * np.pi * radius * (radius + height), "volume": np.pi * radius**2 * height}


def two_wells(x):
    return [np.sum((x - 0.2) ** 2), np.sum((x - 0.8) ** 2)]


def never(x):
    pytest.fail("The function was called.")


@pytest.mark.parametrize(("inputs", "budget", "bound"), [(1, 15, 1e-3), (3, 35, 1e-3), (20, 110, 0.1)])
def test_a_bowl_is_found_and_no_point_is_run_twice(inputs, budget, bound):
    # In 20 inputs the opening reaches about 10, and rounding alone moves the end from 1e-6 to 1e-2.
    result = minimize(bowl, [(0, 1)] * inputs, budget)
    assert result.fun == bowl(result.x) == result.y.min() == result.best_so_far[-1] < bound
    assert result.feasible
    assert result.error == 0
    assert not result.noisy
    assert len(np.unique(result.X, axis=0)) == len(result.runs) == budget
    assert result.pareto.tolist() == [result.best]


def test_a_narrow_valley_across_the_axes():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]
    assert minimize(lambda x: ((x - 0.4) @ turn) ** 2 @ np.logspace(0, 6, 4), [(0, 1)] * 4, 70).fun < 1e-3


def test_the_search_moves_on_from_a_finished_basin():
    def wells(x):
        return min(np.sum((x - 0.7) ** 2), 8 * np.sum((x - 0.12) ** 2) - 0.1)

    assert all(minimize(wells, SQUARE, 90, random_state=seed).fun < -0.099 for seed in range(3))


@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1e80, 0), (1, 1e6), (-1, 0)])
def test_units_and_direction_do_not_matter(scale, shift):
    result = minimize(lambda x: scale * bowl(x) + shift, SQUARE, 25, maximize=scale < 0)
    assert result.x == pytest.approx(0.3, abs=2e-3)
    assert result.fun == scale * bowl(result.x) + shift


def test_an_optimum_in_a_corner_lies_exactly_there():
    assert minimize(lambda x: x[0] - x[1], [(-1, 2), (1e-3, 7, "log")], 15).x.tolist() == [-1, 7]


@pytest.mark.parametrize("function", [lambda x: 1.0, lambda x: np.floor(3 * x).sum()])
@pytest.mark.filterwarnings("ignore:Every run gave the same")
def test_flat_functions(function):
    result = minimize(function, SQUARE, 25)
    assert result.fun == function(np.zeros(2))
    assert len(np.unique(result.X, axis=0)) == 25


def test_named_constraint_and_the_saved_model(tmp_path):
    result = minimize(can, {"radius": (1, 10), "height": (1, 20)}, 30, "area", {"volume": (330, None)})
    assert result.feasible
    assert can(result.x)["volume"] >= 330
    assert result.fun == pytest.approx(3 * (2 * np.pi * 330**2) ** (1 / 3), rel=1e-3)
    sinapsa.save(result.model, tmp_path / "can.npz")
    model = sinapsa.load(tmp_path / "can.npz")
    assert model.predict([result.x])[0] == pytest.approx(result.y[result.best], rel=1e-2)
    assert model.report_["target_range"] == [[None, None]] * 2
    assert pickle.loads(pickle.dumps(result)).fun == result.fun


def test_a_narrow_band_serves_as_an_equality():
    result = minimize(lambda x: [x @ x, x.sum()], [(-1, 1)] * 3, 35, constraints={1: (0.999, 1.001)})
    assert result.fun == pytest.approx(0.999**2 / 3, rel=1e-2)
    assert 0.999 <= result.x.sum() <= 1.001


def test_with_no_feasible_run_the_least_violation_is_given():
    with pytest.warns(RuntimeWarning, match="no feasible run; the least violation is 3"):
        result = minimize(lambda x: [x @ x, x.sum()], SQUARE, 15, constraints={1: (5, None)})
    assert not result.feasible
    assert not len(result.pareto)
    assert np.isnan(result.best_so_far).all()
    assert result.x.tolist() == [1, 1]
    assert result.violation == 3


def test_mixed_inputs():
    def cost(x):
        return (x[0] - 0.1 * x[1]) ** 2 + (x[1] - 4) ** 2 / 9 + {"steel": 1, "alu": 0, "wood": 2}[x[2]]

    result = minimize(cost, [(0, 1), (0, 9, "int"), ["steel", "alu", "wood"]], 40)
    assert result.x[1:].tolist() == [4, "alu"]
    assert result.fun < 1e-4
    assert result.model.predict(result.x[None]) == pytest.approx(0, abs=0.05)


def test_a_small_discrete_box_is_run_once_unless_it_is_noisy():
    bounds, rng = [(0, 3, "int"), ["a", "bb"]], np.random.default_rng(0)
    result = minimize(lambda x: (x[0] - 2) ** 2 + len(x[1]), bounds, 30)
    assert (result.stopped, len(result.runs), result.x.tolist()) == ("design", 8, [2, "a"])
    result = minimize(lambda x: (x[0] - 2) ** 2 + len(x[1]) + rng.normal(0, 0.3), bounds, 30, noisy=True)
    assert (len(result.runs), result.x.tolist()) == (30, [2, "a"])
    assert 0 < result.error < 0.3


def test_two_objectives_trace_the_whole_front():
    result = minimize(two_wells, CUBE, 45, objectives=[0, 1], noisy=False)
    undominated = [k for k, y in enumerate(result.y) if not (result.y < y).all(axis=1).any()]
    assert sorted(result.pareto) == undominated
    assert result.best in result.pareto
    # The true front is the line between the wells.
    along = result.X[result.pareto].mean(axis=1)
    assert np.median(np.ptp(result.X[result.pareto], axis=1)) < 0.05
    assert np.diff([0.2, *np.sort(along), 0.8]).max() < 0.1
    assert result.x == pytest.approx(0.5, abs=0.1)


def test_three_objectives_with_one_maximised_and_a_constraint():
    def outputs(x):
        return {"a": x[0], "b": x[1], "c": x[0] + x[1] - (x[2] - 0.5) ** 2, "d": x[0] - x[1]}

    result = minimize(outputs, CUBE, 40, ["a", "b", "c"], {"d": (0, None)}, maximize=["c"])
    front = result.X[result.pareto]
    assert len(front) > 15
    assert (front[:, 0] >= front[:, 1]).all()
    assert np.median(np.abs(front[:, 2] - 0.5)) < 0.05
    assert result.best_so_far[-1, 2] > 1.7


def test_under_noise_the_answer_is_the_models_with_an_honest_error():
    scores, lucky = [], []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        result = minimize(lambda x, rng=rng: bowl(x) + rng.normal(0, 0.05), SQUARE, 50, random_state=seed)
        assert result.noisy
        assert 0 < result.error < 0.03
        assert bowl(result.x) < 0.03
        scores.append((result.fun - bowl(result.x)) / result.error)
        lucky.append(result.y.min())
    assert np.sqrt(np.mean(np.square(scores))) < 2
    assert np.mean(lucky) < -0.07


def test_an_exact_constraint_stays_exact_beside_a_noisy_objective():
    rng = np.random.default_rng(0)
    result = minimize(lambda x: [bowl(x) + rng.normal(0, 0.02), x[0]], SQUARE, 40, 0, {1: (0.5, None)})
    assert result.noisy
    assert (result.estimates[:, 1] == result.y[:, 1]).all()
    assert 0.5 <= result.x[0] < 0.55


def test_a_rugged_function_is_not_taken_for_noise():
    result = minimize(lambda x: bowl(x) + 0.1 * np.sin(300 * x).sum(), SQUARE, 50)
    assert not result.noisy
    assert result.fun == result.y.min()
    assert len(np.unique(result.X, axis=0)) == 50


@pytest.mark.parametrize(
    "answer", [lambda x: np.nan, lambda x: 1 / 0, lambda x: 1e20, lambda x: 1e9 * x.sum()]
)
def test_failures_and_penalties_do_not_derail_the_search(answer):
    result = minimize(lambda x: answer(x) if x[0] + x[1] > 1 else bowl(x), CUBE, 45)
    lost = len(result.failures) + len(result.penalties)
    assert result.fun < 1e-6
    assert 0 < lost < 15
    assert lost == sum(run.x[0] + run.x[1] > 1 for run in result.runs)
    assert result.model.predict([[0.3, 0.4, 0.3]]) == pytest.approx(0.02, abs=0.01)


@pytest.mark.parametrize("objective", ["area", None])
def test_lone_penalties_in_the_place_of_the_first_outputs(objective):
    answers = iter([1e10] * 7)
    result = minimize(lambda x: next(answers, None) or can(x), [(1, 10), (1, 20)], 16, objective)
    assert len(result.failures) == 7
    assert result.fun < 1e3
    assert result.outputs == ("area", "volume")


def test_converging_on_zero_is_no_sign_of_penalties():
    assert not any(len(minimize(bowl, [(0, 1)], 20, random_state=seed).penalties) for seed in range(5))


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, ProcessPoolExecutor])
def test_executors(pool):
    with pool(3) as executor:
        result = minimize(bowl, SQUARE, 40, executor=executor)
    assert result.fun < 1e-4
    assert len(np.unique(result.X, axis=0)) == 40


def test_a_batch_spreads_out_and_reading_moves_nothing():
    plain, read = Optimizer(SQUARE, noisy=True), Optimizer(SQUARE, noisy=True)
    for _ in range(5):
        X = plain.ask(4)
        assert (read.ask(4) == X).all()
        assert len(np.unique(X, axis=0)) == 4
        for optimizer in plain, read:
            optimizer.tell(X, [bowl(x) for x in X])
        assert read.result.fun < 1
        assert read.model is read.model
    assert not len(plain.pending)


def test_answers_by_name_in_any_form():
    optimizer = Optimizer(SQUARE, "b", {"a": (None, 3)})
    X = optimizer.ask(7)
    optimizer.tell(X[0], {"a": 1, "b": 5})
    optimizer.tell(X[1:3], [{"b": 4, "a": 2}, np.nan])
    optimizer.tell(X[3:5], pd.DataFrame({"b": [3, 2], "a": [3, 4]}))
    optimizer.tell(X[5], [0, 9])
    assert optimizer.y.tolist() == [[1, 5], [2, 4], [3, 3], [4, 2], [0, 9]]
    assert optimizer.result.fun == 3
    with pytest.raises(ValueError, match=r"outputs \['c'\], not \['a', 'b'\]"):
        optimizer.tell(X[6], {"c": 1})
    assert len(optimizer.pending) == len(optimizer.failed) == 1


def test_starting_samples_steer_but_one_beyond_the_bounds_is_no_answer():
    X = np.vstack([np.random.default_rng(0).random((15, 2)), [0.3, 0.3]])
    result = minimize(bowl, [(0.4, 1), (0, 1)], 8, start=(X, [bowl(x) for x in X]))
    assert result.x == pytest.approx([0.4, 0.3], abs=5e-3)
    assert len(result.X) == 24
    assert result.run_numbers([0, 16]) == [None, 1]


def test_an_interrupted_search_resumes_and_loses_no_run(tmp_path):
    path, calls = tmp_path / "can.jsonl", []

    def interrupted(x):
        calls.append(x)
        if len(calls) == 12:
            raise KeyboardInterrupt
        return dict(sorted(can(x).items(), reverse=len(calls) % 2 == 0))

    arguments = [(1, 10), (1, 20)], 30, "area", {"volume": (330, None)}
    with pytest.raises(KeyboardInterrupt):
        minimize(interrupted, *arguments, checkpoint=path)
    result = minimize(interrupted, *arguments, checkpoint=path)
    assert len(calls) == 31
    assert (result.X[:11] == calls[:11]).all()
    assert result.fun < 265
    assert minimize(never, *arguments, checkpoint=path).fun == result.fun
    with pytest.raises(ValueError, match="no output 'mass'"):
        minimize(never, arguments[0], 40, "mass", checkpoint=path)
    with pytest.raises(ValueError, match="is a checkpoint for the outputs"):
        minimize(never, arguments[0], 40, outputs=["mass", "sag"], checkpoint=path)
    with pytest.raises(ValueError, match="is a checkpoint for the bounds"):
        minimize(never, SQUARE, 40, checkpoint=path)
    assert len([json.loads(line) for line in path.read_text().splitlines()]) == 31


def test_a_checkpoint_of_approximate_is_taken_up(tmp_path):
    sampled = approximate(bowl, SQUARE, 12, checkpoint=tmp_path / "runs.jsonl")
    result = minimize(bowl, SQUARE, 22, checkpoint=tmp_path / "runs.jsonl")
    assert (result.X[:12] == sampled.X).all()
    assert result.fun < 1e-4


def test_progress_shows_the_best_value(capsys):
    result = minimize(bowl, SQUARE, 9, verbose=True)
    assert f"9 of 9 runs, best {result.fun:.7g}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"objectives": []}, "1 to 3 outputs"),
        ({"objectives": [0, 1, 2, 3]}, "1 to 3 outputs"),
        ({"objectives": [0, 0]}, "twice"),
        ({"objectives": -1}, "by position from 0"),
        ({"objectives": "mas", "outputs": ["mass"]}, r"no output 'mas'; the outputs are \['mass'\]"),
        ({"constraints": {2: (0, 1)}, "outputs": ["a", "b"]}, "no output 2"),
        ({"constraints": {1: (2, 1)}}, "low under high"),
        ({"constraints": {1: (np.nan, 1)}}, "low under high"),
        ({"constraints": {1: (None, None)}}, "open at both ends"),
        ({"constraints": {1: 4.0}}, r"must be \(low, high\)"),
        ({"constraints": [(None, 4)]}, "must map outputs"),
        ({"maximize": [1]}, "not among the objectives"),
        ({"outputs": ["a", "a"]}, "a different name"),
        ({"noisy": "yes"}, "noisy must be"),
        ({"budget": 0}, "budget must be"),
        ({"start": ([[0, 0]], [1]), "objectives": 1}, "no output 1"),
    ],
)
def test_bad_arguments_are_refused_before_any_run(arguments, message):
    with pytest.raises(ValueError, match=message):
        minimize(never, SQUARE, **arguments)


def test_an_unknown_name_costs_one_run_which_is_kept(tmp_path):
    with pytest.raises(ValueError, match="no output 'mass'"):
        minimize(can, SQUARE, 9, "mass", checkpoint=tmp_path / "can.jsonl")
    assert len(minimize(never, SQUARE, 1, "area", checkpoint=tmp_path / "can.jsonl").X) == 1


def test_a_range_that_rounding_has_exhausted_gives_no_more_points():
    optimizer = Optimizer([(0, 1)], design="sobol")
    optimizer.rounded = np.round
    assert sorted(optimizer.ask(5)[:, 0]) == [0, 1]


def test_noisy_answers_that_repeat_exactly_all_count():
    answers = {"a": cycle([1, 1, 1, 0]), "b": cycle([0, 0, 0, 1])}
    result = minimize(lambda x: next(answers[x[0]]), [list(answers)], 40, noisy=True)
    assert result.run_numbers(np.arange(len(result.X))) == list(range(1, 41))
    assert result.x.tolist() == ["b"]


def test_a_run_and_its_twin_are_one_design_on_the_front():
    optimizer, x = Optimizer([(0, 1)], [0, 1]), np.array([0.1, 0.5, 0.9, 0.1 + 1e-7])
    optimizer.tell(x, np.column_stack([x, 1 - x]))
    assert optimizer.result.pareto.tolist() == [0, 1, 2]


@pytest.mark.parametrize(("marker", "sign"), [(1e20, -1), (-9999, 1), (9999, 1)])
def test_a_round_marker_of_failure_is_never_the_optimum(marker, sign):
    def func(x):
        return marker if x[0] + x[1] > 1 else sign * (300 + 200 * bowl(x))

    result = minimize(func, CUBE, 30, maximize=sign < 0)
    assert result.fun == pytest.approx(sign * 300, abs=0.1)
    assert len(result.penalties) == np.count_nonzero(result.y == marker) > 0


def test_answers_that_never_change_are_called_so():
    with pytest.warns(RuntimeWarning, match="same objective"):
        assert minimize(lambda x: 1e20, SQUARE, 8).constant


def test_the_order_of_a_starting_samples_names_does_not_choose_the_objective():
    start = [[2, 3]], [dict(sorted(can([2, 3]).items(), reverse=True))]
    with pytest.raises(ValueError, match="by name"):
        minimize(can, [(1, 10), (1, 20)], 8, start=start)


def test_twins_show_noise_among_crowded_runs():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.random((8, 2)), 0.5 + 4e-7 * np.arange(7)[:, None] * [1, 0], [[0.5, 0.5 + 1e-7]]])
    optimizer = Optimizer(SQUARE)
    optimizer.tell(X, X.sum(axis=1) + rng.normal(0, 0.1, len(X)))
    assert optimizer.result.noisy
