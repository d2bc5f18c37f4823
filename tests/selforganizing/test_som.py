import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from sinapsa import SOM, SOMClassifier, SOMMLPClassifier, SOMMLPRegressor
from sinapsa.selforganizing.lattice import Lattice

ALGORITHMS = ["batch", "online"]
SQUARE = np.random.default_rng(0).random((1000, 2))
BLOBS, TRUTH = make_blobs(600, centers=[[0, 0, 0], [9, 0, 0], [0, 9, 3]], random_state=0)
LATTICES = [
    ((4, 9), "rectangular", False),
    ((5, 7), "hexagonal", False),
    ((6, 7), "hexagonal", True),
    ((1, 40), "rectangular", True),
    ((7, 1), "hexagonal", False),
]


def lattice_squares(shape, topology, wrap):
    hexagonal, places = topology == "hexagonal", np.array(list(np.ndindex(shape)), float)
    places[:, 1] += hexagonal * (places[:, 0] % 2) / 2
    pitch, turns = np.array([np.sqrt(3) / 2 if hexagonal else 1, 1]), (-1, 0, 1) if wrap else (0,)
    copies = [(places + np.multiply((i, j), shape)) * pitch for i in turns for j in turns]
    return np.min([cdist(places * pitch, copy, "sqeuclidean") for copy in copies], axis=0)


def strength(squares, sigma, neighborhood):
    if neighborhood == "bubble":
        return 1.0 * (squares <= sigma**2 + 1e-9)
    return np.exp(-squares / (2 * sigma**2)) * (
        1 - (neighborhood == "mexican_hat") * squares / (4 * sigma**2)
    )


@pytest.mark.parametrize("neighborhood", ["gaussian", "bubble", "mexican_hat"])
@pytest.mark.parametrize(("shape", "topology", "wrap"), LATTICES)
@pytest.mark.parametrize("blanks", [False, True])
def test_both_rules_follow_their_formula(shape, topology, wrap, neighborhood, blanks):
    rng = np.random.default_rng(0)
    X, start = rng.normal(size=(150, 4)), rng.uniform(-1, 1, (np.prod(shape), 4))
    X[:, :2][blanks & (rng.random((150, 2)) < 0.3)] = np.nan
    box, squares = (np.nanmin(X, axis=0), np.nanmax(X, axis=0)), lattice_squares(shape, topology, wrap)
    options = {
        "topology": topology,
        "wrap": wrap,
        "neighborhood": neighborhood,
        "init": start,
        "sigma": (2, 1),
    }

    weights = start.copy()
    for step, x in enumerate(X):
        gaps, done = np.nan_to_num(x - weights), step / len(X)
        h = strength(squares[(gaps**2).sum(axis=1).argmin()], 2 * 0.5**done, neighborhood)
        weights = np.clip(weights + 0.4 * 0.1**done * h[:, None] * gaps, *box)
    online = SOM(shape, learning_rate=(0.4, 0.04), **options).partial_fit(X, total_rows=len(X))
    np.testing.assert_allclose(online.weights_, weights, atol=1e-9)

    weights = start.copy()
    for sigma in 2, 1:
        gaps = np.nan_to_num(X[:, None] - weights)
        h = strength(squares[(gaps**2).sum(axis=2).argmin(axis=1)], sigma, neighborhood)
        mass = np.abs(h).T @ ~np.isnan(X)
        weights = np.clip(weights + np.einsum("nu,nuk->uk", h, gaps) / np.where(mass > 0, mass, 1), *box)
    np.testing.assert_allclose(SOM(shape, epochs=2, **options).fit(X).weights_, weights, atol=1e-9)


@pytest.mark.parametrize("shape", [(3, 5), (5, 3), (1, 6)])
def test_hexagons_share_one_adjacency(shape):
    som, squares = SOM(shape, topology="hexagonal").fit(SQUARE), lattice_squares(shape, "hexagonal", False)
    touching = np.isclose(squares, 1)
    assert (touching.sum(axis=1).reshape(shape)[1:-1, 1:-1] == 6).all()
    np.testing.assert_array_equal(som.lattice_.edges, np.argwhere(np.triu(touching)))
    ridges = (cdist(som.weights_, som.weights_) * touching).sum(axis=1) / touching.sum(axis=1)
    np.testing.assert_allclose(som.u_matrix().ravel(), ridges)
    som.weights_ = SQUARE[: len(squares)]
    distances = cdist(SQUARE, som.weights_)
    assert som.topographic_error(SQUARE) == np.mean(~touching[tuple(distances.argsort()[:, :2].T)]) > 0
    assert som.quantization_error(SQUARE) == pytest.approx(distances.min(axis=1).mean())


@pytest.mark.parametrize(
    ("lattice", "degree"),
    [(Lattice(4, 5, "hexagonal", True), 6), (Lattice(4, 5, wrap=True), 8), (Lattice(1, 7, wrap=True), 2)],
)
def test_a_wrapped_lattice_has_no_edge(lattice, degree):
    assert set(np.bincount(lattice.edges.ravel())) == {degree}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("init", ["pca", "sample"])
