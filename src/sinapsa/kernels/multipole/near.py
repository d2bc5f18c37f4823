"""The near field: ranges of targets summed directly over lists of ranges of sources."""

import numpy as np

from sinapsa.compute import simd
from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.jit import compiled
from sinapsa.compute.lanes import LANES
from sinapsa.compute.threads import for_rows, sum_of_shares
from sinapsa.kernels.kernel import Term
from sinapsa.kernels.loops import gradient_loop, mirrored_loop, product_loop

_GATHERED_PACKS = 24
_VALUES, _MIRRORED, _SLOPES = range(3)


@compiled
def _sum_ranges(
    mode: int, term: tuple, chosen: Indices, lists: tuple, targets: Array, sources: Array, weights: Array,
    scratch: tuple, out: Array, slopes: Array,
) -> None:  # fmt: skip
    profile, stabilizer, amplitudes = term
    target_ranges, starts, source_ranges = lists
    packs, packed_weights, returns = scratch
    origins, outputs = np.empty(len(packs) * LANES, np.uintp), weights.shape[1]
    for i in chosen:
        first, last = target_ranges[i, 0], target_ranges[i, 1]
        entry, done = starts[i], 0
        while entry < starts[i + 1]:
            # Gathering the sources keeps the packs full however few points a box holds.
            held = 0
            while entry < starts[i + 1] and held < len(origins):
                start = source_ranges[entry, 0] + done
                count = min(source_ranges[entry, 1] - start, len(origins) - held)
                for j in range(count):
                    origins[np.uintp(held + j)] = start + j
                held, done = held + count, done + count
                if start + count == source_ranges[entry, 1]:
                    entry, done = entry + 1, 0
            used = -(-held // LANES)
            for j in range(used * LANES):
                pack, lane, origin = np.uintp(j // LANES), np.uintp(j % LANES), origins[min(j, held - 1)]
                for k in range(sources.shape[1]):
                    packs[pack, k, lane] = sources[origin, k]
                for k in range(outputs):
                    packed_weights[pack, k, lane] = weights[origin, k] if j < held else 0.0
                    returns[pack, k, lane] = 0.0

            own, centers = targets[first:last], packs[:used]
            if mode == _SLOPES:
                gradient_loop(
                    profile, stabilizer, amplitudes, own, centers, packed_weights, slopes[first:last]
                )
            elif mode == _VALUES:
                product_loop(profile, stabilizer, amplitudes, own, centers, packed_weights, out[first:last])
            else:
                mirrored_loop(
                    profile,
                    stabilizer,
                    amplitudes,
                    own,
                    weights[first:last],
                    centers,
                    packed_weights,
                    out[first:last],
                    returns,
                )
                for j in range(held):
                    if origins[j] >= last:
                        for k in range(outputs):
                            out[origins[j], k] += returns[j // LANES, k, j % LANES]


class RangeSums:
    """`pairs` index rows of two (boxes, 2) arrays of ranges. Distinct target ranges must not overlap.

    If `mirrored`, the targets are the sources and every pair of points is listed both ways round. Each
    kernel entry is then computed once; there is no gradient.
    """

    def __init__(
        self,
        pairs: tuple[Indices, Indices],
        target_ranges: Indices,
        source_ranges: Indices,
        mirrored: bool = False,
    ) -> None:
        self.mirrored, order = mirrored, np.lexsort(pairs[::-1])
        if mirrored:
            order = order[source_ranges[pairs[1][order], 0] >= target_ranges[pairs[0][order], 0]]
        targets, sources = pairs[0][order], source_ranges[pairs[1][order]]
        starts = np.flatnonzero(np.diff(targets, prepend=-1))
        self.lists = target_ranges[targets[starts]], np.append(starts, len(targets)), sources
        self.work = float((np.diff(target_ranges)[targets] * np.diff(sources)).sum())

    def add(self, term: Term, targets: Array, sources: Array, weights: Array, out: Array) -> None:
        """`out` is (targets, outputs) for values, or (targets, outputs, inputs) for gradients."""
        mode = _SLOPES if out.ndim == 3 else _MIRRORED if self.mirrored else _VALUES
        count = len(self.lists[0])

        def run(chosen: slice, out: Array) -> None:
            widths = sources.shape[1], weights.shape[1], weights.shape[1]
            scratch = tuple(simd.aligned_zeros(_GATHERED_PACKS, width, LANES) for width in widths)
            outs = (np.empty((0, 1)), out) if mode == _SLOPES else (out, np.empty((0, 1, 1)))
            _sum_ranges(
                mode,
                (*term.key, term.amplitudes),
                np.arange(*chosen.indices(count)),
                self.lists,
                targets,
                sources,
                weights,
                scratch,
                *outs,
            )

        if self.mirrored:
            out += sum_of_shares(run, out.shape, self.work)
        else:
            for_rows(lambda rows: run(rows, out), count, self.work / max(1, count))
