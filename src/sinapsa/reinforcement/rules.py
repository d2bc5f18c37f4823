"""One compiled call for each step of an environment: learn from what happened, and choose what to do next.

Passing an array to a compiled function costs as much as the arithmetic here, so there are few of them.
"""

import numpy as np

from sinapsa.compute.arrays import Array
from sinapsa.compute.jit import compiled, inline
from sinapsa.compute.lanes import LANES
from sinapsa.compute.simd import exp, full, load, store, total

# What a call reports. A truncated episode was cut short, and its last state is not an end.
STARTED, CONTINUED, TRUNCATED, TERMINATED = range(4)
NOT_FINITE, UNKNOWN_STATE, OUT_OF_RANGE, DIVERGED = -1, -2, -3, -4

# `senses` has a row for each input. The centres of the Gaussian units fill the columns from CENTERS on.
OBSERVED, MEAN, VARIANCE, CENTERS = 0, 1, 2, 3
# `brain` is (3, actions + 1, features): the weights, their eligibility traces, and working space.
WEIGHTS, TRACES, WORK = range(3)
# `dials` holds the settings, the running totals, and from CHANCES on each action's probability.
STATES, UNITS, SEEN, RATE, CRITIC_RATE, DISCOUNT, FADING, PENALTY, LOW, HIGH = range(10)
ERROR_SQUARE, UPDATES, LAST_ACTION, CHANCES = range(10, 14)

_FARTHEST = 4.0
_ERROR_MEMORY = 10_000
# Keeps a fading trace from becoming a slow subnormal number.
_NEGLIGIBLE = 1e-100


@inline
def _perceive(senses: Array, dials: Array, brain: Array, adapt: bool) -> int:
    """Write the features, which have a length of about 1, to brain[WORK, 0]. Returns 0, or a fault.

    A numbered state is one-hot. A vector is standardised by the running moments to z; its features are the
    Gaussian units' responses, then z, then a constant.
    """
    inputs, units, at = len(senses), int(dials[UNITS]), WORK * brain.shape[1] * brain.shape[2]
    if dials[STATES]:
        state = senses[0, OBSERVED]
        if not (0 <= state < dials[STATES] and state == int(state)):
            return UNKNOWN_STATE
        for k in range(0, brain.shape[2], LANES):
            store(brain, at + k, full(0.0))
        brain[WORK, 0, int(state)] = 1.0
        return 0
    for i in range(inputs):
        if not abs(senses[i, OBSERVED]) < 1e100:
            return NOT_FINITE
    dials[SEEN] += adapt
    share = 0.5 / np.sqrt(inputs)
    for i in range(inputs):
        if adapt:
            gap = senses[i, OBSERVED] - senses[i, MEAN]
            senses[i, MEAN] += gap / dials[SEEN]
            senses[i, VARIANCE] += (
                gap * (senses[i, OBSERVED] - senses[i, MEAN]) - senses[i, VARIANCE]
            ) / dials[SEEN]
        z = (
            (senses[i, OBSERVED] - senses[i, MEAN]) / np.sqrt(senses[i, VARIANCE])
            if senses[i, VARIANCE] > 0
            else 0.0
        )
        brain[WORK, 0, units + i] = min(max(z, -_FARTHEST), _FARTHEST) * share
    brain[WORK, 0, units + inputs] = 0.5
    squares = 1e-300
    for k in range(0, units, LANES):
        distances = full(0.0)
        for i in range(inputs):
            gaps = load(senses, i * senses.shape[1] + CENTERS + k) - brain[WORK, 0, units + i] / share
            distances += gaps * gaps
        responses = exp(distances * (-2.0 / inputs))
        squares += total(responses * responses)
        store(brain, at + k, responses)
    for k in range(0, units, LANES):
        store(brain, at + k, load(brain, at + k) * (1 / np.sqrt(squares)))
    return 0


@inline
def _response(brain: Array, row: int) -> float:
    """One row of weights times the features."""
    width, sums = brain.shape[2], full(0.0)
    for k in range(0, width, LANES):
        sums += load(brain, row * width + k) * load(brain, WORK * brain.shape[1] * width + k)
    return total(sums)


@inline
def _blend(brain: Array, page: int, row: int, kept: float, source: int, line: int, added: float) -> None:
    """brain[page, row] = kept * itself + added * brain[source, line]."""
    _, rows, width = brain.shape
    for k in range(0, width, LANES):
        at = (page * rows + row) * width + k
        more = load(brain, (source * rows + line) * width + k) * added + _NEGLIGIBLE
        store(brain, at, load(brain, at) * kept + more)