def test_defaults_unfold_a_square(algorithm, init):
    som = SOM((10, 10), algorithm=algorithm, init=init, random_state=0).fit(SQUARE)
    grid = som.weights_.reshape(10, 10, 2)
    down, across = np.diff(grid, axis=0)[:, :-1], np.diff(grid, axis=1)[:-1]
    assert len(np.unique(np.sign(np.linalg.det(np.stack([down, across], axis=-1))))) == 1
    assert som.topographic_error(SQUARE) == som.report_["topographic_error"] < 0.1
    assert som.quantization_error(SQUARE) < 0.05


def test_default_shape_follows_rows_and_spread():
    assert SOM().fit(SQUARE).shape_ in [(12, 13), (13, 12)]
    assert SOM().fit(SQUARE * [1, 10]).shape_ == (9, 18)
    assert SOM(topology="hexagonal", wrap=True).fit(SQUARE * [1, 10]).shape_ == (10, 16)


def test_a_stream_of_single_rows_gets_a_whole_map():
    assert SOM().partial_fit(SQUARE[:1]).shape_ == (10, 10)


def test_opposite_rows_leave_no_unit_without_a_direction():
    weights = SOM((3, 3), metric="cosine").fit([[1, 0], [-1, 0]]).weights_
    np.testing.assert_allclose(np.linalg.norm(weights, axis=1), 1)


def test_a_ring_goes_round_a_circle():
    angles = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    weights = SOM(20, wrap=True).fit(np.column_stack([np.cos(angles), np.sin(angles)])).weights_ @ [1, 1j]
    np.testing.assert_allclose(np.abs(np.angle(weights / np.roll(weights, 1))), np.pi / 10, rtol=0.15)


def test_a_stream_does_not_depend_on_how_it_is_cut():
    whole, parts = (SOM((6, 6), init=SQUARE[:36]) for _ in range(2))
    whole.partial_fit(SQUARE, total_rows=900)
    for batch in np.array_split(SQUARE, 37):
        parts.partial_fit(batch, total_rows=900)
    np.testing.assert_allclose(parts.weights_, whole.weights_, atol=1e-10)
    assert parts.hits().sum() == 1000
    assert parts.topographic_error(SQUARE) < 0.1


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_cosine_ignores_length(algorithm):
    lengths = np.random.default_rng(0).uniform(0.1, 10, (len(BLOBS), 1))
    som, other = (
        SOM((4, 4), metric="cosine", algorithm=algorithm, random_state=0).fit(X)
        for X in (BLOBS, BLOBS * lengths)
    )
    np.testing.assert_allclose(som.weights_, other.weights_, atol=1e-8)
    np.testing.assert_allclose(np.linalg.norm(som.weights_, axis=1), 1)
    np.testing.assert_allclose(som.transform(BLOBS), cdist(BLOBS, som.weights_, "cosine"), atol=1e-12)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_filling_blanks_beats_column_means(algorithm):
    rng = np.random.default_rng(0)
    truth = rng.random((500, 1)) * [1, 2, -1]
    blank = rng.random(truth.shape) < 0.2
    blank[blank.all(axis=1), 0] = False
    X = np.where(blank, np.nan, truth)
    filled = SOM(algorithm=algorithm, random_state=0).fit(X).impute(X)
    np.testing.assert_array_equal(filled[~blank], truth[~blank])
    assert np.abs(filled - truth)[blank].mean() < 0.2 * np.abs(np.nanmean(X, axis=0) - truth)[blank].mean()


def test_units_clusters_and_labels_of_three_blobs():
    som = SOM((8, 8)).fit(BLOBS)
    np.testing.assert_array_equal(som.hits(), np.bincount(som.predict(BLOBS), minlength=64).reshape(8, 8))
    assert adjusted_rand_score(TRUTH, som.predict_cluster(BLOBS)) == 1
    assert set(som.cluster_units(2)) == {0, 1}
    assert np.bincount(som.predict_cluster(BLOBS, 2)).tolist() == [400, 200]
    names = np.array(["a", "b", "c"])[TRUTH]
    np.testing.assert_array_equal(som.label_units(BLOBS, names)[som.predict(BLOBS)], names)
    assert som.u_matrix()[som.hits() == 0].mean() > 1.5 * som.u_matrix()[som.hits() > 0].mean()


@pytest.mark.parametrize("names", [np.array([1.0, 2.0, 3.0, np.nan]), np.array(["a", "b", "c", None])])
def test_rows_without_a_label_have_no_vote(names):
    som, few = SOM((8, 8)).fit(BLOBS), np.where(np.arange(600) % 20, 3, TRUTH)
    np.testing.assert_array_equal(som.label_units(BLOBS, names[few])[som.predict(BLOBS)], names[TRUTH])
    with pytest.raises(ValueError, match="Every label in y is missing"):
        som.label_units(BLOBS, names[np.full(600, 3)])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_sample_weight_draws_units(algorithm):
    som = SOM((5, 5), algorithm=algorithm, random_state=0)
    som.fit(SQUARE, sample_weight=np.where(SQUARE[:, 0] < 0.5, 20, 1))
    assert np.mean(som.weights_[:, 0] < 0.5) >= 0.7


