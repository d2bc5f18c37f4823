"""A trained network, in the user's units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sinapsa.compute.arrays import Array, Indices, Record, check_shape
from sinapsa.compute.threads import for_rows, row_blocks
from sinapsa.estimators.scaling import Encoding
from sinapsa.perceptrons import online, passes
from sinapsa.perceptrons.layout import STRIDE, TARGET, Layout

_FEW_ROWS = 16
_BLOCK_ENTRIES = 2**20


@dataclass(frozen=True, eq=False)
class Network(Record):
    """y = level + size * layers(encoding(x))."""

    layout: Layout
    weights: Array
    encoding: Encoding
    level: Array
    size: Array

    def __post_init__(self) -> None:
        check_shape("weights", self.weights, self.layout.weight_count)
        check_shape("level", self.level, self.layout.sizes[-1])
        check_shape("size", self.size, self.layout.sizes[-1])
        if self.encoding.width != self.layout.sizes[0]:
            raise ValueError("The first layer does not match the inputs.")

    @cached_property
    def _by_row(self) -> tuple[Array, tuple[int, int]]:
        table = self.layout.by_row
        return self.layout.padded(self.weights), (3, int(table[-1, TARGET] + table[-1, STRIDE]))

    @cached_property
    def _by_member(self) -> tuple[Indices, Array, Array]:
        return self.layout.by_member(self.weights)

    def _blocks(self, X: Array) -> list[slice]:
        if X.shape[1] != len(self.encoding.origin):
            raise ValueError(f"The network takes {len(self.encoding.origin)} inputs, not {X.shape[1]}.")
        return row_blocks(len(X), _BLOCK_ENTRIES // (sum(self.layout.sizes) * self.layout.sizes[-1]))

    def sums(self, X: Array) -> Array:
        """The output units' weighted sums, (rows, outputs)."""
        encoding, width = self.encoding, self.layout.sizes[0]
        if encoding.is_affine and X.shape[1] == width:
            return self._sums(X, encoding.origin, encoding.scales)
        blocks = self._blocks(X)
        return np.concatenate(
            [self._sums(encoding(X[rows]), np.zeros(width), np.ones(width)) for rows in blocks]
        )

    def _sums(self, X: Array, origin: Array, scales: Array) -> Array:
        layout, out = self.layout, np.empty((len(X), self.layout.sizes[-1]))
        if len(X) < _FEW_ROWS:
            padded, shape = self._by_row
            online.row_sums(
                layout.by_row, layout.forms, padded, np.empty(shape), _plain(X), origin, scales, out
            )
            return out

        table, forms, weights = self._by_member

        def fill(rows: slice) -> None:
            network = table, forms, weights, passes.workspace(table)
            passes.output_sums(*network, _plain(X[rows]), origin, scales, out[rows])

        for_rows(fill, len(X), layout.work_per_row)
        return out

    def values(self, X: Array) -> Array:
        values, output = self.sums(X), self.layout.activations[-1]
        if output.name != "linear" or output.slope != 1:
            values = output(values)
        values *= self.size
        values += self.level
        return values

    def sum_gradient(self, X: Array) -> Array:
        """The derivative of `sums`, (rows, outputs, inputs)."""
        layout, parts = self.layout, []
        for rows in self._blocks(X):
            encoded = _plain(self.encoding(X[rows]))
            seeds = np.tile(np.eye(layout.sizes[-1]), (len(encoded), 1, 1))
            deltas = passes.deltas_and_values(layout.by_pack, layout.forms, self.weights, encoded, seeds)[0]
            parts.append(self.encoding.chain(X[rows], deltas[: layout.sizes[0]].transpose(1, 2, 0)))
        return np.concatenate(parts)

    def gradient(self, X: Array) -> Array:
        """The derivative of `values`, (rows, outputs, inputs)."""
        slopes = self.layout.activations[-1].with_derivative(self.sums(X))[1]
        return self.sum_gradient(X) * (slopes * self.size)[:, :, None]


def _plain(X: Array) -> Array:
    """Any other order, or a read-only array, would have the loop compiled again."""
    return X if X.flags.carray else np.array(X, order="C")
