import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from raw_frames import raw_frame
from scipy.sparse import csc_array, csr_array
from shapley_oracle import by_definition
from sklearn import ensemble
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import GaussianNB

import cyboost as cb

rng = np.random.default_rng(0)
X = rng.integers(-3, 9, (200, 6)).astype(float)
y = (X[:, 0] * X[:, 1] + X[:, 2]).astype(int)
HOLED = np.where(rng.random(X.shape) < 0.1, np.nan, X)


def assert_close(found, expected, atol):
    assert found.shape == expected.shape
    assert_allclose(found, expected, atol=atol)


def total(result):
    return result.base_values + result.values.sum(axis=1)


def check_sums(model, method, rows):
    output, plain = getattr(model, method)(rows), cb.shap_values(model, rows)
    assert_close(total(plain), output, atol=1e-12)
    compared = cb.shap_values(model, rows, background=rows[:30])
    assert_close(total(compared), output, atol=1e-12)
    assert_allclose(compared.base_values[0], output[:30].mean(axis=0), atol=1e-12)
    pairs = cb.shap_interaction_values(model, rows)
    assert_close(pairs.values.sum(axis=2), plain.values, atol=1e-12)
    assert_array_equal(pairs.base_values, plain.base_values)


@pytest.mark.needs_sklearn_1_9
@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("RandomForestRegressor", y),
        ("RandomForestRegressor", np.c_[y, y % 7]),
        ("RandomForestClassifier", y % 3),
        pytest.param("ExtraTreesClassifier", y > 9, marks=pytest.mark.needs_sklearn_1_10),
    ],
)
def test_values_equal_those_of_shap(name, target):
    shap = pytest.importorskip("shap")
    ours = getattr(cb, name)(4, random_state=0).fit(HOLED, target)
    theirs = getattr(ensemble, name)(4, random_state=0).fit(HOLED, target)
    expected = shap.TreeExplainer(theirs)(HOLED[:40], check_additivity=False)
    found = cb.shap_values(ours, HOLED[:40]).to_explanation()
    assert_close(found.values, expected.values, atol=1e-10)
    assert_close(found.base_values, expected.base_values, atol=1e-10)
    assert_array_equal(found.data, HOLED[:40])
    expected = shap.TreeExplainer(theirs).shap_interaction_values(HOLED[:9])
    assert_close(cb.shap_interaction_values(ours, HOLED[:9]).values, expected, atol=1e-10)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (cb.RandomForestClassifier(4, random_state=0), y > 9),
        (cb.RandomForestRegressor(4, random_state=0), np.c_[y, y % 7]),
        (cb.GradientBoostingRegressor(n_estimators=9), y),
    ],
)
def test_background_values_equal_those_of_shap(model, target):
    shap = pytest.importorskip("shap")
    theirs = cb.to_sklearn(model.fit(X, target))
    expected = shap.TreeExplainer(theirs, X[100:])(X[:20], check_additivity=False)
    found = cb.shap_values(model, X[:20], background=X[100:])
    assert_close(found.values, expected.values, atol=1e-5)  # shap's are float32
    assert_close(found.base_values, expected.base_values, atol=1e-5)


@pytest.mark.parametrize("n_classes", [1, 2, 3])
@pytest.mark.parametrize(
    ("model", "method"),
    [
        (cb.DecisionTreeRegressor(), "predict"),
        (cb.DecisionTreeClassifier(), "predict_proba"),
        (cb.DecisionStump(), "predict_proba"),
        (cb.AdaBoostClassifier(), "decision_function"),
        (cb.AdaBoostClassifier(cb.DecisionStump()), "decision_function"),
        (cb.AdaBoostClassifier(cb.DecisionTreeClassifier(max_depth=4)), "decision_function"),
        (cb.AdaBoostClassifier(algorithm="SAMME.R"), "decision_function"),
    ],
)
def test_values_sum_to_the_output(model, method, n_classes):
    labels = np.digitize(y, [5, 20][: n_classes - 1])
    model.fit(HOLED, labels, sample_weight=np.arange(200) % 4 / 3)
    check_sums(model, method, HOLED)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_gradient_boosting_sums_to_its_scores(n_classes):
    model = cb.GradientBoostingClassifier(n_estimators=5).fit(HOLED, y % n_classes)
    check_sums(model, "decision_function", HOLED)


def test_a_forest_of_many_classes_sums_to_its_probabilities():
    rows = np.random.default_rng(0).random((400, 3))
    model = cb.RandomForestClassifier(3, random_state=0).fit(rows, np.arange(400) % 30)
    check_sums(model, "predict_proba", rows[:40])


