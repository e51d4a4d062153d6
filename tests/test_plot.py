"""What is drawn is read back from the axes, and compared with the model's public methods."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import dates, pyplot
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal
from raw_frames import raw_frame
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_wine
from sklearn.exceptions import NotFittedError
from sklearn.inspection import permutation_importance
from sklearn.metrics import accuracy_score, make_scorer, mean_squared_error
from sklearn.naive_bayes import GaussianNB

import cyboost
from cyboost import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    DecisionStump,
    DecisionTreeRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    plot,
)

WINE = load_wine(return_X_y=True, as_frame=True)
DIABETES = load_diabetes(return_X_y=True, as_frame=True)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def texts(labels):
    return [label.get_text() for label in labels]


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (AdaBoostClassifier(), WINE),
        (AdaBoostClassifier(GaussianNB()), (WINE[0].iloc[:, :2], WINE[1])),
        (AdaBoostRegressor(), DIABETES),
        (GradientBoostingClassifier(), WINE),
        (RandomForestClassifier(), (WINE[0], WINE[1].map("abc".__getitem__))),
        (RandomForestClassifier(), (WINE[0], np.column_stack([WINE[1], WINE[1] % 2 + 5]))),
        (RandomForestRegressor(), DIABETES),
        (RandomForestRegressor(), (DIABETES[0], np.outer(DIABETES[1], [1, -3]))),
    ],
)
def test_each_point_of_the_error_curve_is_the_error_of_a_smaller_model(model, data):
    X, y = data
    weights = np.arange(len(y[1::2])) % 4

    def fitted(size):
        return clone(model).set_params(n_estimators=size, random_state=0).fit(X[::2], y[::2])

    def error(smaller):
        predicted = smaller.predict(X[1::2])
        if not hasattr(smaller, "classes_"):
            return mean_squared_error(y[1::2], predicted, sample_weight=weights) ** 0.5
        outputs = zip(np.c_[y[1::2]].T, np.c_[predicted].T, strict=True)
        return 1 - np.mean([accuracy_score(*pair, sample_weight=weights) for pair in outputs])

    (curve,) = plot.error_curve(fitted(4), X[1::2], y[1::2], sample_weight=weights).lines
    assert_array_equal(curve.get_xdata(), [1, 2, 3, 4])
    assert_allclose(curve.get_ydata(), [error(fitted(n)) for n in (1, 2, 3, 4)], atol=1e-12)


def test_importances_are_sorted_named_and_spread():
    X, y = WINE
    forest = RandomForestClassifier(10, random_state=0).fit(X, y)
    by_tree = np.std([tree.feature_importances_ for tree in forest], axis=0)
    oob = cyboost.oob_importances(forest, X, y)
    shuffled = permutation_importance(forest, X, y, n_repeats=2, random_state=0)
    for result, means, deviations in [
        (None, forest.feature_importances_, by_tree),
        (oob, oob.importances_mean, oob.importances_se),
        (shuffled, shuffled.importances_mean, shuffled.importances_std),
    ]:
        ax = plot.importances(forest, result, top=4)
        shown = X.columns.get_indexer(texts(ax.get_yticklabels()))
        assert ax.yaxis_inverted()
        assert_array_equal(means[shown], np.sort(means)[::-1][:4])
        assert_allclose([bar.get_width() for bar in ax.patches], means[shown])
        whiskers = np.array(ax.collections[0].get_segments())[:, :, 0]
        assert_allclose(whiskers, means[shown, None] + np.outer(deviations[shown], [-1, 1]))
        assert not plot.importances(forest, result, spread=False).collections


def test_intervals_show_every_row_and_tell_the_true_coverage():
    X, y = DIABETES
    forest = RandomForestRegressor(30, quantiles=True, random_state=0).fit(X[:300], y[:300])
    X, y = X[300:], y[300:].to_numpy()
    ax = pyplot.subplot()
    assert plot.intervals(forest, X, y, coverage=0.7, ax=ax) is ax
    lower, upper = forest.predict_interval(X, 0.7).T
    held = (lower <= y) & (y <= upper)
    inside, outside, prediction = ax.lines
    assert_array_equal(prediction.get_ydata(), np.sort(forest.predict(X)))
    assert_array_equal(np.sort(outside.get_ydata()), np.sort(y[~held]))
    band = ax.collections[0].get_paths()[0]
    off_the_border = np.isin(inside.get_ydata(), y[(y == lower) | (y == upper)], invert=True)
    assert band.contains_points(inside.get_xydata()[off_the_border]).all()
    assert not band.contains_points(outside.get_xydata()).any()
    assert texts(ax.get_legend().texts)[:2] == ["70% interval", f"truth inside ({held.mean():.1%})"]


def mixed_frame(n_classes):
    generator = np.random.default_rng(0)
    size, day, wait, town, gap = generator.integers(0, [[50], [300], [90], [6], [2]], (5, 600))
    X = pd.DataFrame(
        {
            "size": np.where(generator.random(600) < 0.2, np.nan, size),
            "day": np.datetime64("2024-01-01") + day.astype("timedelta64[D]"),
            "wait": wait.astype("timedelta64[s]"),
            "town": np.array([*"ABCDE", None])[town],
            "gap": np.where(gap, np.nan, 1.0),
            "unused": 1.0,
        }
    )
    score = size / 25 + day / 150 + wait / 45 + town % 3 + gap + generator.normal(0, 0.3, 600)
    return X, pd.qcut(score, n_classes, labels=False)


def read_heights(panel, value):
    """The heights that a reader of the panel would find for one value."""
    if not panel.child_axes:
        names = texts(panel.get_xticklabels())
        place = names.index("missing" if pd.isna(value) else value if value in names else "new")
        return [curve.get_ydata()[place] for curve in panel.lines]
    if pd.isna(value):
        return [point.get_ydata()[0] for point in panel.child_axes[0].lines]
    if isinstance(value, pd.Timestamp):
        value = dates.date2num(value)
    elif isinstance(value, pd.Timedelta):
        value = value.total_seconds()
    assert panel.lines[0].get_drawstyle() == "steps-pre"
    corner = np.searchsorted(panel.lines[0].get_xydata()[:-1, 0], value)
    return [curve.get_ydata()[corner] for curve in panel.lines]


@pytest.mark.parametrize(
    ("model", "n_classes", "method"),
    [
        (AdaBoostClassifier(), 2, "decision_function"),
        (AdaBoostClassifier(DecisionStump()), 3, "decision_function"),
        (AdaBoostClassifier(algorithm="SAMME.R"), 2, "decision_function"),
        (AdaBoostClassifier(algorithm="SAMME.R"), 3, "decision_function"),
        (GradientBoostingClassifier(max_depth=1), 2, "decision_function"),
        (GradientBoostingClassifier(max_depth=1), 3, "decision_function"),
        (GradientBoostingRegressor(max_depth=1), 9, "predict"),
        (RandomForestClassifier(max_depth=1), 3, "predict_proba"),
        # Some of these trees find no split that is good enough.
        (RandomForestRegressor(max_depth=1, max_features=1, min_impurity_decrease=1), 9, "predict"),
    ],
)
def test_the_step_functions_add_up_to_the_model(model, n_classes, method):
    X, y = mixed_frame(n_classes)
    model = clone(model).set_params(n_estimators=60, random_state=0).fit(X, y)
    X = X[:40].copy()
    X.loc[0, "town"], X.loc[1, "day"], X.loc[2, "size"] = "never seen", pd.NaT, 1e9
    X.loc[10:, "size"] = np.arange(10, 40) + 0.5  # at thresholds
    panels = plot.step_functions(model)
    features = [
        panel.get_xlabel().removesuffix(" (seconds)").removesuffix(" (UTC)") for panel in panels
    ]
    assert "town" in features
    assert "unused" not in features
    drawn = sum(
        np.array([read_heights(panel, value) for value in X[feature]])
        for panel, feature in zip(panels, features, strict=True)
    )
    assert_allclose(drawn.squeeze(), getattr(model, method)(X), atol=1e-12)


def test_many_levels_share_a_point_for_each_step():
    shops = np.arange(3000) % 100
    X = pd.DataFrame({"shop": [f"shop {shop}" for shop in shops]})
    model = AdaBoostClassifier(n_estimators=1).fit(X, shops < 30)
    (panel,) = plot.step_functions(model, "shop")
    names = texts(panel.get_xticklabels())
    assert sorted(name.partition(" and ")[2] for name in names) == ["", "29 more", "69 more"]
    firsts = pd.DataFrame({"shop": [name.partition(" and ")[0] for name in names]})
    assert_allclose(panel.lines[0].get_ydata(), model.decision_function(firsts))


def test_long_names_and_many_levels_keep_apart():
    X, y = raw_frame(3000, 300)
    long = "_the_area_of_the_floor_in_square_metres_as_the_seller_declared_it"
    X = X.rename(columns={"area": long})
    labels = pd.qcut(y, 3, labels=["the cheapest third of all that were sold", "middle", "dear"])
    model = GradientBoostingClassifier(n_estimators=99, max_depth=1).fit(X, labels)
    area, street, wait = plot.step_functions(model, [long, "street", "wait"])
    area.figure.canvas.draw()
    *lines, last = area.get_xlabel().split("\n")
    assert "".join([*lines, last]) == long
    assert {line[-1] for line in lines} == {"_"}
    assert wait.get_xlabel() == "wait (hours)"
    assert 24 < np.ptp(wait.lines[0].get_xdata()) < 72
    assert len(street.lines[0].get_xdata()) > 30
    parts = [*street.get_xticklabels(), *area.figure.legends, area, street, wait]
    boxes = [part.get_window_extent().padded(-1) for part in parts]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_unbounded_intervals_fill_the_picture():
    X, y = DIABETES
    forest = RandomForestRegressor(30, quantiles=True, random_state=0).fit(X[:300], y[:300])
    forest.calibrate(X[300:305], y[300:305])
    with pytest.warns(UserWarning, match="infinite"):
        ax = plot.intervals(forest, X[305:], y[305:])
    assert texts(ax.get_legend().texts)[0] == "90% interval (unbounded)"
    assert ax.patches[0].get_window_extent().height == pytest.approx(ax.bbox.height)


def test_the_users_text_is_never_read_as_a_formula():
    feature, levels, labels = r"$\in$ or $\out$", [r"$\a$", "$^$", "_b"], [r"$\c$", "$_$", "_d"]
    X = pd.DataFrame({feature: levels * 20})
    y = pd.Series(np.arange(60.0), name=r"$\y$")
    booster = AdaBoostClassifier(n_estimators=5).fit(X, labels * 20)
    binary = AdaBoostClassifier(n_estimators=5).fit(X, np.where(X[feature] == "_b", r"$\e$", "!"))
    forest = RandomForestRegressor(30, quantiles=True, random_state=0).fit(X, y)
    figure, axes = pyplot.subplots(5)
    plot.step_functions(booster, ax=axes[0])
    plot.step_functions(binary, ax=axes[1:2])
    plot.importances(booster, ax=axes[2])
    plot.intervals(forest, X, y, ax=axes[3])
    plot.error_curve(forest, X, y, label="_first", ax=axes[4])
    plot.error_curve(forest, X, y, label=r"$\second$", ax=axes[4])
    figure.savefig(io.BytesIO(), format="svg")  # none of these formulas would parse
    written = set(texts(figure.findobj(Text)))
    assert {feature, *levels, *labels, y.name, "_first", r"$\second$"} <= written


def test_bad_arguments_are_named_and_leave_no_figure():
    X, y = WINE
    stumps = AdaBoostClassifier(n_estimators=3).fit(X, y)
    deep = RandomForestRegressor(2).fit(X, y)
    flat = RandomForestRegressor(2).fit(X, 0 * y)
    for error, message, call in [
        (TypeError, "booster or forest", lambda: plot.error_curve(DecisionTreeRegressor(), X, y)),
        (NotFittedError, "not fitted", lambda: plot.error_curve(RandomForestRegressor(), X, y)),
        (ValueError, "inconsistent numbers", lambda: plot.error_curve(stumps, X, y[1:])),
        (ValueError, "none of the model's", lambda: plot.error_curve(stumps, X, y.astype(str))),
        (ValueError, "2 column", lambda: plot.error_curve(deep, X, np.c_[y, y])),
        (ValueError, "top must", lambda: plot.importances(deep, top=0)),
        (ValueError, "result must", lambda: plot.importances(deep, [1, 2])),
        (ValueError, "has 1 names", lambda: plot.importances(deep, feature_names=["a"])),
        (TypeError, "regression forest", lambda: plot.intervals(stumps, X, y)),
        (ValueError, "quantiles=True", lambda: plot.intervals(deep, X, y)),
        (TypeError, "sum of stumps", lambda: plot.step_functions(AdaBoostRegressor().fit(X, y))),
        (NotFittedError, "not fitted", lambda: plot.step_functions(AdaBoostClassifier())),
        (ValueError, "depth 1", lambda: plot.step_functions(deep)),
        (ValueError, "no split", lambda: plot.step_functions(flat)),
        (ValueError, "'colour'", lambda: plot.step_functions(stumps, ["colour"])),
        (ValueError, "0 to 12", lambda: plot.step_functions(stumps, [13])),
        (ValueError, "is empty", lambda: plot.step_functions(stumps, [])),
        (ValueError, "0 axes for 2", lambda: plot.step_functions(stumps, [0, 1], ax=[])),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert not pyplot.get_fignums()


def test_a_tree_has_the_words_of_its_text_in_boxes_that_keep_apart():
    X, y = raw_frame()
    X = X.rename(columns={"area": "the area of the floor, in $ per m$ or some such long unit"})
    tree = DecisionTreeRegressor(random_state=0).fit(X, y)
    ax = plot.tree(tree, max_depth=4)
    ax.figure.canvas.draw()
    drawn = " ".join(texts(ax.texts)).replace("\N{LESS-THAN OR EQUAL TO}", "<=")
    lines = cyboost.export_text(tree, max_depth=4, digits=4).splitlines()
    assert len(ax.patches) == len(lines) + 1
    for line in lines:
        assert line.split("|--- ")[1].replace(": ", " ") in drawn
    boxes = [box.get_window_extent() for box in ax.patches]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    for text in ax.texts:
        corners = text.get_window_extent().corners()
        assert any(box.count_contains(corners) == 4 for box in boxes)
    with pytest.raises(ValueError, match="Lower max_depth"):
        plot.tree(tree, max_depth=None)


def test_partial_dependence_draws_its_numbers():
    X, y = raw_frame()
    forest = RandomForestRegressor(3, random_state=0).fit(X, y)
    features = ["area", "town", "street", ("sold", "size")]
    area, town, street, pair = plot.partial_dependence(forest, X, features, kind="both", n_curves=2)
    area.figure.savefig(io.BytesIO())

    result = cyboost.partial_dependence(forest, X, "area", kind="both")
    assert_allclose(area.lines[0].get_xydata().T, [result.grid_values[0], result.average[0]])
    curves = [line[:, 1] for line in area.collections[0].get_segments()]
    assert_allclose(curves, result.individual[0, [0, -1]])
    at_gap = forest.predict(X.assign(area=np.nan)).mean()
    assert_allclose(area.child_axes[0].lines[0].get_ydata(), at_gap)

    assert texts(town.get_xticklabels()) == ["Ayr", "Ely", "Rye", "Wem", "missing"]
    assert_allclose(town.lines[0].get_ydata(), cyboost.partial_dependence(forest, X, 1).average[0])
    counts = X.street.fillna("missing").value_counts()
    assert counts[texts(street.get_xticklabels())].sum() == counts[:20].sum()

    cells = pair.collections[0].get_array().T
    assert_allclose(cells[:100], cyboost.partial_dependence(forest, X, ["sold", "size"]).average[0])
    assert_allclose(cells[-1, 0], forest.predict(X.assign(sold=None, size="small")).mean())


@pytest.mark.parametrize("method", ["predict_proba", "decision_function"])
def test_partial_dependence_of_the_first_of_two_classes(method):
    X, y = WINE
    model = GradientBoostingClassifier(n_estimators=3).fit(X, np.where(y, "stay", "churn"))
    (ax,) = plot.partial_dependence(model, X, ["proline"], target="churn", response_method=method)
    proline, height = ax.lines[0].get_xydata()[-1]
    outputs = getattr(model, method)(X.assign(proline=proline))
    assert height == pytest.approx(outputs[:, 0].mean() if outputs.ndim == 2 else -outputs.mean())
    assert ax.get_ylabel().endswith("for churn")


def test_importances_name_their_scorer():
    forest = RandomForestClassifier(20, random_state=0).fit(*WINE)
    for scoring, name in ("accuracy", "accuracy"), (make_scorer(accuracy_score), "accuracy_score"):
        result = cyboost.oob_importances(forest, *WINE, scoring=scoring)
        assert plot.importances(forest, result).get_xlabel().startswith(f"fall in {name} when")
    with pytest.raises(TypeError, match="model comes first"):
        plot.importances(result)


def test_partial_dependence_of_classes():
    X, y = WINE
    model = GradientBoostingClassifier(n_estimators=3).fit(X, y)
    expected = cyboost.partial_dependence(model, X, "proline").average
    (ax,) = plot.partial_dependence(model, X, ["proline"])
    assert_allclose([line.get_ydata() for line in ax.lines], expected)
    assert texts(ax.figure.legends[0].get_texts()) == ["0", "1", "2"]
    (ax,) = plot.partial_dependence(model, X, ["proline"], target=2)
    assert_allclose([line.get_ydata() for line in ax.lines], expected[2:])
    with pytest.raises(ValueError, match="`target`"):
        plot.partial_dependence(model, X, [("proline", "hue")])
    with pytest.raises(ValueError, match="target must be one of"):
        plot.partial_dependence(model, X, ["proline"], target="red")
