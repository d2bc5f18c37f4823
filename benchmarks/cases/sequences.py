"""Recurrent networks and reinforcement learning, beside plain NumPy loops and PyTorch."""

import time
import warnings
from functools import partial
from types import SimpleNamespace

import numpy as np

import sinapsa
from benchmarks.harness import Row, case, measure, rmse

PLAIN = "NumPy loop"


def _gap(ours, peer):
    return float(np.abs(ours.result - peer.result).max() / np.abs(peer.result).max())


def _race(work, ours, peer, name=PLAIN, note=""):
    ours, peer = measure(ours, repeats=7), measure(peer, enough=1.0)
    return Row(work, ours, _gap(ours, peer), name, peer, note=note)


def _circuit(inputs, units, feedback="elman"):
    from sinapsa.estimators.activations import Activation
    from sinapsa.recurrent.circuit import Circuit

    circuit = Circuit(inputs, units, 1, Activation(), feedback)
    return circuit, circuit.random_weights(np.random.default_rng(0))


def _sequence_gradient(units, sequences, steps, feedback="elman"):
    """Our gradient as a function, and its matrices, inputs and targets."""
    from sinapsa.recurrent.objective import SequenceError

    circuit, weights = _circuit(2, units, feedback)
    X, y = np.split(np.random.default_rng(1).normal(size=(sequences * steps, 3)), [2], axis=1)
    problem = SequenceError(circuit, X.copy(), y.copy(), steps * np.arange(sequences + 1))
    return lambda: problem.error_and_gradient(weights)[1], circuit.matrices(weights), X, y


def _plain_through_time(matrices, X, y, jordan):
    hidden, readout, direct = matrices
    context, history, fed = np.zeros(len(hidden) - direct.shape[1]), [], direct.shape[1]
    for x, target in zip(X, y, strict=True):
        signals = np.concatenate([x, [1.0], context])
        h = np.tanh(signals @ hidden)
        out = readout @ h + direct @ signals[:fed]
        history.append((signals, h, out - target))
        context = out if jordan else h
    gradient, back = [np.zeros_like(matrix) for matrix in matrices], np.zeros(len(context))
    for signals, h, error in reversed(history):
        error = error + back if jordan else error
        delta = (error @ readout if jordan else error @ readout + back) * (1 - h * h)
        back = hidden[fed:] @ delta
        gradient[0] += np.outer(signals, delta)
        gradient[1] += np.outer(error, h)
        gradient[2] += np.outer(error, signals[:fed])
    return np.concatenate(gradient, axis=None) / len(X)


def _plain_fixed_points(matrices, X):
    hidden, readout, direct = matrices
    loop, deltas = hidden[direct.shape[1] :], []

    def relaxed(update):
        old = np.zeros(len(loop))
        while np.abs((new := update(old)) - old).sum() > 1e-12 * np.abs(new).sum():
            old = new
        return new

    for x in X:
        drive = np.r_[x, 1.0] @ hidden[: direct.shape[1]]
        slopes = 1 - relaxed(lambda h, drive=drive: np.tanh(drive + h @ loop)) ** 2
        deltas.append(relaxed(lambda delta, slopes=slopes: slopes * (readout[0] + loop @ delta)))
    return np.array(deltas)


def _plain_avalanche(sequence, chain):
    costs = np.full((len(sequence) + 1, len(chain) + 1), np.inf)
    costs[0, 0] = 0.0
    for t, step in enumerate(sequence):
        for i, square in enumerate(((chain - step) ** 2).sum(axis=1)):
            costs[t + 1, i + 1] = square + min(costs[t, i], costs[t, i + 1], costs[t + 1, i])
    return costs[-1, -1]


@case
def sequence_loops(data):
    """At least 30 times a plain NumPy loop. The error is the relative gap between the two results."""
    from sinapsa.recurrent.avalanche import mismatches
    from sinapsa.recurrent.relaxation import settle

    for feedback, units in ("elman", 10), ("elman", 32), ("jordan", 10):
        ours, matrices, X, y = _sequence_gradient(units, 1, 5000, feedback)
        plain = partial(_plain_through_time, matrices, X, y, feedback == "jordan")
        yield _race(f"{feedback.title()} gradient, {units} units, 5,000 steps", ours, plain)

    (circuit, weights), rng = _circuit(2, 8), np.random.default_rng(0)
    X = rng.normal(size=(500, 2))
    yield _race(
        "Pineda's two relaxations, 8 units, 500 rows",
        lambda: settle(circuit.layer(weights), X, True)[2][:, 0],
        lambda: _plain_fixed_points(circuit.matrices(weights), X),
    )
    sequences, chains = rng.normal(size=(20, 60, 3)), rng.normal(size=(10, 50, 3))
    yield _race(
        "20 sequences of 60 steps along 10 chains of 50 units",
        lambda: mismatches(sequences.reshape(-1, 3), 60 * np.arange(21), chains),
        lambda: np.array([[_plain_avalanche(sequence, chain) for chain in chains] for sequence in sequences]),
    )


