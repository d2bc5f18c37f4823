"""The effects of many labels and the flags of gaps are exported with the model."""

import numpy as np
import pandas as pd
import pytest

from sinapsa import CompactRBFRegressor, MLPRegressor, RBFRegressor

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("model", [RBFRegressor(), CompactRBFRegressor(5), MLPRegressor(3, max_iter=10)])
def test_every_language_gives_the_models_answers(model, build):
    rng = np.random.default_rng(0)
    shop, metal, load = rng.permutation(300) % 60, rng.integers(3, size=300), rng.random(300)
    X = pd.DataFrame({"shop": [f"s{k:02}" for k in shop], "load": load, "metal": np.array([*"abc"])[metal]})
    gaps = rng.random(X.shape) < 0.1
    model.fit(X := X.mask(gaps), np.sin(shop) * (1 + 3 * load) + metal + gaps.sum(axis=1))
    assert model.coordinates_.tables[0].shape[1] > 2

    codes = np.where(gaps, np.nan, np.column_stack([shop, load, metal]))
    X.loc[0, "shop"], X.loc[1, "metal"], codes[0, 0], codes[1, 2] = "new", "new", -1, -1
    labels = X[["shop", "metal"]].fillna("").to_numpy(object)
    for found in (
        build(model, "py").predict(X),
        build(model, "c").predict(codes)[:, 0],
        build(model, "onnx").session.run(None, {"X": codes[:, [1]], "categories": labels})[0],
    ):
        np.testing.assert_allclose(found, model.predict(X), atol=1e-7)
