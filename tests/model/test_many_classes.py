"""No operation expands the zeros of all a many-class model's trees at once."""

import io
import pickle
import tracemalloc

import numpy as np
import pytest
from model_zoo import digest
from numpy.testing import assert_allclose, assert_array_equal

import cyboost as cb
from cyboost._model import sparse_sum

RNG = np.random.default_rng(0)
X = RNG.random((1500, 3))
Y = (250 * X[:, 0] + 12 * RNG.normal(size=1500)).astype(int) % 250
MODELS = {
    "pure leaves": cb.RandomForestClassifier(40, random_state=0),
    "mixed leaves": cb.RandomForestClassifier(40, min_samples_leaf=3, random_state=0),
    "boosting": cb.AdaBoostClassifier(
        cb.DecisionTreeClassifier(max_leaf_nodes=300), n_estimators=40, random_state=0
    ),
}
OPERATIONS = {
    "save and load": lambda model: (
        cb.save(model, file := io.BytesIO()) or cb.load(io.BytesIO(file.getvalue()))
    ),
    "pickle": lambda model: pickle.loads(pickle.dumps(model)),
    "predict": lambda model: model.predict_proba(X[:3]),
    "shap": lambda model: cb.shap_values(model, X[:1]),
    "members": lambda model: [member.get_n_leaves() for member in model],
    "importances": lambda model: model.feature_importances_,
    "plot": lambda model: cb.plot.error_curve(model, X[:9], Y[:9]),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return MODELS[request.param].fit(X, Y)


@pytest.fixture(autouse=True)
def no_table_is_small(monkeypatch):
    monkeypatch.setattr(sparse_sum, "MAX_TABLE_BYTES", 0)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_an_operation_takes_a_fraction_of_the_dense_size(model, operation):
    OPERATIONS[operation](cb.RandomForestClassifier(2).fit(X[:9], Y[:9]))  # imports
    tracemalloc.start()
    try:
        OPERATIONS[operation](model)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 250 * len(model._trees.nodes) / 3


def test_the_values_come_back_from_a_file_bit_for_bit(model):
    assert digest(OPERATIONS["save and load"](model)) == digest(model)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_sparse_table_gives_the_bits_of_a_dense_one(model, n_jobs, monkeypatch):
    sparse = pickle.loads(pickle.dumps(model)).set_params(n_jobs=n_jobs)
    found = sparse.predict_proba(X)
    monkeypatch.setattr(sparse_sum, "MAX_TABLE_BYTES", 2**40)
    assert_array_equal(found, pickle.loads(pickle.dumps(model)).predict_proba(X))


def test_shap_values_add_up(model):
    result = cb.shap_values(model, X[:2])
    output = getattr(model, "decision_function", model.predict_proba)(X[:2])
    assert_allclose(result.base_values + result.values.sum(axis=1), output, atol=1e-12)
