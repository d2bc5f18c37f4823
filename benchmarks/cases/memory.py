"""The memories beside plain NumPy loops of the same rules, ART1 beside artlib, and tours of TSPLIB cities.

For recall, the error is the share of cues that do not end in their pattern.
"""

from functools import partial

import numpy as np

import sinapsa
from benchmarks.harness import Row, case, measure
from sinapsa.memory import gibbs
from sinapsa.memory.analog import Circuit

PLAIN = "NumPy loop"


def _cues(count, units, cues, noise=0.1):
    rng = np.random.default_rng(0)
    stored = rng.choice([-1.0, 1.0], (count, units))
    wanted = stored[np.arange(cues) % count]
    return stored, np.where(rng.random(wanted.shape) < noise, -wanted, wanted), wanted


def _recall_row(work, model, plain, count, units, cues):
    stored, noisy, wanted = _cues(count, units, cues)
    model.fit(stored, stored[:, ::-1]) if plain is _plain_pairs else model.fit(stored)
    ours, one = measure(lambda: model.recall(noisy), 4), plain(model)
    peer = measure(lambda: np.array([one(cue.copy()) for cue in noisy]), 2, 1.0)
    wanted = wanted[:, ::-1] if plain is _plain_pairs else wanted
    error, peer_error = ((run.result != wanted).any(axis=1).mean() for run in (ours, peer))
    return Row(f"{work}: {count} x {units}, {cues:,} cues", ours, error, PLAIN, peer, peer_error)


def _plain_hopfield(model):
    def recall(s):
        while True:
            before = s.copy()
            for i in model.order_:
                if model.weights_[i] @ s * s[i] < -1e-10:
                    s[i] = -s[i]
            if (s == before).all():
                return s

    return recall


def _plain_box(model):
    weights = model.feedback * model.weights_

    def recall(x):
        while np.abs((new := np.clip(x + weights @ x, -1, 1)) - x).sum() > 1e-6:
            x = new
        return np.sign(x)

    return recall


def _plain_maxnet(model):
    stored = model.patterns_.astype(float)
    start = stored.shape[1] + np.arange(len(stored), 0, -1) / len(stored)

    def recall(cue):
        a = stored @ cue + start
        while (active := np.count_nonzero(a)) > 1:
            a = np.maximum(0, a - (a.sum() - a) / active)
        return stored[a.argmax()]

    return recall


def _plain_pairs(model):
    def recall(x):
        while ((echo := np.sign((y := np.sign(x @ model.weights_)) @ model.backward_weights_)) != x).any():
            x = echo
        return y

    return recall


