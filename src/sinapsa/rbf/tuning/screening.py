"""Finding the few inputs that matter in a wide table: those on which the residuals depend beyond chance."""

import numpy as np
from scipy.special import chdtrc, gammaln, ndtr
from scipy.stats import rankdata

from sinapsa.compute.arrays import Array
from sinapsa.compute.threads import row_blocks

# An input's effect is sought among so many polynomials of its rank.
_DEGREES = 6
# The chance that a test picks an input although none matters.
_FALSE_ALARMS = 0.1
_MOST_OUTPUTS = 4
# Products of two inputs are tried among this many inputs at most.
_MOST_PAIRED = 2000


class Screen:
    """Score tests of every input. Each costs a product with the residuals, and no solve."""

    def __init__(self, unit: Array, says: Array) -> None:
        self.roots = np.sqrt(says / says.mean())[:, None]
        self.basis = np.empty((_DEGREES, *unit.T.shape), np.float32)
        for inputs in row_blocks(unit.shape[1], 256):
            self.basis[:, inputs] = _polynomials(unit[:, inputs].T, self.roots[:, 0])
        self.freedoms = np.maximum(self.basis.any(axis=2).cumsum(axis=0), 1)

    def pursue(self, residuals: Array, known: tuple[int, ...], most: int) -> list[int]:
        """Up to `most` further inputs. Each is judged by what the earlier ones leave unexplained."""
        found: list[int] = []
        left, spanned = self._whitened(residuals), self.roots / np.linalg.norm(self.roots)
        while len(found) < most and 2 * spanned.shape[1] < len(left) and left.size:
            taken = [*known, *found]
            chance, inputs, effects = self._single(left, taken)
            if chance > _FALSE_ALARMS:
                chance, inputs, effects = self._pair(left, taken)
            if chance > _FALSE_ALARMS:
                chance, inputs, _ = self._single(self._whitened(rankdata((left**2).sum(1))[:, None]), taken)
                effects = effects[:, :0]
            if chance > _FALSE_ALARMS:
                break
            found += [k for k in inputs if k not in taken]
            spanned = np.linalg.qr(np.column_stack([spanned, effects]))[0]
            left = left - spanned @ (spanned.T @ left)
            left *= np.sqrt(len(left) - spanned.shape[1]) / np.maximum(np.linalg.norm(left, axis=0), 1e-9)
        return found

    def finds_curves(self, residuals: Array, known: tuple[int, ...]) -> bool:
        """Whether the other inputs, taken together, have curved effects that none may show alone."""
        left, others = self._whitened(residuals), np.setdiff1d(np.arange(self.basis.shape[1]), known)
        squares = self._squares(left)[1:, others].sum()
        freedom = (self.freedoms[-1, others] - 1).sum() * left.shape[1]
        return bool(freedom and chdtrc(freedom, squares) < _FALSE_ALARMS**2)

    def _whitened(self, residuals: Array) -> Array:
        """The leading combinations of the outputs, uncorrelated and of unit variance."""
        centered = self.roots * (residuals - (self.roots**2 * residuals).mean(axis=0))
        directions, sizes, _ = np.linalg.svd(centered, full_matrices=False)
        return directions[:, sizes > 1e-6 * sizes[0]][:, :_MOST_OUTPUTS] * len(centered) ** 0.5

    def _squares(self, left: Array) -> Array:
        """What each polynomial of each input explains."""
        return ((self.basis @ left.astype(np.float32)) ** 2).sum(axis=2, dtype=float)

    def _single(self, left: Array, taken: list[int]) -> tuple[float, list[int], Array]:
        """The likeliest input, at its best degree: the chance of one so good, the input, its effects."""
        squares = self._squares(left).cumsum(axis=0)
        chances = chdtrc(self.freedoms * left.shape[1], squares)
        chances[:, taken] = 1
        # Chances that underflow are ranked by the variance explained.
        best = np.lexsort([-squares.ravel(), chances.ravel()])[0]
        degree, k = map(int, np.unravel_index(best, chances.shape))
        effects = self.basis[: self.freedoms[degree, k], k].T.astype(float)
        # The degrees are nested, and so worth about half as many separate tests.
        return float(chances[degree, k] * chances.size / 2), [k], effects

    def _pair(self, left: Array, taken: list[int]) -> tuple[float, list[int], Array]:
        """Likewise for the product of two inputs, which neither may show alone."""
        lines, weighted = self.basis[0], self.basis[0] * left[:, 0].astype(np.float32)
        partners = np.arange(len(lines)) if len(lines) <= _MOST_PAIRED else np.array(taken, np.intp)
        best, pair = 0.0, [0, 0]
        for block in row_blocks(len(partners), 256):
            some = partners[block]
            scores = (weighted[some] @ lines.T) ** 2 / (weighted[some] ** 2 @ (lines**2).T + 1e-30)
            scores[np.ix_(np.flatnonzero(np.isin(some, taken)), np.array(taken, np.intp))] = 0
            if scores.max() > best:
                row, column = np.unravel_index(scores.argmax(), scores.shape)
                best, pair = float(scores.max()), [int(some[row]), int(column)]
        chance = ndtr(-(best**0.5)) * max(len(partners), 1) * len(lines)
        return (
            float(chance),
            list(dict.fromkeys(pair)),
            (lines[pair[0]] * lines[pair[1]])[:, None] / self.roots,
        )


def _polynomials(unit: Array, roots: Array) -> Array:
    """Orthonormal ones for each input, (degrees, inputs, rows). Few levels leave high degrees at zero."""
    # Ranks tame a skewed input. A little of the value keeps it apart from its own logarithm.
    places = 1.8 * (rankdata(unit, axis=1) - 0.5) / len(roots) + 0.2 * unit - 1
    basis = np.zeros((_DEGREES + 1, *places.shape))
    basis[0] = roots / len(roots) ** 0.5
    for degree in range(1, _DEGREES + 1):
        column = places * basis[degree - 1]
        for earlier in basis[:degree]:
            column -= earlier * np.einsum("kn,kn->k", earlier, column)[:, None]
        norms = np.linalg.norm(column, axis=1, keepdims=True)
        np.divide(column, norms, out=basis[degree], where=norms > 1e-6)
    return basis[1:]


def choice_cost(chosen: int, inputs: int) -> float:
    """Minus the log of the prior chance of one set of so many inputs, if every number is as likely."""
    return float(gammaln(inputs + 2) - gammaln(chosen + 1) - gammaln(inputs - chosen + 1)) if chosen else 0.0
