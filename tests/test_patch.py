"""With the patch on, scikit-learn's estimators give what they give without it."""

import logging
import pickle
import subprocess
import sys
from contextlib import contextmanager

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csc_array
from sklearn import ensemble, tree
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.linear_model import LinearRegression
from sklearn.tree._criterion import MSE
from twins import assert_same_tree, make_data

import cyboost

pytestmark = pytest.mark.needs_sklearn_1_9

MODELS = [
    tree.DecisionTreeClassifier(class_weight={0: 2}, ccp_alpha=0.003),
    tree.DecisionTreeRegressor(max_leaf_nodes=20, monotonic_cst=[1, 0, 0, 0, 0, -1, 0]),
    tree.ExtraTreeClassifier(criterion="entropy"),
    tree.ExtraTreeRegressor(min_weight_fraction_leaf=0.02),
    ensemble.RandomForestClassifier(20, oob_score=True, n_jobs=2),
    ensemble.RandomForestRegressor(5, criterion="absolute_error", max_samples=0.5),
    ensemble.ExtraTreesClassifier(5),
    ensemble.ExtraTreesRegressor(20, bootstrap=True, oob_score=True),
    ensemble.AdaBoostClassifier(n_estimators=8),
    ensemble.AdaBoostRegressor(n_estimators=8, loss="square"),
    ensemble.GradientBoostingClassifier(
        n_estimators=4, max_depth=2, subsample=0.8, min_samples_leaf=20
    ),
    ensemble.GradientBoostingRegressor(n_estimators=8, max_depth=2, loss="huber", max_features=4),
    ensemble.GradientBoostingRegressor(n_estimators=3, max_depth=2, loss="huber", subsample=0.7),
    ensemble.BaggingRegressor(n_estimators=3),
]


@pytest.fixture(autouse=True)
def log(caplog):
    caplog.set_level(logging.INFO, "cyboost.patch")
    yield caplog
    cyboost.unpatch_sklearn()


@contextmanager
def patched():
    cyboost.patch_sklearn()
    yield
    cyboost.unpatch_sklearn()


def fit_both(model, X, y, weights=None):
    """With the patch, and without."""
    model = clone(model).set_params(random_state=0)
    with patched():
        ours = clone(model).fit(X, y, weights)
    return ours, model.fit(X, y, weights)


def assert_same(ours, theirs, name=""):
    """Every attribute, private ones too."""
    assert type(ours) is type(theirs), name
    if isinstance(theirs, BaseEstimator):
        assert vars(ours).keys() == vars(theirs).keys()
        for key in vars(theirs):
            assert_same(vars(ours)[key], vars(theirs)[key], key)
    elif name == "tree_":
        assert (ours.max_depth, ours.node_count) == (theirs.max_depth, theirs.node_count)
        for array in "children_left", "children_right", "feature", "threshold", "n_node_samples":
            assert_array_equal(getattr(ours, array), getattr(theirs, array), array)
        for array in "value", "weighted_n_node_samples", "impurity":
            assert_allclose(getattr(ours, array), getattr(theirs, array), 1e-9, 1e-9, err_msg=array)
    elif name == "_loss":
        assert_allclose(*(getattr(loss.closs, "delta", 0) for loss in (ours, theirs)))
    elif isinstance(theirs, np.random.RandomState):
        np.testing.assert_equal(ours.get_state(), theirs.get_state())
    elif isinstance(theirs, list) or name == "estimators_":
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair, name)
    elif np.asarray(theirs).dtype.kind == "f":
        assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12, err_msg=name)
    else:
        assert_array_equal(ours, theirs, name)


def data_for(model, layout="dense", **options):
    return make_data(layout, classes=3 if is_classifier(model) else None, **options)


@pytest.mark.parametrize("layout", ["dense", "sparse", "frame"])
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_the_engine_fits_scikit_learns_model(model, layout, log):
    X, y = data_for(model, layout)
    weights = None if layout == "dense" else np.arange(len(y)) % 3
    if layout == "frame":
        X = pd.DataFrame(X, columns=list("abcdefg"))
        y = np.array(["x", "y", "z"])[y] if model in MODELS[4:] and is_classifier(model) else y
    assert_same(*fit_both(model, X, y, weights))
    assert log.messages
    assert all(message.endswith("is fitted by cyboost") for message in log.messages)


@pytest.mark.parametrize("name", ["RandomForestClassifier", "ExtraTreesRegressor"])
def test_missing_values_several_outputs_and_a_warm_start(name):
    model = getattr(ensemble, name)(2, warm_start=True)
    X, y = data_for(model, "nan", outputs=2)
    ours, theirs = fit_both(model, X, y)
    X[:, 1] *= -1  # nothing of the first fit may be reused
    with patched():
        ours.set_params(n_estimators=4).fit(X, y)
    for pair in zip(ours, theirs.set_params(n_estimators=4).fit(X, y), strict=True):
        assert_same_tree(*pair)


