"""Files that an earlier release wrote load, and predict the same, for ever."""

import json
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
from model_zoo import NAMES, answers, assert_identical, digest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file
from sklearn.base import clone

import cyboost as cb
from cyboost._format.state import FORMAT, STORED_NAMES
from cyboost._io.document import from_document

FOLDER = Path(__file__).parent
FORMAT_1, FORMAT_2 = FOLDER / "format_1", FOLDER / "format_2"
FILES = [path.with_suffix(".cyboost") for path in sorted(FOLDER.glob("format_*/*.json"))]
each_file = pytest.mark.parametrize("path", FILES, ids=lambda p: f"{p.parent.name}/{p.stem}")


def assert_as_recorded(got, wanted, name):
    got, wanted = (np.hstack(x) if isinstance(wanted, list) else np.array(x) for x in (got, wanted))
    if wanted.dtype.kind == "f":  # exp and log round differently from platform to platform
        assert_allclose(got, wanted, rtol=1e-12, err_msg=name)
    else:
        assert_array_equal(got, wanted, err_msg=name)


@each_file
def test_a_file_gives_the_answers_that_were_recorded(path):
    model = cb.load(path)
    record = json.loads(path.with_suffix(".json").read_text())
    assert type(model) is getattr(cb, path.stem.split("-")[0])
    found = answers(model, record["rows"])
    for method, answer in record["answers"].items():
        assert_as_recorded(found[method], answer, method)
    for name, value in record.get("attributes", {}).items():
        assert_as_recorded(getattr(model, name), value, name)
    assert digest(model) == record["nodes"]


@each_file
def test_a_file_is_saved_again_whole(path, tmp_path):
    model = cb.load(path)
    cb.save(model, tmp_path / "again")
    assert_identical(cb.load(tmp_path / "again"), model)


def stored_entries(value):
    """Each key in the fitted part of a document, at any depth, with its value."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield key, item
            yield from stored_entries(item)
    elif isinstance(value, list):
        for item in value:
            yield from stored_entries(item)


@pytest.fixture(scope="module")
def present_entries():
    entries = []
    for path in FOLDER.glob(f"format_{FORMAT}/*.cyboost"):
        tensors = load_file(path)
        document = from_document(json.loads(tensors.pop("document").tobytes()), tensors)
        entries += [("estimator", document["estimator"]), *stored_entries(document["fitted"])]
    return entries


def test_the_present_format_is_frozen_in_all_its_parts(present_entries):
    def values_of(name):
        return [value for key, value in present_entries if key == name and value is not None]

    keys = {key for key, _ in present_entries} | set(STORED_NAMES.values())
    assert [key for key in keys if not values_of(key)] == ["foreign_members"]  # only in pickles
    assert set(values_of("estimator")) == set(NAMES)
    assert set(values_of("kind")) >= {"category", "datetime", "duration"}
    assert len(set(values_of("loss"))) == 6
    assert {-2, -1, 0, 1} <= set(np.concatenate(values_of("table")).tolist())
    assert {"marks", "most"} <= keys
    for name in "has_ids", "well_filled", "first_tree", "real_votes":
        assert any(values_of(name)), name
    assert any(map(len, values_of("point_masses")))


def test_the_manual_describes_every_key(present_entries):
    page = (FOLDER.parents[1] / "docs/file-format.md").read_text("utf-8")
    keys = {key for key, _ in present_entries if isinstance(key, str)}
    assert [key for key in keys if f"`{key}`" not in page and f'"{key}"' not in page] == []


@pytest.mark.parametrize("name", ["forest", "boosting"])
def test_auto_still_means_every_feature_in_a_classifier_of_format_1(name):
    X = np.random.RandomState(0).randint(9, size=(60, 9))
    y = X[:, 0] + X[:, 1] > 8
    loaded = cb.load(FORMAT_1 / f"auto_{name}.cyboost")
    assert loaded[0].max_features_ == 9
    unpickled = pickle.loads((FORMAT_1 / f"auto_{name}.pickle").read_bytes())
    for refitted in clone(loaded).fit(X, y), unpickled.fit(X, y):
        assert digest(refitted) == digest(loaded)


def test_early_stopping_of_format_1_keeps_its_score_and_patience():
    model = cb.load(FORMAT_1 / "AdaBoostRegressor.cyboost")
    assert (model.scoring, model.n_iter_no_change) == (None, 10)


def test_a_warm_start_knows_the_rows_of_a_forest_of_format_2():
    script = runpy.run_path(str(FORMAT_2 / "write.py"))
    forest = cb.load(FORMAT_2 / "RandomForestRegressor.cyboost")
    before = forest.estimators_samples_
    forest.set_params(warm_start=True, n_estimators=40)
    script["fit_on_shops"](forest, groups=script["GROUPS"])
    assert_identical(forest.estimators_samples_[: len(before)], before)


def test_unfitted_pickles_of_format_2():
    models = pickle.loads((FORMAT_2 / "unfitted.pickle").read_bytes())
    assert len(models) == 13
    for name, model in models.items():
        assert type(model) is getattr(cb, name)
        assert model.get_params().get("n_estimators", 5) == 5


@pytest.mark.skipif(np.__version__ < "2", reason="its arrays were pickled by NumPy 2")
def test_fitted_pickles_of_format_2():
    models = pickle.loads((FORMAT_2 / "fitted.pickle").read_bytes())
    assert len(models) == 2
    for name, model in models.items():
        assert_identical(model, cb.load(FORMAT_2 / f"{name}.cyboost"))