def _torch_network(inputs, units):
    """Our architecture: `torch.nn.RNN`, and a readout that sees the inputs too."""
    import torch

    rnn, readout = torch.nn.RNN(inputs, units, batch_first=True), torch.nn.Linear(units + inputs, 1)
    return torch.nn.ModuleList([rnn, readout]), lambda X: readout(torch.cat([rnn(X)[0], X], dim=2))


def _torch_gradient(matrices, X, y, sequences):
    """The gradient by the feedback matrix, at our weights."""
    import torch

    hidden, readout, direct = (torch.tensor(matrix) for matrix in matrices)
    network, forward = _torch_network(2, hidden.shape[1])
    values = hidden[:2].T, hidden[3:].T, hidden[2], 0, torch.hstack([readout, direct[:, :2]]), direct[:, 2]
    for parameter, value in zip(network.parameters(), values, strict=True):
        parameter.data[:] = value
    X, y = (torch.tensor(part, dtype=torch.float32).reshape(sequences, -1, part.shape[1]) for part in (X, y))

    def gradient():
        network.zero_grad()
        (((forward(X) - y) ** 2).mean() / 2).backward()
        return network[0].weight_hh_l0.grad.numpy().T.ravel()

    return gradient


@case
def recurrent_gradient(data):
    """One pass forward and back beside torch.nn.RNN, which works in float32."""
    for units, sequences, steps in (10, 1, 5000), (32, 1, 5000), (32, 64, 100), (128, 256, 100):
        ours, matrices, X, y = _sequence_gradient(units, sequences, steps)
        yield _race(
            f"{units} units, {sequences} x {steps:,} steps",
            lambda ours=ours, units=units: ours()[3 * units : (3 + units) * units],
            _torch_gradient(matrices, X, y, sequences),
            "torch.nn.RNN",
        )


def _torch_forecasts(series, known, seconds):
    """Adam on batches of windows, with the weights that did best on the last 15% of the known steps."""
    import torch

    from sinapsa.recurrent import lagged

    torch.manual_seed(0)
    mean, deviation = series[:known].mean(), series[:known].std()
    X, y = (torch.tensor(part, dtype=torch.float32) for part in lagged((series - mean) / deviation, 4))
    (network, forward), split = _torch_network(4, 10), int(0.85 * known)
    optimizer, best, start = torch.optim.Adam(network.parameters(), 0.01), (np.inf, None), time.perf_counter()
    while (progress := (time.perf_counter() - start) / seconds) < 1:
        optimizer.param_groups[0]["lr"] = 0.01 * (1 - progress)
        for _ in range(50):
            windows = torch.randint(split - 32, (32, 1)) + torch.arange(32)
            optimizer.zero_grad()
            ((forward(X[windows])[..., 0] - y[windows])[:, 8:] ** 2).mean().backward()
            optimizer.step()
        with torch.no_grad():
            out = forward(X[None, split - 20 :])[0, 20:, 0]
        error = float(((out - y[split:])[: known - 4 - split] ** 2).mean())
        best = min(best, (error, out[known - 4 - split :].numpy()), key=lambda entry: entry[0])
    return mean + deviation * best[1]


@case
def recurrent_forecasts(data):
    """A default fit beside 3 s of torch.nn.RNN of the same size. The error is the RMSE one step ahead."""
    from sklearn.linear_model import LinearRegression

    from sinapsa.recurrent import lagged, mackey_glass

    clean, noise = mackey_glass(1000, spacing=6), np.random.default_rng(0).normal(0, 0.03, 1000)
    problems = {"Mackey-Glass": (clean, 500), "Mackey-Glass, noise 0.03": (clean + noise, 500)}
    if data.folder:
        problems["Yearly sunspots"] = data.table("sunspots_yearly")[1].astype(float), 221
    for name, (series, known) in problems.items():
        fit, (X, y), future = sinapsa.RecurrentRegressor().fit, lagged(series, 9), series[known:]
        ours = measure(partial(fit, series[:known]))
        peer = measure(partial(_torch_forecasts, series, known, 3.0), repeats=0)
        linear = LinearRegression().fit(X[: known - 9], y[: known - 9]).predict(X[known - 9 :])
        note = f"AR(9) {rmse(linear, future):.3g}; last value {rmse(series[known - 1 : -1], future):.3g}"
        error = rmse(ours.result.predict(series)[known - 1 : -1], future)
        yield Row(
            f"{name}, {known} steps", ours, error, "torch.nn.RNN", peer, rmse(peer.result, future), note
        )