@pytest.mark.parametrize("model", [MODELS[0], MODELS[6], *MODELS[8:12]], ids=repr)
def test_a_shared_random_state_is_left_where_scikit_learn_leaves_it(model):
    def next_draw():
        random_state = np.random.RandomState(0)
        clone(model).set_params(random_state=random_state).fit(*data_for(model))
        return random_state.random_sample()

    with patched():
        ours = next_draw()
    assert ours == next_draw()


def test_adaboost_stops_by_scikit_learns_rules():
    X, _ = make_data()
    perfect = ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(max_depth=2))
    ours, theirs = fit_both(perfect, X, np.digitize(X[:, 0], [-1, 0, 0.3, 1, 1.5]) % 2)
    assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
    ours, theirs = fit_both(perfect, X, X[:, 0] > 0)
    assert_array_equal(ours.estimator_weights_, theirs.estimator_weights_)
    with patched(), pytest.raises(ValueError, match="worse than random"):
        ensemble.AdaBoostClassifier().fit(np.zeros((4, 1)), [0, 1, 0, 1])


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "absolute_error", "max_depth": 1},
        {"loss": "quantile", "alpha": 0.3, "max_depth": 1, "subsample": 0.7},
        {"n_iter_no_change": 2, "n_estimators": 60, "learning_rate": 0.9},
        {"n_iter_no_change": 2, "n_estimators": 60, "learning_rate": 0.9, "subsample": 0.7},
        {"init": LinearRegression(), "verbose": 1},
        {"warm_start": True, "subsample": 0.7},
    ],
    ids=str,
)
def test_gradient_boosting(options, log, capsys):
    X, y = make_data()
    model = ensemble.GradientBoostingRegressor(**{"n_estimators": 4, "max_depth": 2} | options)
    ours, theirs = fit_both(model, X, y)
    if model.warm_start:
        with patched():
            ours.set_params(n_estimators=7).fit(X, y)
        theirs.set_params(n_estimators=7).fit(X, y)
    assert_same(ours, theirs)
    assert_predicts_the_same(ours, make_data(n_rows=2000)[0])
    assert set(log.messages) == {"GradientBoostingRegressor is fitted by cyboost"}
    printed = [line.split()[:2] for line in capsys.readouterr().out.splitlines()]
    assert printed[:5] == printed[5:]


def test_a_subclass_of_a_tree_runs_on_the_engine(log):
    class Unhashable(tree.DecisionTreeRegressor):
        __hash__ = None

    assert_same(*fit_both(Unhashable(), *make_data()))
    assert log.messages == ["Unhashable is fitted by cyboost"]


class Damped(ensemble.AdaBoostRegressor):
    def _boost(self, *arguments):
        weights, estimator_weight, error = super()._boost(*arguments)
        return weights, estimator_weight and estimator_weight / 2, error


@pytest.mark.parametrize(
    ("model", "scale_X", "scale_y", "reason"),
    [
        (ensemble.RandomForestRegressor(3), 1e-7, 1, "has values closer than 1e-07"),
        (ensemble.RandomForestRegressor(3), 1, 1e-9, "y varies too little"),
        (ensemble.RandomForestRegressor(3, criterion=MSE(1, 300)), 1, 1, "criterion is an object"),
        (ensemble.RandomForestRegressor(3, max_features=1), 1, 1, "too small to gain"),
        (ensemble.AdaBoostRegressor(LinearRegression()), 1, 1, "boosts a LinearRegression"),
        (Damped(n_estimators=4), 1, 1, "Damped overrides _boost"),
    ],
)
@pytest.mark.parametrize("layout", ["dense", "sparse"])
def test_what_is_left_to_scikit_learn(model, scale_X, scale_y, reason, layout, log):
    X, y = make_data(layout)
    ours, theirs = fit_both(model, X * scale_X, y * scale_y)
    assert_array_equal(ours.predict(X * scale_X), theirs.predict(X * scale_X))
    assert log.messages[0].startswith(f"{type(model).__name__} is fitted by scikit-learn")
    assert reason in log.messages[0]


@pytest.mark.parametrize(
    ("weights", "reason"),
    [(np.arange(300.0) - 1, "cyboost refuses the input"), (np.full(300, 1e-200), "too small, or")],
)
def test_odd_weights_are_left_to_scikit_learn(weights, reason, log):
    assert_same(*fit_both(tree.DecisionTreeRegressor(max_depth=2), *make_data(), weights))
    assert reason in log.text


