"""What every estimator promises to scikit-learn."""

import inspect
import pickle

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import sinapsa
from sinapsa import SOM, MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

# Small, since the checks fit each a hundred times.
MODELS = [
    sinapsa.RBFRegressor(),
    sinapsa.RBFRegressor(centers=40),
    sinapsa.RBFClassifier(),
    sinapsa.CompactRBFRegressor(max_centers=6, max_iter=10),
    sinapsa.ProbabilisticClassifier(),
    MLPRegressor(5, max_iter=30),
    MLPClassifier(5, max_iter=30),
    sinapsa.Adaline(),
    sinapsa.Perceptron(max_iter=50),
    sinapsa.Madaline(3, n_init=1),
    sinapsa.CascadeCorrelation(1, n_candidates=2),
    sinapsa.CascadeRegressor(1, n_candidates=2),
    SOM(epochs=5),
    sinapsa.LVQClassifier(3),
    sinapsa.CategoricalLearning(2, epochs=2, scale=True),
    sinapsa.CompetitiveLearning(3),
    sinapsa.Counterpropagation(30, epochs=2),
    sinapsa.HebbianPCA(epochs=5),
    sinapsa.HebbianNeuron(epochs=3),
    sinapsa.LinskerNetwork(epochs=10),
    sinapsa.Recirculation(epochs=20),
    sinapsa.Infomax(),
    sinapsa.SOMClassifier(SOM(epochs=5)),
    sinapsa.SOMMLPRegressor(SOM((4, 4), epochs=3), MLPRegressor((), solver="lm")),
    sinapsa.SOMMLPClassifier(SOM((2, 3), epochs=3), MLPClassifier((), solver="lbfgs", alpha=1.0)),
    sinapsa.LinearAssociator(),
    sinapsa.FixedPointRegressor(2, tol=0.5, n_iter_no_change=2),
]
ONLINE = sinapsa.LVQClassifier, sinapsa.CompetitiveLearning, sinapsa.HebbianPCA
DRAWN = "draws rows in proportion to their weights, which equals repeating them only on average"
# Their families' tests cover saving, pickling and cloning.
EXEMPT = {
    "takes binary patterns, and the checks feed real numbers": "ART1 BidirectionalMemory BoltzmannMachine "
    "BrainStateInABox HammingNetwork Hopfield",
    "takes records of categories": "InteractiveActivation",
    "takes sequences, and the checks shuffle and subset rows": "RecurrentRegressor SpatioTemporalClassifier",
    "is fitted to an environment": "ActorCritic RewardPenalty",
    "is fitted to one problem, and has nothing to predict": "HopfieldTank HopfieldTankTour",
}
X = np.random.default_rng(0).normal(size=(60, 3)) * [3, 2, 1]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def target(model):
    return X[:, 0] > 0 if is_classifier(model) else X[:, 0] + X[:, 1] ** 2 / 9


def answer(model, rows):
    return next(
        getattr(model, name) for name in ("predict_proba", "transform", "predict") if hasattr(model, name)
    )(rows)


def seeded(model):
    return clone(model).set_params(**{key: 0 for key in model.get_params() if key.endswith("random_state")})


def test_every_estimator_is_checked_or_exempt():
    classes = [getattr(sinapsa, name) for name in sinapsa.__all__]
    estimators = {kind.__name__ for kind in classes if inspect.isclass(kind) and hasattr(kind, "fit")}
    assert estimators == {type(model).__name__ for model in MODELS} | set(" ".join(EXEMPT.values()).split())


@each_model
def test_scikit_learn_checks(model):
    excused = {"check_sample_weight_equivalence_on_dense_data": DRAWN} if type(model) in ONLINE else None
    check_estimator(model, on_skip=None, expected_failed_checks=excused)


@each_model
def test_a_pipeline_in_a_grid_search(model):
    def spread(pipeline, rows, _):
        return np.std(answer(pipeline, rows))

    pipeline = make_pipeline(StandardScaler(), seeded(model))
    grid = {"standardscaler__with_std": [True, False]}
    search = GridSearchCV(pipeline, grid, scoring=spread, cv=2, error_score="raise").fit(X, target(model))
    alone = pipeline.set_params(**search.best_params_).fit(X, target(model))
    np.testing.assert_array_equal(answer(search.best_estimator_, X), answer(alone, X))
    assert search.best_score_ > 0


@each_model
def test_every_copy_and_every_layout_of_the_rows_gives_the_same_answers(model, tmp_path):
    fitted, whole = seeded(model).fit(X, target(model)), X.round()
    expected = answer(fitted, whole)
    sinapsa.save(fitted, tmp_path / "model.npz")
    for twin in sinapsa.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(fitted)):
        np.testing.assert_array_equal(answer(twin, whole), expected)
    frozen = np.frombuffer(whole.tobytes()).reshape(whole.shape)
    for rows in whole.astype(np.float32), whole.astype(int), np.asfortranarray(whole), frozen, whole.tolist():
        np.testing.assert_allclose(answer(fitted, rows), expected, rtol=1e-5, atol=1e-5)


def test_declared_parameters_leave_a_plain_class():
    # Dask would copy a dataclass by its fields, and a class default would hide a missing attribute.
    model = sinapsa.Adaline("tanh", max_iter=3)
    assert vars(model) == model.get_params()
    assert not hasattr(model, "__dataclass_fields__")
    assert not hasattr(sinapsa.Adaline, "max_iter")