def _plain_interaction(model):
    records, columns = model.links_.shape
    pools = np.append(np.arange(2 * columns) // 2, np.full(records, columns))
    member = np.zeros((records, 2 * columns))
    np.put_along_axis(member, model.links_, model.excitation, axis=1)

    def recall(cue):
        a, given = np.full(len(pools), -0.1), model.strength * np.column_stack([cue < 0, cue > 0]).ravel()
        while True:
            sent = np.maximum(a, 0)
            net = np.append(given + sent[-records:] @ member, member @ sent[:-records] / columns)
            net -= model.inhibition * (np.bincount(pools, sent)[pools] - sent)
            rate = net * np.where(net > 0, 1 - a, a + 0.2) - model.decay * (a + 0.1)
            a += rate / np.maximum(
                1, model.decay + abs(net) + model.inhibition * np.bincount(pools, a > 0)[pools]
            )
            if abs(rate).max() <= 1e-4:
                return 2.0 * (np.maximum(a[-records:], 0) @ member).reshape(-1, 2).argmax(axis=1) - 1

    return recall


@case
def memory_recall(data):
    """Recall from cues with 10% noise, the reading of the cues included. Goal: 30x a plain NumPy loop."""
    for size in (8, 64, 2000), (50, 500, 500), (200, 2000, 100):
        yield _recall_row("Hopfield", sinapsa.Hopfield(random_state=0), _plain_hopfield, *size)
    for size in (8, 64, 2000), (30, 500, 500):
        yield _recall_row("Brain state in a box", sinapsa.BrainStateInABox(), _plain_box, *size)
    for size in (27, 16, 500), (100, 32, 200):
        yield _recall_row(
            "Interactive activation", sinapsa.InteractiveActivation(), _plain_interaction, *size
        )
    for size in (10, 64, 10_000), (200, 64, 10_000):
        yield _recall_row("Lateral inhibition", sinapsa.HammingNetwork("inhibition"), _plain_maxnet, *size)
    yield _recall_row("Bidirectional", sinapsa.BidirectionalMemory(), _plain_pairs, 8, 64, 10_000)


def _plain_annealing(weights, betas, runs, rng):
    states = np.zeros((runs, len(weights)))
    for s in states:
        for beta in betas:
            for i, draw in enumerate(rng.random(len(s))):
                s[i] = 1.0 if draw < 0.5 + 0.5 * np.tanh(beta * (weights[i] @ s)) else -1.0
    return states


def _plain_relaxation(circuit, sweeps, runs, rng):
    weights, leaks = circuit.weights.toarray(), np.vstack(list(circuit.leaks(sweeps)))
    outputs = rng.random((runs, len(weights)))
    for v in outputs:
        offsets = rng.normal(0, 0.002, len(v))
        for leak in leaks:
            for i in range(len(v)):
                v[i] = min(1.0, max(0.0, 0.5 + offsets[i] + (weights[i] @ v + circuit.biases[i]) / leak[i]))
    return outputs > 0.5


@case
def memory_annealing(data):
    """Annealing on random weights; the error is the mean final energy a unit. Goal: 30x a plain loop."""
    from scipy import sparse

    rng = np.random.default_rng(0)
    for units in 16, 100, 500:
        weights, zeros = np.triu(rng.normal(0, 2 / units**0.5, (units, units)), 1), np.zeros(units)
        weights += weights.T
        betas, start = gibbs.cooling(weights, 20), np.zeros((64, units))
        ours = measure(partial(gibbs.annealed, weights, zeros, betas, start, zeros == 0, rng), 4)
        peer = measure(partial(_plain_annealing, weights, betas, 64, rng), 2, 0.5)
        low, peer_low = (
            gibbs.energy(weights, zeros, s).mean() / units for s in (ours.result[0], peer.result)
        )
        yield Row(f"Boltzmann: {units} units, 64 runs of 20 sweeps", ours, low, PLAIN, peer, peer_low)

        free = sparse.csr_array((1, units)), np.zeros(1), 1.0
        circuit = Circuit.minimizing(sparse.csr_array(weights), zeros, *free)
        ours = measure(partial(circuit.corners, 100, rng), 4)
        peer = measure(partial(_plain_relaxation, circuit, 100, 32, rng), 2, 0.5)
        low, peer_low = (gibbs.energy(-weights, zeros, run.result).mean() / units for run in (ours, peer))
        yield Row(f"Hopfield-Tank: {units} units, 32 runs of 100 sweeps", ours, low, PLAIN, peer, peer_low)


def _plain_art(rows, vigilance):
    templates, labels = rows[:0], []
    for x in rows:
        shared = (templates & x).sum(axis=1)
        choice = (shared >= vigilance * x.sum() - 1e-9) * shared / (1 + templates.sum(axis=1))
        if not choice.any():
            templates, choice = np.vstack([templates, x]), np.append(choice, 1)
        labels.append(choice.argmax())
        templates[labels[-1]] &= x
    return np.array(labels)


@case
def memory_art(data):
    """One pass of ART1; the error is 1 - homogeneity. Goal: no slower than artlib, 30x a plain loop."""
    from artlib import ART1 as PythonART1
    from artlib.optimized.backends.cpp.ART1 import ART1 as CompiledART1
    from sklearn.metrics import homogeneity_score

    for rows, bits, sources in (200, 16, 4), (2000, 64, 10), (10_000, 64, 20), (2000, 784, 50):
        _, noisy, _ = _cues(sources, bits, rows, 0.02)
        # artlib needs complement coding, and divides the match by the length, which is twice the ones.
        X, truth = np.hstack([noisy > 0, noisy < 0]).astype(np.int16), np.arange(rows) % sources
        ours = measure(lambda X=X: sinapsa.ART1(0.5).partial_fit(X).labels_, 4)
        whole = measure(lambda X=X: sinapsa.ART1(0.5).fit(X), 4, settle=False)
        peers = {
            "artlib, C++": lambda X=X: CompiledART1(0.25, 2.0).fit(X).labels_,
            "artlib, Numba": lambda X=X: PythonART1(0.25, 2.0).fit(X).labels_,
            PLAIN: lambda X=X: _plain_art(X > 0, 0.5),
        }
        for name, work in peers.items():
            if name != "artlib, Numba" or rows <= 2000:
                peer = measure(work, 4, 4.0 if rows == 200 else 1.0)
                error, peer_error = (abs(1 - homogeneity_score(truth, run.result)) for run in (ours, peer))
                note = f"{ours.result.max() + 1}, {peer.result.max() + 1} categories"
                note += f"; {whole.result.report_['iterations']} passes to stability: {whole.seconds:.3g} s"
                yield Row(f"{rows:,} x {2 * bits}", ours, error, name, peer, peer_error, note)


@case
def memory_art_small(data):
    """A hundred whole fits of 200 x 32 in a row, so that the processor's caches stay warm."""
    from artlib.optimized.backends.cpp.ART1 import ART1 as CompiledART1

    noisy = _cues(4, 16, 200, 0.02)[1]
    X = np.hstack([noisy > 0, noisy < 0]).astype(np.int16)
    ours = measure(lambda: [sinapsa.ART1(0.5).fit(X) for _ in range(100)])
    peers = {"artlib, C++": lambda: CompiledART1(0.25, 2.0).fit(X), PLAIN: lambda: _plain_art(X > 0, 0.5)}
    for name, work in peers.items():
        yield Row("200 x 32", ours, np.nan, name, measure(lambda work=work: [work() for _ in range(100)]))


def _geographic(cities):
    """TSPLIB's GEO distances: whole kilometres between places given as degrees.minutes."""
    north, east = (3.141592 * (np.trunc(cities) + 5 * np.modf(cities)[0] / 3) / 180).T
    across, along = np.cos(east - east[:, None]), np.cos(north - north[:, None])
    cosines = ((1 + across) * along - (1 - across) * np.cos(north + north[:, None])) / 2
    return np.floor(6378.388 * np.arccos(cosines.clip(-1, 1)) + 1)


@case
def memory_tours(data):
    """The worst excess over the optimum in 10 seeds, beside a ring map. Goal: under 0.15 on burma14."""
    from scipy.spatial.distance import cdist

    burma, berlin = (np.column_stack(data.table(name)) for name in ("tsp_burma14", "tsp_berlin52"))
    for work, cities, distances, optimum in (
        ("burma14, plane", burma, cdist(burma, burma), 30.8785),
        ("burma14, GEO", burma, _geographic(burma), 3323),
        ("berlin52", berlin, cdist(berlin, berlin).round(), 7542),
    ):
        networks = [sinapsa.HopfieldTankTour("precomputed", random_state=seed) for seed in range(10)]
        runs = [measure(partial(network.fit, distances), 0, settle=False) for network in networks]
        excess = np.array([network.length_ for network in networks]) / optimum - 1
        ring = measure(partial(sinapsa.SOM(8 * len(cities), wrap=True, epochs=100).fit_predict, cities))
        tour = np.argsort(ring.result)
        valid = sum(n.report_["feasible_runs"] for n in networks) / sum(n.report_["runs"] for n in networks)
        note = f"median {np.median(excess):.3f}; {valid:.0%} of runs valid"
        ring_excess = distances[tour, np.roll(tour, 1)].sum() / optimum - 1
        yield Row(
            work, min(runs, key=lambda run: run.seconds), excess.max(), "ring map", ring, ring_excess, note
        )