def test_a_raw_frame_sums_to_its_predictions():
    frame, target = raw_frame()
    check_sums(cb.ExtraTreesRegressor(3, random_state=0).fit(frame, target), "predict", frame)


@pytest.mark.parametrize(
    ("model", "n_classes", "method"),
    [
        (cb.RandomForestRegressor(2), 40, "predict"),
        (cb.ExtraTreesClassifier(2), 2, "predict_proba"),
        (cb.RandomForestClassifier(2), 4, "predict_proba"),
        (cb.AdaBoostClassifier(n_estimators=20), 2, "decision_function"),
        (cb.AdaBoostClassifier(n_estimators=20, algorithm="SAMME.R"), 3, "decision_function"),
        (cb.AdaBoostClassifier(cb.DecisionTreeClassifier(max_depth=3)), 3, "decision_function"),
        (cb.GradientBoostingRegressor(n_estimators=9), 40, "predict"),
        (cb.GradientBoostingClassifier(n_estimators=9), 3, "decision_function"),
    ],
)
def test_background_values_are_those_of_predicting_every_mixture(model, n_classes, method):
    """On sets of levels, scored levels, dates and gaps, by the model's public method alone."""
    frame, target = raw_frame()
    model.set_params(random_state=0).fit(frame, pd.qcut(target, n_classes, labels=False))
    rows, background = frame[:6], frame[6:15]
    known, own, other = np.indices((2**6, 6, 9)).reshape(3, -1)
    mixed = {
        name: frame[name].array[np.where(known >> at & 1, own, 6 + other)]
        for at, name in enumerate(frame)
    }
    outputs = getattr(model, method)(pd.DataFrame(mixed))
    values, base = by_definition(list(outputs.reshape(64, 6, 9, *outputs.shape[1:]).mean(axis=2)))
    found = cb.shap_values(model, rows, background=background)
    assert_close(found.values, values, atol=1e-12)
    assert_allclose(found.base_values[0], base, atol=1e-12)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_each_score_of_gradient_boosting_has_the_values_of_shap(n_classes):
    """shap takes no gradient boosting of three classes, so it gets one tree at a time."""
    shap = pytest.importorskip("shap")
    model = cb.GradientBoostingClassifier(n_estimators=3, random_state=0).fit(X, y % n_classes)
    trees = cb.to_sklearn(model).estimators_
    for name in "shap_values", "shap_interaction_values":
        by_tree = [[getattr(shap.TreeExplainer(t), name)(X[:9]) for t in row] for row in trees]
        expected = np.moveaxis(model.learning_rate * np.sum(by_tree, axis=0), 0, -1).squeeze()
        assert_close(getattr(cb, name)(model, X[:9]).values, expected, atol=1e-10)


def test_classes_of_several_outputs_lie_side_by_side():
    model = cb.RandomForestClassifier(3, random_state=0).fit(X, np.c_[y % 2, y % 4])
    assert_allclose(total(cb.shap_values(model, X)), np.hstack(model.predict_proba(X)), atol=1e-12)


def test_sparse_rows_and_threads_change_nothing():
    pytest.importorskip("shap")
    model = cb.RandomForestRegressor(30, random_state=0).fit(X, y)
    for form in csc_array, csr_array:
        found = cb.shap_values(model, form(X), background=form(X[:50]), n_jobs=2)
        assert_array_equal(found.values, cb.shap_values(model, X, background=X[:50]).values)
    pairs = cb.shap_interaction_values(model, csr_array(X), n_jobs=2)
    assert_array_equal(pairs.values, cb.shap_interaction_values(model, X).values)
    result = cb.shap_values(model, csc_array(X), n_jobs=2)
    assert_array_equal(result.values, cb.shap_values(model, X).values)
    assert_array_equal(result.to_explanation().data, X)
    assert result.feature_names == ["x0", "x1", "x2", "x3", "x4", "x5"]


@pytest.mark.parametrize(
    "form", [pd.DataFrame, pl.DataFrame, pa.table, lambda c: pd.DataFrame(c).to_dict("records")]
)
def test_frames_keep_their_names_and_labels(form):
    columns = {"town": ["Ayr", "Ely", "Rye", "Ely"] * 50, "size": X[:, 0], "same": np.ones(200)}
    target = X[:, 0] + np.tile([50, 0, 20, 0], 50)
    model = cb.RandomForestRegressor(3, random_state=0).fit(pd.DataFrame(columns), target)
    result = cb.shap_values(model, form(columns))
    assert result.feature_names == list(columns)
    assert result.data[2].tolist() == ["Rye", X[2, 0], 1]
    assert result.values[0, 0] > 0 > result.values[1, 0]
    assert not result.values[:, 2].any()
    assert_allclose(total(result), model.predict(form(columns)), atol=1e-12)