@pytest.mark.parametrize(("last_sigma", "exponent"), [(8, 2 / 3), (0.01, 1 / 3)])
def test_unit_density_is_a_power_of_the_data_density(last_sigma, exponent):
    """Two thirds under a wide neighbourhood, but a third when only the winner moves."""
    units = 200 if last_sigma > 1 else 20
    x = np.linspace(0, 1, 20_000)[:, None] ** (1 / 3)  # density x**2
    som = SOM(units, sigma=(last_sigma, last_sigma), epochs=1500, init=np.linspace(0.2, 1, units)[:, None])
    w = som.fit(x).weights_[units // 5 : -units // 5, 0]
    slope = np.polyfit(np.log(((w[1:] + w[:-1]) / 2) ** 2), -np.log(np.diff(w)), 1)[0]
    assert slope == pytest.approx(exponent, abs=0.05)


@pytest.mark.parametrize("neighborhood", ["gaussian", "bubble"])
def test_an_ordered_chain_stays_ordered(neighborhood):
    start = np.sort(SQUARE[:30, :1], axis=0)
    som = SOM(30, init=start, sigma=(6, 0.5), learning_rate=(0.9, 0.5), neighborhood=neighborhood)
    for x in np.random.default_rng(0).standard_cauchy((200, 1, 1)):
        assert (np.diff(som.partial_fit(x, total_rows=200).weights_[:, 0]) >= 0).all()


@pytest.mark.parametrize("neighborhood", ["gaussian", "bubble", "mexican_hat"])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("X", [SQUARE[:3], SQUARE[:1], np.full((20, 3), 7.0)], ids=["few", "one", "same"])
@pytest.mark.parametrize("shape", [(6, 6), (1, 1), "auto"])
def test_degenerate_data_gives_a_sound_map(X, algorithm, neighborhood, shape):
    som = SOM(shape, algorithm=algorithm, neighborhood=neighborhood, random_state=0).fit(X)
    assert np.isfinite(som.weights_).all()
    assert np.isfinite(som.u_matrix()).all()
    assert som.quantization_error(X) <= np.ptp(X, axis=0).max() + 1e-9
    assert som.predict_cluster(X).shape == (len(X),)


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({}, [[1, 2], [np.nan, np.nan]], "Row 1 of X is blank in every input"),
        ({}, [[1, np.nan], [2, np.nan]], "Column 1 of X is blank in every row"),
        ({}, [[1, np.inf]], "infinity"),
        ({}, [[1, 1e200]], "rescale"),
        ({"metric": "cosine"}, [[1, 2], [0, 0]], "Row 1 .* no direction"),
        ({"shape": (3, 0)}, SQUARE, "shape must be a whole number"),
        ({"shape": (2, 2, 2)}, SQUARE, r"shape must be \(rows, columns\)"),
        ({"shape": (10**5, 10**5)}, SQUARE, "limit is 250,000"),
        ({"shape": (3, 4), "topology": "hexagonal", "wrap": True}, SQUARE, "even number of rows"),
        ({"sigma": (3, 0)}, SQUARE, "sigma must be"),
        ({"learning_rate": 2}, SQUARE, "learning_rate must be"),
        ({"neighborhood": "cone"}, SQUARE, "one of 'gaussian'"),
        ({"shape": 3, "init": np.zeros((4, 2))}, SQUARE, r"expected \(3, 2\)"),
    ],
)
def test_bad_input_names_its_cause(options, X, message):
    with pytest.raises(ValueError, match=message):
        SOM(**options).fit(X)


@pytest.mark.parametrize("kind", [SOMClassifier, SOMMLPClassifier])
def test_hybrids_classify_rows_with_blanks(kind):
    model, queries = kind(random_state=0).fit(BLOBS[:400], TRUTH[:400]), BLOBS[400:].copy()
    queries[:, 2] = np.nan
    assert model.score(queries, TRUTH[400:]) > 0.98


def test_a_map_feeds_a_regressor():
    y = np.sin(3 * SQUARE[:, 0]) + SQUARE[:, 1]
    model = SOMMLPRegressor(SOM((3, 3)), random_state=0).fit(SQUARE[:200], y[:200])
    assert model.score(SQUARE[200:], y[200:]) > 0.99


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize(("count", "noise"), [(3, 0), (5, 0), (6, 0), (5, 1e-3)])
def test_repeated_patterns_are_a_cluster_each(count, noise, mirrored):
    rng = np.random.default_rng(0)
    patterns = np.eye(count, 6) if mirrored else rng.normal(size=(count, 6))
    X = patterns[np.arange(198) % count] + noise * rng.normal(size=(198, 6))
    clusters = SOM(random_state=0).fit(X).predict_cluster(X)
    assert len(set(clusters)) == count
    np.testing.assert_array_equal(clusters[count:], clusters[:-count])
