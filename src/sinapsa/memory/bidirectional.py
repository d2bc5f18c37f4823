"""Kosko's bidirectional associative memory."""

import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from sinapsa.compute.arrays import Array
from sinapsa.memory import base, patterns
from sinapsa.memory.base import TIE, BinaryMemory, thresholded
from sinapsa.selforganizing import checks


def resonate(near: Array, there: Array, back: Array, max_iter: int) -> tuple[Array, Array]:
    """Pass the states of one layer to the other and back until they return unchanged."""
    far, moving = np.zeros((len(near), there.shape[1])), np.arange(len(near))
    for _ in range(max_iter):
        sent = near[moving]
        far[moving] = reply = thresholded(sent @ there, far[moving])
        near[moving] = echo = thresholded(reply @ back, sent)
        moving = moving[(echo != sent).any(axis=1)]
        if not len(moving):
            break
    base.warn_unsettled(len(moving), len(near), max_iter, "raise max_iter, or store fewer pairs")
    return near, far


class BidirectionalMemory(BinaryMemory):
    """Stores pairs of binary patterns, and recalls either from the other by y = sign(x W), x = sign(y V).

    Choose it when both directions are wanted. A pass costs inputs x outputs for each cue.

    Parameters
    ----------
    rule : "projection" is W = X^+ Y and V = Y^+ X, which hold the pairs if both sets of patterns are
        linearly independent. "hebb" is Kosko's W = X'Y and V = W', up to scale: it always settles, since
        -x W y' falls, but holds only about a tenth as many random pairs as the smaller layer has units.
    max_iter : the most round trips.

    Attributes
    ----------
    weights_, backward_weights_ : W (inputs, outputs) and V (outputs, inputs).
    report_ : `stable` of the `patterns` are fixed points; `loss` is the share that are not.

    Examples
    --------
    >>> X = [[1, 1, 1, 0, 0, 0], [1, 0, 1, 0, 1, 0]]
    >>> memory = BidirectionalMemory().fit(X, [[1, 1, -1, -1], [1, -1, 1, -1]])
    >>> memory.recall([1, 1, np.nan, 0, 0, 0]), memory.recall_backward([1, -1, 1, -1])
    (array([ 1,  1, -1, -1]), array([1, 0, 1, 0, 1, 0]))
    """

    def __init__(self, rule: str = "projection", *, max_iter: int = 100) -> None:
        self.rule = rule
        self.max_iter = max_iter

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Store each row of X with the same row of y. Each is 0/1, -1/+1 or boolean."""
        first = self._patterns(X).floats()
        partners = patterns.read_partners(y, len(first))
        projection, _ = checks.one_of("rule", self.rule, base.RULES), checks.count("max_iter", self.max_iter)
        second, self.output_coding_ = partners.floats(), partners.coding
        self.weights_ = base.associate(first, second, self.rule)
        self.backward_weights_ = base.associate(second, first, self.rule)
        margins = np.hstack([first @ self.weights_ * second, second @ self.backward_weights_ * first])
        self.report_ = base.storage_report(self.rule, (margins > TIE).all(axis=1))
        if projection and self.report_["loss"]:
            warnings.warn(
                f"Only {self.report_['stable']} of {len(first)} pairs are held, because the patterns of X "
                "or of y are linearly dependent. Use longer patterns or fewer pairs, or a HammingNetwork.",
                stacklevel=2,
            )
        return self

    def recall(self, cues: ArrayLike, *, return_both: bool = False) -> np.ndarray | tuple[np.ndarray, ...]:
        """The y of each cue for x, coded as y was. NaN marks an unknown value.

        With `return_both`, the restored x and then y.
        """
        given, limit = self._cues(cues), checks.count("max_iter", self.max_iter)
        x, y = resonate(given.floats(), self.weights_, self.backward_weights_, limit)
        partners = given.answer(y, self.output_coding_)
        return (given.answer(x), partners) if return_both else partners

    def recall_backward(self, cues: ArrayLike) -> np.ndarray:
        """The x of each cue for y, coded as X was."""
        check_is_fitted(self)
        given = patterns.read(cues, "The cue", self.output_coding_, self.weights_.shape[1])
        limit = checks.count("max_iter", self.max_iter)
        _, x = resonate(given.floats(), self.backward_weights_, self.weights_, limit)
        return given.answer(x, self.coding_)
