"""A recurrent layer unfolded in time: its outputs, its gradient, and its Jacobian.

A piece is a row (start, first, stop): the layer starts from rest at `start`, and the steps from `first`
count. A target of NaN does not count.
"""

import numpy as np

from sinapsa.compute.arrays import Array, Indices
from sinapsa.compute.jit import compiled
from sinapsa.compute.lanes import LANES
from sinapsa.compute.simd import load, store, total
from sinapsa.recurrent.layer import Layer, add_outer, combine, like, squash

History = tuple[Array, Array, Array]
"""For each step: the signals [x, 1, context], the units' values, and their slopes. Derivatives need one
row more than the longest piece has steps."""


@compiled
def _unfold(layer: Layer, inputs: Array, piece: Indices, known: int, history: History, out: Array) -> None:
    """From step `known` on, each input is the last output. A short history is written over and over."""
    hidden, readout, direct, _, forms, lags, jordan, memory = layer
    signals, values, slopes = history
    start, first, stop = piece[0], piece[1], piece[2]
    columns, fed, width = inputs.shape[1], direct.shape[1], hidden.shape[1]
    now = 0
    signals[0, fed:] = 0.0
    for t in range(start, stop):
        for lag in range(lags):
            for i in range(columns):
                signals[now, lag * columns + i] = inputs[max(t - lag, start), i]
        signals[now, fed - 1] = 1.0
        combine(signals, now, hidden, values, now)
        squash(forms, 0, values, values, slopes, now * width, (now + 1) * width)
        later = now + 1 if now + 1 < len(signals) else 0
        for o in range(len(readout)):
            y = 0.0
            for i in range(fed):
                y += direct[o, i] * signals[now, i]
            for at in range(0, width, LANES):
                y += total(load(readout, o * width + at) * load(values, now * width + at))
            if t >= first:
                out[t, o] = y
            if known <= t + 1 < stop:
                inputs[t + 1, o] = y
            if jordan:
                signals[later, fed + o] = memory * signals[now, fed + o] + (1 - memory) * y
        if not jordan:
            for j in range(len(hidden) - fed):
                signals[later, fed + j] = values[now, j]
        now = later


@compiled
def run(layer: Layer, inputs: Array, pieces: Indices, free: int, out: Array) -> None:
    """Write the outputs. The last `free` steps of each piece are fed with the layer's own forecasts."""
    history = np.zeros((2, len(layer.hidden))), like(layer.hidden, 2), like(layer.hidden, 2)
    for k in range(len(pieces)):
        _unfold(layer, inputs, pieces[k], pieces[k, 2] - free, history, out)


@compiled
def through_time(
    layer: Layer,
    inputs: Array,
    targets: Array,
    pieces: Indices,
    history: History,
    out: Array,
    gradient: tuple[Array, Array, Array],
) -> float:
    """Back-propagation through time. Adds to the gradient by `hidden`, `readout` and `direct`, and returns
    half the sum of squares."""
    hidden, readout, direct, backward, _, _, jordan, memory = layer
    by_hidden, by_readout, by_direct = gradient
    signals, values, slopes = history
    errors, deltas, width = np.zeros((1, len(readout))), like(hidden, 1), hidden.shape[1]
    by_context, remembered = like(backward, 1), np.zeros(len(readout))
    squares = 0.0
    for k in range(len(pieces)):
        start, first, stop = pieces[k, 0], pieces[k, 1], pieces[k, 2]
        _unfold(layer, inputs, pieces[k], stop, history, out)
        by_context[:], remembered[:] = 0.0, 0.0
        for t in range(stop - 1, start - 1, -1):
            now = t - start
            for o in range(len(readout)):
                error = out[t, o] - targets[t, o] if t >= first and not np.isnan(targets[t, o]) else 0.0
                squares += error * error
                if jordan:
                    remembered[o] = by_context[0, o] + memory * remembered[o]
                    error += (1 - memory) * remembered[o]
                errors[0, o] = error
                for i in range(direct.shape[1]):
                    by_direct[o, i] += error * signals[now, i]
            combine(errors, 0, readout, deltas, 0)
            for at in range(0, width, LANES):
                pull = load(deltas, at) if jordan else load(deltas, at) + load(by_context, at)
                store(deltas, at, pull * load(slopes, now * width + at))
            combine(deltas, 0, backward, by_context, 0)
            add_outer(by_readout, errors, 0, values, now)
            add_outer(by_hidden, signals, now, deltas, 0)
    return squares / 2


@compiled
def sensitivities(
    layer: Layer,
    inputs: Array,
    targets: Array,
    pieces: Indices,
    history: History,
    out: Array,
    jacobian: Array,
) -> None:
    """For each target in turn, a row of the output's derivatives by the flat weights.

    They are carried forward with the state, as in real-time recurrent learning: going back from every target
    would cost the square of the length.
    """
    hidden, readout, direct, backward, _, _, jordan, memory = layer
    units, outputs, fed = len(backward), len(readout), direct.shape[1]
    signals, values, slopes = history
    of_context, of_units = like(jacobian, len(hidden) - fed), like(jacobian, units)
    of_outputs, row = like(jacobian, outputs), 0
    readout_at, direct_at = len(hidden) * units, (len(hidden) + outputs) * units
    for k in range(len(pieces)):
        start, stop = pieces[k, 0], pieces[k, 2]
        _unfold(layer, inputs, pieces[k], stop, history, out)
        of_context[:] = 0.0
        for now in range(stop - start):
            for j in range(units):
                combine(backward, j, of_context, of_units, j)
                for s in range(len(hidden)):
                    of_units[j, s * units + j] += signals[now, s]
                for p in range(jacobian.shape[1]):
                    of_units[j, p] *= slopes[now, j]
            for o in range(outputs):
                combine(readout, o, of_units, of_outputs, o)
                for j in range(units):
                    of_outputs[o, readout_at + o * units + j] += values[now, j]
                for i in range(fed):
                    of_outputs[o, direct_at + o * fed + i] += signals[now, i]
                if jordan:
                    for p in range(jacobian.shape[1]):
                        of_context[o, p] = memory * of_context[o, p] + (1 - memory) * of_outputs[o, p]
                if not np.isnan(targets[start + now, o]):
                    for p in range(jacobian.shape[1]):
                        jacobian[row, p] = of_outputs[o, p]
                    row += 1
            if not jordan:
                of_context, of_units = of_units, of_context