class _Tape:
    """An environment that costs next to nothing: it replays observations, whatever is done."""

    action_space = SimpleNamespace(n=2)
    step = None

    def __init__(self, steps):
        rng = np.random.default_rng(0)
        rows = zip(rng.normal(size=(steps, 4)), rng.random(steps).tolist(), strict=True)
        self.answers = [(seen, reward, False, False, {}) for seen, reward in rows]

    def reset(self, seed=None):
        self.step = partial(next, iter(self.answers))  # the action lands in the unused default
        return self.answers[-1][0], {}


def _plain_agent(env, steps, kind, units):
    rng, observation = np.random.default_rng(0), env.reset()[0]
    centers, mean, variance = rng.normal(0, 1.3, (units, 4)), np.zeros(4), np.zeros(4)
    weights, traces = np.zeros((2, 3, units + 5))
    chances, square = np.full(2, 0.5), 0.0

    def features(x, seen):
        gap = x - mean
        mean[:] += gap / seen
        variance[:] += (gap * (x - mean) - variance) / seen
        z = np.clip((x - mean) / np.sqrt(variance + 1e-300), -4, 4)
        responses = np.exp(-0.5 * ((centers - z) ** 2).sum(axis=1)) if units else np.zeros(0)
        return np.concatenate([responses / np.linalg.norm(responses) if units else responses, z / 4, [0.5]])

    old = features(observation, 1)
    for step in range(1, steps + 1):
        if kind != "automaton":
            chances = np.exp((sums := weights[:2] @ old) - sums.max())
            chances /= chances.sum()
        action = min(np.searchsorted(np.cumsum(chances), rng.random()), 1)
        chosen = np.arange(2) == action
        observation, reward, *_ = env.step(action)
        if kind == "automaton":
            chances += 0.005 * (reward * (chosen - chances) + 0.01 * (1 - reward) * (~chosen - chances))
            continue
        new = features(observation, step + 1)
        if kind == "associative":
            pull = reward * (chosen - chances) + 0.01 * (1 - reward) * (~chosen - chances)
            weights[:2] += 0.3 * np.outer(pull, old)
        else:
            traces = 0.99 * 0.8 * traces + np.outer(np.append(chosen - chances, 1.0), old)
            error = reward + weights[2] @ (0.99 * new - old)
            square += (error * error - square) / min(step, 10_000)
            weights[:2] += 0.03 * error / np.sqrt(square) * traces[:2]
            weights[2] += 0.05 * error * traces[2]
        old = new


@case
def reinforcement_steps(data):
    """The learner's share of a step, in an environment that costs nothing: 30 times a plain NumPy loop."""
    steps = 20_000
    env = _Tape(steps)
    for kind, agent in {
        "automaton": sinapsa.RewardPenalty(False, steps=steps),
        "associative": sinapsa.RewardPenalty(True, steps=steps),
        "actor-critic": sinapsa.ActorCritic(steps=steps),
    }.items():
        ours = measure(partial(agent.fit, env), repeats=7)
        peer = measure(partial(_plain_agent, env, steps, kind, agent.hidden_units), enough=1.0)
        note = f"{1e6 * ours.seconds / steps:.2f} µs a step"
        yield Row(f"{kind}, {steps:,} steps", ours, np.nan, PLAIN, peer, note=note)


@case
def reinforcement_control(data):
    """The default ActorCritic in Gymnasium: the median over seeds, and each seed's 5 greedy episodes."""
    import gymnasium

    warnings.simplefilter("ignore")
    tasks = {"CartPole-v1": 20, "Acrobot-v1": 5, "MountainCar-v0": 3, "FrozenLake-v1": 5}
    for name, seeds in tasks.items():
        env = gymnasium.make(name)
        fits = [partial(sinapsa.ActorCritic(random_state=seed).fit, env) for seed in range(seeds)]
        runs = sorted((measure(fit, repeats=0, settle=False) for fit in fits), key=lambda run: run.seconds)
        reached = sum(run.result.report_["stopped"] == "goal" for run in runs)
        returns, middle = [run.result.evaluate(env, 5).mean() for run in runs], runs[seeds // 2]
        steps, greedy = (
            middle.result.report_["iterations"],
            f"{np.median(returns):.3g}, worst {min(returns):.3g}",
        )
        note = f"{reached} of {seeds} reach {env.spec.reward_threshold:g}; {steps:,} steps; greedy {greedy}"
        yield Row(name, middle, np.nan, note=note)
