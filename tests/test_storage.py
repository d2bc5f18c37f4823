import dataclasses
import io
import json
import os
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from sklearn.exceptions import NotFittedError

import sinapsa
from sinapsa import storage
from sinapsa.storage.classes import CLASSES


@dataclasses.dataclass(frozen=True)
class Box:
    content: object
    size: int = 1

    def __post_init__(self):
        if self.size < 0:
            raise ValueError("the size is negative")


@pytest.fixture(autouse=True, scope="module")
def _allow_boxes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(CLASSES, "Box", f"{Box.__module__}.Box")
        yield


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


def round_trip(model, path):
    sinapsa.save(model, path)
    return sinapsa.load(path)


def assert_same(got, expected):
    assert type(got) is type(expected)
    if isinstance(expected, dict):
        assert_same(list(got.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for pair in zip(got, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray | np.generic):
        np.testing.assert_array_equal(got, expected, strict=True)
    else:
        assert repr(got) == repr(expected)


ARRAYS = npst.arrays(npst.scalar_dtypes(), npst.array_shapes(min_dims=0, min_side=0, max_side=3))
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.complex_numbers() | st.text() | ARRAYS
LEAVES |= st.sampled_from([np.float64(0.1), np.int32(3), np.str_("é"), np.array([["a", "b"]], dtype=object)])
TREES = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=6,
)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(TREES)
def test_any_tree_comes_back(tmp_path_factory, tree):
    assert_same(round_trip(Box(tree), tmp_path_factory.getbasetemp() / "tree.npz").content, tree)


def test_a_shared_array_is_stored_once(path):
    array = np.asfortranarray(np.arange(20_000.0).reshape(-1, 2))
    first, second = round_trip(Box([array, Box(array)]), path).content
    assert first is second.content
    assert first.flags.f_contiguous
    assert first.flags.writeable
    assert path.stat().st_size < 1.1 * array.nbytes


def test_a_random_state_goes_on_where_it_was(path):
    generator = np.random.RandomState(3)
    generator.normal()
    assert round_trip(Box(generator), path).content.normal() == generator.normal()


@pytest.fixture(scope="module")
def data():
    X = pd.DataFrame(np.random.default_rng(0).random((40, 2)), columns=["a", "b"])
    return X, np.sin(3 * X["a"]) + X["b"]


def test_regressor(data, path):
    X, y = data
    model = sinapsa.RBFRegressor().fit(X, y)
    loaded = round_trip(model, path)
    np.testing.assert_array_equal(loaded.predict(X / 2), model.predict(X / 2))
    np.testing.assert_allclose(loaded.predict_interval(X / 2), model.predict_interval(X / 2))
    assert (list(loaded.feature_names_in_), loaded.report_) == (["a", "b"], model.report_)
    with np.load(path, allow_pickle=False) as archive:
        assert b"_sklearn_version" not in archive["header"].tobytes()
        assert all(archive[key].dtype != object for key in archive)


def test_classifier(data, path):
    X, y = data
    model = sinapsa.RBFClassifier().fit(X, np.where(y > 1.2, "high", "low").astype(object))
    loaded = round_trip(model, path)
    np.testing.assert_array_equal(loaded.predict_proba(X / 2), model.predict_proba(X / 2))
    assert list(loaded.predict(X)) == list(model.predict(X))


@pytest.mark.parametrize(("factor", "neighbors"), [(1, None), (1j, None), (1, 10)])
def test_interpolator(data, path, factor, neighbors):
    X, y = (part.to_numpy() for part in data)
    model = sinapsa.RBFInterpolator(X, y * factor, neighbors=neighbors)
    np.testing.assert_array_equal(round_trip(model, path)(X / 2), model(X / 2))


def test_what_cannot_be_saved(path):
    with pytest.raises(NotFittedError, match="call fit before saving"):
        sinapsa.save(sinapsa.RBFRegressor(), path)
    with pytest.raises(TypeError, match="not a str"):
        sinapsa.save("model.npz", path)
    with pytest.raises(TypeError, match=r"cannot hold a value of type builtins\.function"):
        sinapsa.save(Box(lambda: 0), path)
    assert not path.exists()


def test_the_path_is_taken_as_given(tmp_path):
    sinapsa.save(Box(1), str(tmp_path / "plain"))
    assert os.listdir(tmp_path) == ["plain"]
    with pytest.raises(FileNotFoundError, match="its folder does not exist"):
        sinapsa.save(Box(1), tmp_path / "no" / "model.npz")


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_keeps_the_old_file(path, monkeypatch, failure):
    def fail(*arguments):
        raise failure

    sinapsa.save(Box("old"), path)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        sinapsa.save(Box("new"), path)
    assert (sinapsa.load(path), os.listdir(path.parent)) == (Box("old"), [path.name])


@pytest.mark.skipif(sys.platform == "win32", reason="links and modes are POSIX's")
def test_links_and_permissions_survive(path):
    sinapsa.save(Box("old"), path)
    path.chmod(0o600)
    (link := path.with_name("link")).symlink_to(path)
    sinapsa.save(Box("new"), link)
    assert (sinapsa.load(path), path.stat().st_mode & 0o777) == (Box("new"), 0o600)


def repack(path, edit):
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays.pop("header").tobytes())
    edit(header, arrays)
    np.savez_compressed(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (
            lambda header, arrays: header.update(format=3, sinapsa="9.0"),
            "format 3, from the newer sinapsa 9.0",
        ),
        (lambda header, arrays: header.pop("model"), "describes no model"),
        (lambda header, arrays: header["model"].update({"class": "os.system"}), "'os.system', which sinapsa"),
        (lambda header, arrays: header["model"]["state"].pop("size"), "damaged: .* state is missing"),
        (lambda header, arrays: header["model"]["state"].update(size=-1), "damaged: the size is negative"),
        (lambda header, arrays: arrays.clear(), "damaged: array0 is missing"),
        (lambda header, arrays: arrays.update(array0=np.ones(2)), r"array0 should be .* shape \(3,\)"),
        (lambda header, arrays: arrays.update(array0=np.array([print] * 3)), "damaged"),
        (lambda header, arrays: arrays.update(extra=np.zeros(2**19)), "unpacks to 4 MiB; the limit is 1 MiB"),
    ],
)
def test_an_edited_file_is_refused(path, monkeypatch, edit, message):
    monkeypatch.setattr(storage, "MAX_GROWTH", 2**20)
    sinapsa.save(Box(np.ones(3)), path)
    repack(path, edit)
    with pytest.raises(ValueError, match=message):
        sinapsa.load(path)


def test_foreign_files(path):
    np.savez(path, weights=np.ones(3))
    with pytest.raises(ValueError, match="not a sinapsa model file: it has no header"):
        sinapsa.load(path)
    path.write_text("x,y\n1,2\n")
    with pytest.raises(ValueError, match="not a sinapsa model file"):
        sinapsa.load(path)


def test_a_huge_claimed_shape_is_not_allocated(path):
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**15,)}
    np.lib.format.write_array_header_1_0(member := io.BytesIO(), claim)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("header.npy", member.getvalue())
    with pytest.raises(ValueError, match="damaged"):
        sinapsa.load(path)


def test_no_wrong_byte_goes_unnoticed(path):
    sinapsa.save(Box((1.5, np.arange(3.0))), path)
    whole = path.read_bytes()
    for i in range(len(whole)):
        for content in whole[:i], whole[:i] + bytes([whole[i] ^ 0x41]) + whole[i + 1 :]:
            path.write_bytes(content)
            try:
                outcome = sinapsa.load(path).content
            except ValueError as error:
                outcome = str(error)
            if isinstance(outcome, str):
                assert outcome.startswith(str(path))
            else:  # the byte was one that zip archives do not use
                assert_same(outcome, (1.5, np.arange(3.0)))
