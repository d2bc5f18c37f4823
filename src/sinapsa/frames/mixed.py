"""A linear mixed model: smooth functions of the ordinary inputs, and normal effects for each label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from sinapsa.compute.arrays import Array, Indices, sample_rows

_MOST_KNOTS, _MOST_CROSSED, _ROUNDS = 6, 6, 8
# Limits on the functions of the inputs, and on their values over all rows.
_MOST_FUNCTIONS, _MOST_NUMBERS = 400, 2e7
_RIDGE_LIMITS = 1e-3, 1e6


@dataclass(frozen=True, eq=False)
class Effect:
    """An effect for each of `size` labels, times each row's value: 1 for a level, an input for a slope."""

    codes: Indices
    size: int
    values: Array

    def along(self, values: Array) -> "Effect":
        return replace(self, values=values)

    def sums(self, by_row: Array) -> Array:
        return np.asarray(np.bincount(self.codes, by_row, self.size), float)

    def score(self, residuals: Array, weights: Array) -> float:
        """A standard score of how far rows of one label agree. Uneven noise does not raise it."""
        says = 1 / (4 + self.sums(weights * self.values**2))
        agreement = variance = 0.0
        for products in residuals.T * (weights * self.values):
            squares = self.sums(products**2)
            agreement += float(says @ (self.sums(products) ** 2 - squares))
            variance += 2 * float(says**2 @ (squares**2 - self.sums(products**4)))
        return float(agreement / np.sqrt(max(variance, 1e-20)))


def fixed_basis(inputs: Array, targets: Array | None = None) -> Array:
    """Orthogonal combinations of a constant and a broken line in each standardised input.

    With `targets`, also of products of the inputs that explain most of those.
    """
    rows, sample = len(inputs), sample_rows(len(inputs), 5000)
    most = int(np.clip(min(rows / 4, _MOST_NUMBERS / rows), 20, _MOST_FUNCTIONS))
    lines = []
    for z in inputs.T:
        count = min(_MOST_KNOTS, most // (2 * inputs.shape[1]))
        knots = np.unique(np.quantile(z[sample], np.arange(1, count + 1) / (count + 1), method="lower"))
        lines.append(np.column_stack([z, *(np.abs(z - k) / 2 for k in knots if z.min() < k < z.max())]))
    columns = [line - line.mean(axis=0) for line in lines]
    if targets is not None and len(lines) > 1:
        explained = [np.sum((np.linalg.qr(line[sample])[0].T @ targets[sample]) ** 2) for line in columns]
        crossed = [_low_powers(inputs[:, k]) for k in np.argsort(explained)[::-1][:_MOST_CROSSED]]
        products = [a * b / 2 for one, other in combinations(crossed, 2) for a in one for b in other]
        columns += products[: most // 2]
    basis = np.column_stack([np.ones(rows), *columns])
    sizes, axes = np.linalg.eigh(basis.T @ basis)
    return basis @ axes[:, sizes > 1e-10 * sizes[-1]][:, -most:]


def _low_powers(z: Array) -> list[Array]:
    return [z.clip(-3, 3), np.abs(z).clip(max=3) - np.abs(z).mean()]


class MixedModel:
    """targets = basis c + the terms' effects + noise. The variance of each part is estimated at once."""

    def __init__(self, basis: Array, terms: Sequence[Effect], targets: Array, weights: Array) -> None:
        self.basis, self.terms, self.targets, rows = basis, terms, targets, np.arange(len(targets))
        blocks = [sparse.csr_array((one.values, (rows, one.codes)), (len(rows), one.size)) for one in terms]
        self._labels = sparse.hstack([sparse.csr_array((len(rows), 0)), *blocks], format="csr")
        self._sizes = [basis.shape[1], *(term.size for term in terms)]
        self._solution, self._ridges = (
            np.zeros((sum(self._sizes), targets.shape[1])),
            np.ones(len(self._sizes)),
        )
        for _ in range(_ROUNDS):
            self._solution = self._solve(weights)
            self.residuals = targets - self._values(self._solution)
            self._ridges = self._next_ridges(weights)

    def refit(self, weights: Array) -> tuple[list[Array], Array]:
        """Each term's effects, (labels, outputs), and the residuals. Rows that weigh nothing take no part."""
        solution = self._solve(weights)
        return self._parts(solution)[1:], self.targets - self._values(solution)

    def doubt(self, codes: Indices, counts: Array) -> Array:
        """For labels of this column with so many rows, the variance of their effects over the noise's."""
        ridges = [
            ridge for term, ridge in zip(self.terms, self._ridges[1:], strict=True) if term.codes is codes
        ]
        return (1 / np.add.outer(counts, ridges)).sum(axis=-1)

    def partial_residuals(self, k: int) -> Array:
        """With one term's effects put back."""
        term = self.terms[k]
        return self.residuals + term.values[:, None] * self._parts(self._solution)[k + 1][term.codes]

    def unexplained_by_labels(self) -> Array:
        return self.residuals + self.basis @ self._parts(self._solution)[0]

    def _parts(self, solution: Array) -> list[Array]:
        return np.split(solution, np.cumsum(self._sizes)[:-1])

    def _values(self, solution: Array) -> Array:
        return self.basis @ solution[: self._sizes[0]] + self._labels @ solution[self._sizes[0] :]

    def _sums(self, by_row: Array) -> Array:
        return np.vstack([self.basis.T @ by_row, self._labels.T @ by_row])

    def _masses(self, weights: Array) -> Array:
        fixed = np.einsum("i,ij,ij->j", weights, self.basis, self.basis)
        return np.concatenate([fixed, *(term.sums(weights * term.values**2) for term in self.terms)])

    def _solve(self, weights: Array) -> Array:
        """By conjugate gradients, and from zero: a start from all rows would leave a trace of each."""
        shape, ridges = self._solution.shape, np.repeat(self._ridges, self._sizes)[:, None]

        def product(flat: Array) -> Array:
            solution = flat.reshape(shape)
            return (self._sums(weights[:, None] * self._values(solution)) + ridges * solution).ravel()

        diagonal = np.repeat(self._masses(weights) + ridges[:, 0], shape[1])
        system = LinearOperator((len(diagonal),) * 2, product, dtype=float)
        right = self._sums(weights[:, None] * self.targets).ravel()
        return cg(system, right, rtol=1e-6, maxiter=200, M=sparse.diags_array(1 / diagonal))[0].reshape(shape)

    def _next_ridges(self, weights: Array) -> Array:
        """MacKay's update, with each row's leverage shared among the terms as if they were crossed."""
        masses, spreads = self._parts(self._masses(weights)), []
        for term, mass, ridge in zip(self.terms, masses[1:], self._ridges[1:], strict=True):
            own = weights * term.values**2
            spreads.append(own / ((mass[term.codes] - own).clip(0) + ridge))
        total = 1 + sum(spreads, np.zeros(len(weights)))
        freedoms = [
            (masses[0] / (masses[0] + self._ridges[0])).sum(),
            *((one / total).sum() for one in spreads),
        ]
        rows = np.count_nonzero(weights)
        left = (rows - sum(freedoms[1:])) * max(1 - freedoms[0] / rows, 0.1)
        noise = weights @ (self.residuals**2).sum(axis=1) / max(left, 1e-9)
        squares = np.array([np.sum(part**2) for part in self._parts(self._solution)])
        return (noise * np.array(freedoms) / (squares + 1e-30)).clip(*_RIDGE_LIMITS)
