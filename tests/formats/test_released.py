"""Files of every released format still open, and say what they said."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

import sinapsa

HERE = Path(__file__).parent
WRITER = runpy.run_path(HERE / "write.py")


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("*/*.npz")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
@pytest.mark.parametrize("kind", ["answers", "details"])
def test_models(path, kind, tmp_path):
    expected, model = (
        json.loads(path.with_name(f"{kind}.json").read_text()).get(path.name),
        sinapsa.load(path),
    )
    sinapsa.save(model, tmp_path / "again.npz")
    for found in WRITER[kind](model), WRITER[kind](sinapsa.load(tmp_path / "again.npz")):
        if expected is None or isinstance(expected[0], str):
            assert found == expected
        else:
            np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-9)


def test_the_checkpoint_resumes_without_repeating_a_call(tmp_path):
    calls, checkpoint = [], shutil.copy(HERE / "1" / "checkpoint.jsonl", tmp_path)
    result = sinapsa.approximate(
        lambda x: calls.append(x) or WRITER["sampled"](x), WRITER["BOUNDS"], 14, checkpoint=checkpoint
    )
    assert (len(calls), len(result.X)) == (2, 14)


def test_every_estimator_has_a_file():
    kept = {type(sinapsa.load(path)).__name__ for path in HERE.glob("*/*.npz")}
    assert {name for name in sinapsa.__all__ if hasattr(getattr(sinapsa, name), "fit")} <= kept
