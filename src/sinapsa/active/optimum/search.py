"""Where to run next: steps within a trust region about the best run, and steps over the whole box."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from sinapsa.active.box import Box
from sinapsa.active.optimum.acquisition import Acquisition, Region, maximize
from sinapsa.active.optimum.axes import principal_axes
from sinapsa.active.optimum.goal import nondominated
from sinapsa.active.optimum.history import LEAST_STEP, TWIN_STEP, History
from sinapsa.active.optimum.improvement import Improvement
from sinapsa.active.optimum.surrogate import Surrogate, T
from sinapsa.compute.arrays import Array, Indices
from sinapsa.rbf.tuning.structure import Structure

MOST_ROWS = 200


class Search:
    def __init__(self, box: Box, rng: np.random.Generator) -> None:
        self.box, self.rng = box, rng
        self.last: dict[Any, Surrogate] = {}
        self.spent: set[int] = set()
        self.log = []

    def fit(self, kind, history: History, rows: Indices, center=None) -> list[Surrogate]:
        count, found = len(history.goal.objectives), []
        for k, values in enumerate(history.values[rows].T):
            points, axes = history.points[rows], None
            last = self.last.get((kind, k))
            anchors = [values.min()] if k < count else [history.anchors[k - count], values.min(), values.max()]
            structure = Structure(T.get("gk", "matern52") if kind == "global" else T.get("lk", "matern52"), warp=len(history.values.T) > 1)
            if center is not None and len(history.values.T) == 1 and not self.box.categorical.any() and T.get("rot", 1):
                axes = principal_axes(points, last.taming(values) if last and T.get("qt", 0) else values, center)
            self.last[kind, k] = Surrogate(points, values, anchors, structure, last, axes)
            found.append(self.last[kind, k])
        return found

    def estimates(self, history):
        values, stds = history.values.copy(), np.zeros_like(history.values)
        if history.noisy.any():
            for k, s in enumerate(Search(self.box, self.rng).fit("global", history, np.arange(len(values)))):
                if history.noisy[k]:
                    mean, std = s.mean(history.points), s.std(history.points)
                    values[:, k], stds[:, k] = s.taming.inverse(mean), (s.taming.inverse(mean + std) - s.taming.inverse(mean - std)) / 2
        return values, stds

    def propose(self, history: History, pending: Array) -> Array | None:
        goal, points = history.goal, history.points
        count, inputs = len(goal.objectives), self.box.inputs
        known = np.vstack([points, history.failed, pending])
        order = history.ranking(history.values)

        def fresh(more):
            return cdist(more, known).min(axis=1) > LEAST_STEP

        local = count == 1 and len(known) % T.get("every", 3) != 0 and len(points) >= inputs + 2
        if local:
            center = points[order[0]]
            last = self.last.get(("local", 0)) or self.last.get(("global", 0))
            metric = last.metric if last else np.eye(len(center))
            size = min(MOST_ROWS, T.get("k0", 6) + int(T.get("k1", 4) * inputs + T.get("k2", 0.5) * inputs**2))
            rows = np.argsort(np.linalg.norm((points - center) @ metric, axis=1))[:size]
            surrogates = self.fit("local", history, rows, center)
            metric = surrogates[0].metric
            distances = np.sort(np.linalg.norm((known - center) @ metric, axis=1))
            radius = T.get("rad", 1.0) * distances[min(len(distances) - 1, int(T.get("m0", 2) + T.get("m1", 1.0) * inputs))]
            region = Region(self.box, center[None], metric / max(radius, 1e-12))
        else:
            rows = order if len(order) <= MOST_ROWS else np.append(order[: MOST_ROWS // 2], self.rng.choice(order[MOST_ROWS // 2 :], MOST_ROWS // 2, replace=False))
            surrogates = self.fit("global", history, rows)
            front = goal.front(history.values)
            region = Region(self.box, points[np.union1d(front, order[:3]) if count > 1 else order[:3]].clip(0, 1))
        values = history.values[history.inside]
        if len(pending):
            values = np.vstack([values, np.transpose([s.taming.inverse(s.mean(pending)) for s in surrogates])])
        if len(pending) or len(history.failed):
            for s in surrogates:
                s.assume(np.vstack([pending, history.failed])[:MOST_ROWS])
        front = values[goal.front(values), :count]
        costs = history.values[rows, :count]
        reference = costs.max(axis=0)
        if len(front):
            reference = front.max(axis=0) + 0.1 * np.maximum(np.ptp(front, axis=0), np.median(costs, axis=0) - costs.min(axis=0)) + 1e-12
        improvement = Improvement(front, reference, [s.taming for s in surrogates[:count]])
        limits = np.reshape([s.taming(ends) for s, ends in zip(surrogates[count:], goal.limits)], (-1, 2))
        acquisition = Acquisition(surrogates[:count], surrogates[count:], limits, improvement, T.get("dare", 1.0) if local else 1.0)
        point, score = maximize(acquisition, region, self.rng, fresh)
        self.log.append(("L" if local else "G", score, surrogates[0].error))
        return point if np.isfinite(score) else None
