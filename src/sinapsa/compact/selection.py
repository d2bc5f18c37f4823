"""Choosing the number of centres and the length of training on held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sinapsa.compact.network import CompactNetwork, HiddenLayer
from sinapsa.compact.output import Rows, least_squares
from sinapsa.compact.recipe import Recipe, check_size, training_rows
from sinapsa.compute.arrays import Array
from sinapsa.compute.progress import stage
from sinapsa.estimators.folds import FOLDS, deal_folds, splits

_ENOUGH_HELD_OUT, _MOST_HELD_OUT = 800, 10_000
_FIRST_STEPS, _DEFAULT_STEPS, _CATCHING_UP = 10, 320, 3
# The share of the error that more centres, or twice the training, must remove to be worth it.
_SIZE_GAIN, _STEP_GAIN = 0.02, 0.01
# The error can pause before it falls again, so sizes up to these are always tried: on few rows, and on many.
_SIZES_ALWAYS_TRIED = 32, 64
# Without a goal, an error of this share of the target's spread is small enough.
_DEFAULT_GOAL = 1e-3
# A search that gains this much in its last step was cut short by its limit.
_STILL_GAINING = 0.15


@dataclass(frozen=True, eq=False)
class ValidatedSize:
    """One size, trained on every fold."""

    size: int
    steps: int
    layers: list[tuple[HiddenLayer, float]]
    errors: Array
    cut_short: bool = False

    @property
    def score(self) -> float:
        return float(np.sqrt(np.mean(self.errors**2)))


@dataclass(frozen=True, eq=False)
class Outcome:
    network: CompactNetwork
    ridge: float
    held_out_rmse: Array
    error_method: str
    iterations: int
    stopped: str


class Validation:
    """Five folds on few rows, fewer on more, and a single held-out set on many."""

    def __init__(self, rows: Rows, recipe: Recipe) -> None:
        self.recipe = recipe
        parts = max(min(FOLDS, len(rows)), len(rows) // _MOST_HELD_OUT)
        usable = 2 * training_rows(recipe.centers or recipe.max_centers)
        dealt = splits(deal_folds(folds=parts, order=np.arange(len(rows))), _ENOUGH_HELD_OUT, parts)
        self.folds = [(rows[training[:usable]], rows[held]) for training, held in dealt]
        count, held_out = len(dealt), sum(len(test) for _, test in self.folds)
        self.method = f"{count}-fold cross-validation" if count == parts else f"{held_out:,} held-out rows"

    def errors(self, networks: list[CompactNetwork]) -> Array:
        tests = [test for _, test in self.folds]
        squares = sum(test.squared_errors(network) for test, network in zip(tests, networks, strict=True))
        return np.sqrt(squares / sum(test.weights.sum() for test in tests))

    def good_enough(self, trial: ValidatedSize) -> bool:
        goal = _DEFAULT_GOAL if self.recipe.goal is None else self.recipe.goal
        return bool((trial.errors <= goal).all())

    def trial(self, size: int) -> ValidatedSize:
        """Double the training until the held-out error stops falling."""
        recipe = self.recipe
        trainers = [recipe.trainer(rows, size) for rows, _ in self.folds]

        def look(steps: int, cut_short: bool = False) -> ValidatedSize:
            layers = [trainer.result() for trainer in trainers]
            networks = [
                least_squares(layer, rows, ridge)
                for (layer, ridge), (rows, _) in zip(layers, self.folds, strict=True)
            ]
            return ValidatedSize(size, steps, layers, self.errors(networks), cut_short)

        best, steps, misses = look(0), 0, 0
        limit = (recipe.max_iter or _DEFAULT_STEPS) if recipe.parts else 0
        while steps < limit and misses < 2 and not self.good_enough(best):
            more = min(max(steps, _FIRST_STEPS), limit - steps)
            for trainer in trainers:
                trainer.advance(more)
            steps += more
            latest = look(steps, cut_short=steps == recipe.max_iter)
            # Early steps are cheap, and may gain little before the norm has turned.
            misses = 0 if latest.score < (1 - _STEP_GAIN) * best.score else misses + 1 + (steps >= 40)
            best = latest if latest.score < best.score else best
        return best

    def search(self, sizes: list[int], advance: Callable[[float], None]) -> tuple[ValidatedSize, str]:
        """Double the centres until the held-out error stops falling."""
        trials: list[ValidatedSize] = []
        patience = np.clip(len(self.folds[0][0]) / 80, *_SIZES_ALWAYS_TRIED)
        for size in sizes:
            trials.append(self.trial(size))
            advance(size / sizes[-1])
            if self.good_enough(trials[-1]):
                return trials[-1], "goal"
            scores = [trial.score for trial in trials]
            if size >= patience and min(scores[-2:]) > min(scores):
                break
        best = next(trial for trial in trials if trial.score <= (1 + _SIZE_GAIN) * min(scores))
        gain = 1 - scores[-1] / min(scores[:-1], default=scores[-1])
        if gain > _STILL_GAINING and best.size == self.recipe.max_centers:
            return best, "max_centers"
        return best, "max_iter" if best.cut_short else "no further gain"


def _sizes(rows: int, recipe: Recipe) -> list[int]:
    if not recipe.searches:
        return [min(recipe.centers or recipe.max_centers, rows)]
    sizes = [min(recipe.max_centers, max(1, rows // 2))]
    while sizes[0] > 4:
        sizes.insert(0, (sizes[0] + 1) // 2)
    return sizes


def fit_compact(rows: Rows, recipe: Recipe) -> Outcome:
    sizes = _sizes(len(rows), recipe)
    check_size(sizes[-1], rows.targets.shape[1])
    if len(rows) < 3:
        layer, ridge = recipe.trainer(rows, sizes[0]).result()
        unknown = np.full(rows.targets.shape[1], np.inf)
        return Outcome(recipe.solve(layer, rows, ridge)[0], ridge, unknown, "", 0, "too few rows")

    validation = Validation(rows, recipe)
    with stage("Placing and training the centres") as advance:
        best, stopped = validation.search(sizes, advance)
    with stage("Fitting all the rows"):
        # The errors that count are those of the solver asked for.
        folds = zip(best.layers, validation.folds, strict=True)
        errors = validation.errors([recipe.solve(layer, fold[0], ridge)[0] for (layer, ridge), fold in folds])
        (layer, ridge), steps = best.layers[0], best.steps
        grows_to_goal = recipe.greedy and recipe.goal is not None
        if len(validation.folds) > 1 or grows_to_goal:
            trainer = recipe.trainer(rows, best.size)
            trainer.advance(best.steps)
            # A fresh start can lag behind the folds. It must at least fit the rows as well as they predicted.
            for _ in range(_CATCHING_UP * (best.steps > 0 and recipe.max_iter is None)):
                layer, ridge = trainer.result()
                if (rows.rmse(least_squares(layer, rows, ridge)) <= best.errors).all():
                    break
                trainer.advance(best.steps)
            (layer, ridge), steps = trainer.result(), trainer.iterations
        network, epochs, descent_stopped = recipe.solve(layer, rows, ridge)

    if recipe.goal is not None:
        reached = recipe.meets_goal(rows.rmse(network) if grows_to_goal else errors)
        stopped = "goal" if reached or descent_stopped == "goal" else "goal missed"
    elif recipe.radius is not None and len(layer) == recipe.max_centers:
        stopped = "max_centers"
    elif descent_stopped and stopped != "max_centers":
        stopped = descent_stopped
    return Outcome(network, ridge, errors, validation.method, steps + epochs, stopped)
