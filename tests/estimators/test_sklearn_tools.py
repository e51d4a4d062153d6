"""Trees and forests pass scikit-learn's checks, and work inside its tools as its own do."""

import joblib
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn import ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.feature_selection import RFECV
from sklearn.impute import IterativeImputer
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from twins import make_data

import cyboost

X, y = make_data(n_rows=120)
_, labels = make_data(n_rows=120, classes=2)


def expected_failures(estimator):
    if not getattr(estimator, "bootstrap", False):
        return {}
    reason = "a bootstrap draws other rows from weighted data than from repeated data"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(
    [
        cyboost.DecisionTreeClassifier(),
        cyboost.DecisionTreeRegressor(),
        cyboost.ExtraTreeClassifier(),
        cyboost.ExtraTreeRegressor(),
        cyboost.RandomForestClassifier(5),
        cyboost.RandomForestRegressor(5),
        cyboost.ExtraTreesClassifier(5),
        cyboost.ExtraTreesRegressor(5),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def pipeline(classifier, regressor):
    return make_pipeline(StandardScaler(), regressor).fit(X, y).predict(X)


def calibration(classifier, regressor):
    return CalibratedClassifierCV(classifier, cv=2).fit(X, labels).predict_proba(X)


def feature_elimination(classifier, regressor):
    return RFECV(regressor, step=3, cv=2).fit(X, y).cv_results_["mean_test_score"]


def imputation(classifier, regressor):
    holes = np.round(10 * X[:, :3])
    holes[::5, 0] = np.nan
    return IterativeImputer(regressor, max_iter=2, tol=1, skip_complete=True).fit_transform(holes)


def stacking(classifier, regressor):
    stack = ensemble.StackingClassifier([("forest", classifier)], cv=2)
    return stack.fit(X, labels).predict_proba(X)


def permutation(classifier, regressor):
    return permutation_importance(
        regressor.fit(X, y), X, y, n_repeats=1, random_state=0
    ).importances


def dependence(classifier, regressor):
    return partial_dependence(
        regressor.fit(X, y), X, [0], grid_resolution=5, method="brute"
    ).average


def grid_search(classifier, regressor):
    search = GridSearchCV(classifier, {"max_depth": [1, 5]}, cv=2, n_jobs=2)
    with joblib.parallel_config(backend="multiprocessing"):  # its workers end with the search
        return search.fit(X, labels).cv_results_["mean_test_score"]


@pytest.mark.needs_sklearn_1_9
@pytest.mark.parametrize(
    "use",
    [
        pipeline,
        calibration,
        feature_elimination,
        imputation,
        stacking,
        permutation,
        dependence,
        grid_search,
    ],
)
def test_tools_give_what_they_give_with_scikit_learns_forests(use):
    ours, theirs = (
        use(
            library.RandomForestClassifier(4, random_state=0),
            library.RandomForestRegressor(4, random_state=0),
        )
        for library in (cyboost, ensemble)
    )
    assert_allclose(ours, theirs)


def test_only_sample_weight_is_routed():
    with sklearn.config_context(enable_metadata_routing=True):
        routing = cyboost.DecisionTreeClassifier().get_metadata_routing()
    assert list(routing.fit.requests) == ["sample_weight"]
    assert not routing.predict.requests
    assert not routing.predict_proba.requests


@pytest.mark.needs_sklearn_1_10
def test_sample_weight_is_routed_without_a_request():
    weights = np.arange(len(X)) % 3

    def scores(library):
        forest = library.RandomForestClassifier(4, random_state=0)
        search = GridSearchCV(forest, {"max_depth": [1, 5]}, cv=2)
        with sklearn.config_context(enable_metadata_routing=True):
            return search.fit(X, labels, sample_weight=weights).cv_results_["mean_test_score"]

    assert_allclose(scores(cyboost), scores(ensemble))


@pytest.mark.needs_sklearn_1_10
def test_validation_rows_are_routed_without_a_request():
    booster, held = cyboost.AdaBoostClassifier(random_state=0), np.arange(len(X)) % 4 == 0
    scaler = StandardScaler().fit(X[~held])
    with sklearn.config_context(enable_metadata_routing=True):
        steps = make_pipeline(StandardScaler(), clone(booster), transform_input=["X_val"])
        steps.fit(X[~held], labels[~held], X_val=X[held], y_val=labels[held])
    scaled = scaler.transform(X)
    booster.fit(scaled[~held], labels[~held], X_val=scaled[held], y_val=labels[held])
    assert_allclose(steps[-1].validation_score_, booster.validation_score_)


@pytest.mark.needs_sklearn_1_9
@pytest.mark.parametrize("interface", ["spmatrix", "sparray"])
def test_paths_follow_the_sparse_interface(interface):
    def kinds(library):
        forest = library.RandomForestClassifier(2).fit(X, labels)
        with sklearn.config_context(sparse_interface=interface):
            return type(forest.decision_path(X)[0]), type(forest[0].decision_path(X))

    assert kinds(cyboost) == kinds(ensemble)