@pytest.mark.filterwarnings("ignore:::shap", "ignore::FutureWarning")
def test_the_plots_of_shap_take_text_dates_and_gaps():
    plots = pytest.importorskip("shap").plots
    frame, target = raw_frame()
    model = cb.GradientBoostingRegressor(n_estimators=20).fit(frame, target)
    explanation = cb.shap_values(model, frame[:60], background=frame).to_explanation()

    def labels(plot, *arguments, **options):
        plot(*arguments, show=False, **options)
        axes = pyplot.gcf().axes
        found = {each.get_text() for ax in axes for each in ax.get_xticklabels()}
        found |= {each.get_text() for ax in axes for each in ax.get_yticklabels()}
        pyplot.close("all")
        return found

    for plot in plots.bar, plots.beeswarm, plots.violin, plots.heatmap:
        assert "town" in labels(plot, explanation)
    assert {"Ayr", "Ely", "missing"} <= labels(plots.scatter, explanation[:, "town"])
    by_size = labels(plots.scatter, explanation[:, "sold"], color=explanation[:, "size"])
    assert {"small", "large"} <= by_size
    row = frame.dropna().index[0]
    town, day = frame.town[row], str(frame.sold[row].date())
    assert {f"{town} = town", f"{day} = sold"} <= labels(plots.waterfall, explanation[row])
    assert f"{town} = town" in labels(plots.bar, explanation[row])
    gap = frame.index[frame.sold.isna()][0]
    assert "missing = sold" in labels(plots.waterfall, explanation[gap])
    assert town in plots.force(explanation[row]).html()
    assert int(explanation[row, "sold"].data) == frame.sold[row].year


@pytest.mark.filterwarnings("ignore:::shap", "ignore::FutureWarning")
def test_the_plots_of_shap_read_no_text_as_a_formula():
    plots = pytest.importorskip("shap").plots
    name, levels = "cost_$_per_$", ["$5_to_$9", "$^$", None]  # none of these would parse
    frame = pd.DataFrame({name: levels * 20, "tax ($)": np.arange(60)})
    model = cb.DecisionTreeRegressor().fit(frame, np.arange(60) % 3 + np.arange(60) / 60)
    explanation = cb.shap_values(model, frame).to_explanation()
    assert name in explanation.feature_names
    for draw in (
        lambda: plots.beeswarm(explanation, show=False),
        lambda: plots.waterfall(explanation[0], show=False),
        lambda: plots.scatter(explanation[:, "tax ($)"], color=explanation, show=False),
        lambda: plots.scatter(explanation[:, name], show=False),
    ):
        pyplot.close("all")
        draw()
        pyplot.gcf().canvas.draw()
    ticks = pyplot.gcf().axes[0].get_xticklabels()
    assert {tick.get_text().replace("\\", "") for tick in ticks} == {*levels[:2], "missing"}
    pyplot.close("all")


def test_an_explanation_names_its_classes():
    pytest.importorskip("shap")
    model = cb.RandomForestClassifier(3).fit(X, np.where(y > 9, "churn", "stay"))
    for explain in cb.shap_values, cb.shap_interaction_values:
        result = explain(model, X[:2])
        index = (*[slice(None)] * (result.values.ndim - 1), "stay")
        assert_array_equal(result.to_explanation()[index].values, result.values[..., 1])
    names = cb.shap_values(model.fit(X, np.c_[y > 9, y % 2 + 5]), X[:2]).output_names
    assert names == ["output 0: 0", "output 0: 1", "output 1: 5", "output 1: 6"]


def test_what_cannot_be_explained_is_refused():
    with pytest.raises(TypeError, match=r"weighted median.*partial_dependence"):
        cb.shap_values(cb.AdaBoostRegressor().fit(X, y), X)
    with pytest.raises(TypeError, match="from_sklearn"):
        cb.shap_values(ensemble.RandomForestRegressor(), X)
    with pytest.raises(ValueError, match="GaussianNB"):
        cb.shap_values(cb.AdaBoostClassifier(GaussianNB(), n_estimators=2).fit(X, y > 9), X)
    with pytest.raises(NotFittedError):
        cb.shap_values(cb.RandomForestRegressor(), X)
    tree = cb.DecisionTreeRegressor().fit(X, y)
    with pytest.raises(ValueError, match="features"):
        cb.shap_values(tree, X[:, :3])
    with pytest.raises(ValueError, match=r"background.*3 features"):
        cb.shap_values(tree, X, background=X[:, :3])
    with pytest.raises(ValueError, match=r"background.*0 sample"):
        cb.shap_values(tree, X, background=X[:0])
    with pytest.raises(ValueError, match="n_jobs"):
        cb.shap_values(tree, X, n_jobs=0)