def test_scikit_learn_still_refuses_what_only_cyboost_takes():
    X, y = make_data()
    X = csc_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    with patched(), pytest.raises(ValueError, match=r"No support for np\.int64"):
        ensemble.RandomForestRegressor(2).fit(X, y)
    with patched(), pytest.raises(ValueError, match="NaN"):
        ensemble.GradientBoostingRegressor().fit(*make_data("nan"))


def answers(model, X):
    methods = "predict", "predict_proba", "decision_function"
    return [getattr(model, name)(X) for name in methods if hasattr(model, name)]


def assert_predicts_the_same(model, X):
    with patched():
        ours = answers(model, X)
    np.testing.assert_equal(ours, answers(model, X))


@pytest.mark.parametrize("layout", ["dense", "nan", "sparse"])
@pytest.mark.parametrize("model", MODELS[4:12], ids=lambda model: type(model).__name__)
def test_predictions_have_the_same_bits_and_come_from_the_engine(model, layout, monkeypatch):
    is_forest = hasattr(model, "bootstrap")
    layout = layout if is_forest or layout != "nan" else "dense"
    X, y = data_for(model, layout, outputs=2 if is_forest and layout == "sparse" else 1)
    model = clone(model).set_params(**{"n_jobs": 1, "oob_score": False} if is_forest else {})
    model.fit(X, y / (1 if is_classifier(model) else 7))
    X, _ = make_data(layout, n_rows=2000, seed=1)
    wanted = answers(model, X)
    monkeypatch.delattr(tree.BaseDecisionTree, "predict")
    monkeypatch.delattr(tree.DecisionTreeClassifier, "predict_proba")
    monkeypatch.setattr(ensemble._gb, "predict_stages", None)
    with patched():
        np.testing.assert_equal(answers(model, X), wanted)


def test_edits_reach_the_next_prediction():
    X, y = make_data(classes=2)
    for model in ensemble.RandomForestClassifier(5), ensemble.AdaBoostClassifier(n_estimators=5):
        assert_predicts_the_same(model.fit(X, y), X)
        model[0].tree_.threshold[0] += 0.5
        model[1].tree_.value[:] = model[1].tree_.value[:, :, ::-1].copy()
        del model.estimators_[2]
        assert_predicts_the_same(model, X)
        model[2].tree_.children_left[0] = -1  # pruned by hand
        assert_predicts_the_same(model, X)


def test_unpatching_restores_every_name():
    def names():
        owners = tree._classes, tree.BaseDecisionTree, ensemble.AdaBoostClassifier
        return [dict(vars(owner)) for owner in (*owners, ensemble.BaseEnsemble)]

    before = names()
    cyboost.patch_sklearn()
    cyboost.patch_sklearn()
    assert names() != before
    cyboost.unpatch_sklearn()
    assert names() == before


def test_an_untested_release_is_left_alone(monkeypatch, log):
    monkeypatch.setattr("cyboost._patch.RELEASE", "1.99")
    with pytest.warns(UserWarning, match=f"this is {sklearn.__version__}, which is left"):
        fit_both(MODELS[0], *make_data(classes=2))
    assert not log.messages


def test_worker_processes_follow_the_patch():
    def is_patched():
        return hasattr(sklearn.tree.BaseDecisionTree._fit, "__wrapped__")

    def ask():
        return joblib.Parallel(2)([joblib.delayed(is_patched)()])

    with patched():
        assert ask() == [True]
    assert ask() == [False]


@pytest.mark.parametrize("command", [["job.py"], ["-m", "job"]], ids=" ".join)
def test_a_program_runs_patched_and_its_models_need_no_cyboost(command, tmp_path, monkeypatch):
    (tmp_path / "helper.py").write_text("ROWS = 1000")
    (tmp_path / "job.py").write_text(
        "import os, pickle, sys, numpy, helper\n"
        "os.chdir(os.path.dirname(__file__))\n"
        "from sklearn.ensemble import AdaBoostRegressor, RandomForestClassifier\n"
        "X = numpy.arange(helper.ROWS)[:, None]\n"
        "kinds = AdaBoostRegressor, RandomForestClassifier\n"
        "with open('models', 'wb') as file:\n"
        "    pickle.dump([kind().fit(X, X[:, 0] % 3) for kind in kinds], file)\n"
        "print(__name__, sys.argv[1:])\n"
        "sys.exit(3)\n"
    )
    monkeypatch.delenv("PYTHONSAFEPATH")
    command = [sys.executable, "-m", "cyboost", "-v", *command, "-v", "--", "x"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (3, "__main__ ['-v', '--', 'x']\n"), run.stderr
    assert run.stderr.count("is fitted by cyboost") == 2
    saved = (tmp_path / "models").read_bytes()
    assert b"cyboost" not in saved
    assert pickle.loads(saved)[1].predict([[1]]).shape == (1,)