@inline
def _softmax(brain: Array, dials: Array) -> None:
    actions, top, sums = brain.shape[1] - 1, -np.inf, 0.0
    for a in range(actions):
        dials[CHANCES + a] = _response(brain, a)
        top = max(top, dials[CHANCES + a])
    for a in range(actions):
        dials[CHANCES + a] = np.exp(dials[CHANCES + a] - top)
        sums += dials[CHANCES + a]
    for a in range(actions):
        dials[CHANCES + a] /= sums


@inline
def _draw(dials: Array, uniform: float) -> int:
    action = 0
    while action < len(dials) - CHANCES - 1 and uniform >= dials[CHANCES + action]:
        uniform -= dials[CHANCES + action]
        action += 1
    dials[LAST_ACTION] = action
    return action if np.isfinite(dials[CHANCES]) else DIVERGED


@compiled
def respond(senses: Array, brain: Array, dials: Array, observations: Array, out: Array) -> int:
    """Each observation's chances of the actions, then its value. Returns 0, or a fault."""
    actions = brain.shape[1] - 1
    for row in range(len(observations)):
        for i in range(len(senses)):
            senses[i, OBSERVED] = observations[row, i]
        fault = _perceive(senses, dials, brain, False)
        if fault:
            return fault
        _softmax(brain, dials)
        for a in range(actions):
            out[row, a] = dials[CHANCES + a]
        out[row, actions] = _response(brain, actions)
    return 0


@inline
def _pull(dials: Array, action: int, reward: float) -> float:
    """r (chosen - p) + penalty (1 - r) (not chosen - p), where the other actions share the second target."""
    success, chance = (reward - dials[LOW]) / (dials[HIGH] - dials[LOW]), dials[CHANCES + action]
    chosen = 1.0 if action == dials[LAST_ACTION] else 0.0
    spared = (1 - chosen) / (len(dials) - CHANCES - 1)
    return dials[RATE] * (success * (chosen - chance) + dials[PENALTY] * (1 - success) * (spared - chance))


@compiled
def automaton(senses: None, brain: None, dials: Array, reward: float, event: int, uniform: float) -> int:
    """Non-associative reward-penalty: the pull moves the probabilities themselves."""
    if event != STARTED:
        if not dials[LOW] <= reward <= dials[HIGH]:
            return OUT_OF_RANGE
        for a in range(len(dials) - CHANCES):
            dials[CHANCES + a] = max(dials[CHANCES + a] + _pull(dials, a, reward), _NEGLIGIBLE)
    return _draw(dials, uniform)


@compiled
def reward_penalty(
    senses: Array, brain: Array, dials: Array, reward: float, event: int, uniform: float
) -> int:
    """Associative reward-penalty: the pull moves each action's weights along the last features."""
    if event != STARTED:
        if not dials[LOW] <= reward <= dials[HIGH]:
            return OUT_OF_RANGE
        for a in range(brain.shape[1] - 1):
            _blend(brain, WEIGHTS, a, 1.0, WORK, 0, _pull(dials, a, reward))
    if event >= TRUNCATED:
        return 0
    fault = _perceive(senses, dials, brain, True)
    if fault:
        return fault
    _softmax(brain, dials)
    return _draw(dials, uniform)


@compiled
def actor_critic(senses: Array, brain: Array, dials: Array, reward: float, event: int, uniform: float) -> int:
    """The critic's error r + discount V(new) - V(old) reinforces whatever is eligible, in both parts."""
    critic = brain.shape[1] - 1
    if not abs(reward) < 1e100:
        return NOT_FINITE
    error = reward - _response(brain, critic)
    if event != TERMINATED:
        fault = _perceive(senses, dials, brain, True)
        if fault:
            return fault
        error += dials[DISCOUNT] * _response(brain, critic)
    if event != STARTED:
        dials[UPDATES] += 1
        dials[ERROR_SQUARE] += (error * error - dials[ERROR_SQUARE]) / min(dials[UPDATES], _ERROR_MEMORY)
        if not np.isfinite(dials[ERROR_SQUARE]):
            return DIVERGED
        # In units of its own size, so that the unit of the rewards does not matter.
        surprise = error / np.sqrt(dials[ERROR_SQUARE]) if dials[ERROR_SQUARE] > 0 else 0.0
        for a in range(critic):
            _blend(brain, WEIGHTS, a, 1.0, TRACES, a, dials[RATE] * surprise)
        _blend(brain, WEIGHTS, critic, 1.0, TRACES, critic, dials[CRITIC_RATE] * error)
    if event >= TRUNCATED:
        return 0
    _softmax(brain, dials)
    action = _draw(dials, uniform)
    kept = dials[DISCOUNT] * dials[FADING] if event != STARTED else 0.0
    for a in range(critic):
        _blend(brain, TRACES, a, kept, WORK, 0, (a == action) - dials[CHANCES + a])
    _blend(brain, TRACES, critic, kept, WORK, 0, 1.0)
    return action
