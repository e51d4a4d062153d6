import itertools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from model_zoo import CASES, NAMES, fitted, make, make_rows, target_for
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor, VotingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import cyboost as cb

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

DTYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(int64)": np.int64}


@pytest.fixture
def skl2onnx():
    """It fails to import beside a release of scikit-learn that is too new for it."""
    return pytest.importorskip("skl2onnx", exc_type=ImportError)


@pytest.fixture
def its_own_trees(skl2onnx):
    """Release 1.18 writes booleans for them, which today's protobuf refuses."""
    pytest.importorskip("skl2onnx", minversion="1.20")


def as_input(column, kind):
    if kind == "tensor(string)":
        return np.array([["" if pd.isna(value) else str(value)] for value in column], object)
    if kind == "tensor(int64)":
        return np.array([[-(2**63) if pd.isna(value) else value] for value in column])
    if column.dtype.kind == "M":
        column = (column - pd.Timestamp("1970")) / pd.Timedelta(1, "us")
    return np.asarray(column, DTYPES[kind])[:, None]


def run(exported, X):
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.SerializeToString(), options)
    inputs = session.get_inputs()
    if isinstance(X, pd.DataFrame):
        feed = {
            each.name: as_input(X[name], each.type) for each, name in zip(inputs, X, strict=True)
        }
    else:
        feed = {inputs[0].name: X.astype(DTYPES[inputs[0].type])}
    return session.run(None, feed)


def assert_exported_alike(model, X):
    """The runtime may add the trees in another order, and nothing else may differ."""
    *labels, last = run(cb.to_onnx(model), X)
    if not is_classifier(model):
        wanted = model.predict(X)
        assert_allclose(last, wanted, rtol=0, atol=1e-15 * abs(wanted).max())
        return
    assert labels[0].tolist() == model.predict(X).tolist()
    wanted = model.predict_proba(X)
    if isinstance(wanted, list):
        padded = [np.pad(each, [(0, 0), (0, last.shape[2] - each.shape[1])]) for each in wanted]
        wanted = np.stack(padded, axis=1)
    assert_allclose(last, wanted, rtol=1e-12)


def at_thresholds(model, X):
    """X, and for each split of plain numbers some rows on its threshold and on either side."""
    nodes, schema = model._trees.nodes, model._schema
    splits = nodes[(nodes["left"] != -1) & np.isfinite(nodes["threshold"])]
    splits = splits[~np.isin(splits["feature"], list(schema.columns))].repeat(8)
    parts = [X]
    for direction in (-np.inf, None, np.inf):
        rows = pd.DataFrame(X).iloc[np.arange(len(splits)) % len(X)].reset_index(drop=True)
        for feature in np.unique(splits["feature"]):
            dtype = np.float64 if schema.wide[feature] else np.float32
            own = splits["feature"] == feature
            values = np.where(own, splits["threshold"], 0).astype(dtype)
            values = values if direction is None else np.nextafter(values, dtype(direction))
            column = rows.columns[feature]
            rows[column] = np.where(own, values, rows[column])
        parts.append(rows)
    return pd.concat(parts) if isinstance(X, pd.DataFrame) else np.vstack(parts)


@pytest.mark.parametrize("case", CASES)
def test_onnxruntime_predicts_the_same(case):
    model, X = fitted(case)
    assert_exported_alike(model, at_thresholds(model, X))


def test_the_median_at_exactly_half_the_weight():
    X, y = make_rows("nan")
    model = make("AdaBoostRegressor", n_estimators=6).fit(X, y)
    model.estimator_weights_ = np.full(6, 0.25)
    assert_array_equal(run(cb.to_onnx(model), X)[0], model.predict(X))


@pytest.mark.parametrize(("scale", "shift"), [(1e-300, 0), (1e307, 0), (1, 1e8)])
def test_targets_in_any_unit(scale, shift):
    X, y = make_rows("plain")
    assert_exported_alike(make("RandomForestRegressor").fit(X, abs(y) * scale + shift), X)


@pytest.mark.parametrize("scale", [1e-42, 1e-300, 1e300])
def test_features_in_any_unit(scale):
    X, y = make_rows("nan")
    X[:, 0] *= scale
    model = make("RandomForestRegressor").fit(X, y)
    assert_exported_alike(model, at_thresholds(model, X))


@pytest.mark.parametrize("n_classes", [1, 50])
@pytest.mark.parametrize("name", ["RandomForestClassifier", "AdaBoostClassifier"])
def test_one_class_and_many(name, n_classes):
    X, _ = make_rows("nan")
    assert_exported_alike(make(name, n_estimators=45).fit(X, np.arange(len(X)) % n_classes), X)


@pytest.mark.parametrize("max_depth", [None, 2], ids=["pure leaves", "mixed leaves"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_no_value_in_the_graph_grows_with_the_trees(n_classes, max_depth):
    def widest(n_trees):
        X, signal = make_rows("nan")
        forest = make("RandomForestClassifier", n_estimators=n_trees, max_depth=max_depth)
        forest.fit(X, target_for(forest, signal, n_classes))
        assert_exported_alike(forest, make_rows("nan", seed=1)[0])
        graph = onnx.shape_inference.infer_shapes(cb.to_onnx(forest), strict_mode=True).graph
        assert "TreeEnsemble" in {node.op_type for node in graph.node}
        shapes = (each.type.tensor_type.shape.dim[1:] for each in graph.value_info)
        return max(np.prod([size.dim_value for size in shape]) for shape in shapes)

    assert widest(41) == widest(151)


def test_roots_of_every_shape():
    """Lone leaves, stumps, and roots with one leaf, whose number may be that of the other child."""
    X, y = np.arange(4.0)[:, None], [0.1, 0.1, 0.7, 0.9]
    forest = make("RandomForestRegressor", n_estimators=40).fit(X, y)
    assert {tree.tree_.node_count for tree in forest} == {1, 3, 5}
    assert_exported_alike(forest, X)
    for tree, other in itertools.pairwise(list(forest)):
        forest.estimators_ = [other, tree]
        assert_exported_alike(forest, X)


def test_few_trees_on_many_columns():
    X, y = make_rows("nan")
    X = np.tile(X, 30)
    assert_exported_alike(make("RandomForestRegressor").fit(X, y), X)


def test_a_tree_thousands_of_levels_deep():
    X = np.arange(3000.0)[:, None]
    assert_exported_alike(cb.DecisionTreeClassifier().fit(X, np.arange(3000) % 2), X)


@pytest.mark.parametrize(
    "labels", [[False, True], [1.0, 3.0], np.array([1, 200], "u1"), ["é", "7"]]
)
def test_labels_keep_their_values(labels):
    X = np.array([[0.0], [1.0]])
    assert_exported_alike(cb.DecisionStump().fit(X, labels), X)


@pytest.mark.parametrize(
    ("levels", "others"),
    [
        (["a", "B", "é"], ["c", None]),
        ([3, 1, 2**24 + 1], [2**24, 1.5, None]),
        ([0.1, 0.0, -7.0], [0.1 + 1e-7, -0.0, None]),
        ([True, False], [None]),
        ([2**60, 2**60 + 1, 5], [2**60 + 2, None]),
        (["a", 1, 2.5], ["b", None]),
        ([None, None], [1.0]),
    ],
)
def test_levels_of_every_type_with_unseen_and_missing_ones(levels, others):
    seen = pd.DataFrame({"": pd.Series([*levels, None] * 20, dtype=object)})
    y = np.tile(np.arange(len(levels) + 1.0), 20)
    tree = cb.DecisionTreeRegressor(categorical_features=[0]).fit(seen, y)
    assert_exported_alike(tree, pd.DataFrame({"": pd.Series(levels + others, dtype=object)}))


@pytest.mark.parametrize("by_group", [False, True])
def test_a_column_of_ids_alone_takes_text(by_group):
    shops = [f"shop {row % 200 if by_group else row}" for row in range(1000)]
    X = pd.DataFrame({"shop": shops, "x": np.random.default_rng(0).random(1000, np.float32)})
    model = cb.RandomForestRegressor(3).fit(X, X["x"], groups=shops if by_group else None)
    assert not len(model.categories_[0])
    assert_exported_alike(model, X)


def rows_with_levels(n_levels, seed):
    """Two columns of text and one of numbers, with levels up to `n_levels` and missing ones."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, n_levels, (400, 3))
    X = pd.DataFrame({name: codes[:, j].astype(str) for j, name in enumerate("ab")}).radd("L")
    X = X.assign(c=pd.Categorical(codes[:, 2]), size=rng.normal(size=400).astype("f4"))
    gaps = rng.random(X.shape) < 0.1
    return X.mask(gaps), np.sin(5.0 * codes).sum(1) + gaps[:, 0] + 1


@pytest.mark.parametrize("n_levels", [[2, 5, 30], [40, 100, 9]], ids=str)
@pytest.mark.parametrize("name", NAMES)
def test_splits_by_sets_and_by_scores(name, n_levels):
    (X, signal), model = rows_with_levels(n_levels, 0), make(name)
    model.fit(X, target_for(model, signal))
    assert_exported_alike(model, rows_with_levels(np.add(n_levels, 2), 1)[0])


def test_a_forest_with_more_tables_than_one_node_takes():
    X, signal = rows_with_levels([40, 50, 60], 0)
    forest = make("RandomForestClassifier", n_estimators=140)
    forest.fit(X, target_for(forest, signal))
    assert sum(node.op_type == "TreeEnsemble" for node in cb.to_onnx(forest).graph.node) > 1
    assert_exported_alike(forest, rows_with_levels([45, 50, 60], 1)[0])


@pytest.mark.needs_sklearn_1_10
@pytest.mark.parametrize("kind", [RandomForestRegressor, ExtraTreesRegressor])
def test_the_sets_and_hashes_of_scikit_learn(kind):
    theirs = kind(3, categorical_features=["a", "b", "c"], random_state=0)
    forest = cb.from_sklearn(theirs.fit(*rows_with_levels([5, 40, 100], 0)))
    assert_exported_alike(forest, rows_with_levels([7, 45, 110], 1)[0])


def test_levels_that_a_warm_start_added():
    forest = make("RandomForestRegressor", warm_start=True).fit(*rows_with_levels([5, 20, 40], 0))
    forest.set_params(n_estimators=8).fit(*rows_with_levels([9, 50, 60], 1))
    assert_exported_alike(forest, rows_with_levels([11, 55, 65], 2)[0])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_levels", [12, 60])
def test_skl2onnx_with_sets_and_scores(n_levels, dtype, skl2onnx):
    def rows(n_levels, seed):
        X, signal = rows_with_levels([2, 2, n_levels], seed)
        return X[["c", "size"]].astype(float).to_numpy(dtype), signal

    forest = make("RandomForestRegressor", categorical_features=[0]).fit(*rows(n_levels, 0))
    X, _ = rows(n_levels + 3, 1)
    assert_allclose(run(skl2onnx.to_onnx(forest, X[:1]), X)[0].ravel(), forest.predict(X), 1e-7)


def test_inputs_and_outputs():
    def signature(case):
        graph = cb.to_onnx(fitted(case)[0]).graph
        return [
            (each.name, each.type.tensor_type.elem_type) for each in [*graph.input, *graph.output]
        ]

    single, double, text = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.STRING
    assert signature("AdaBoostRegressor-nan") == [("X", single), ("prediction", double)]
    assert signature("AdaBoostRegressor-wide") == [("X", double), ("prediction", double)]
    assert signature("DecisionStump-frame") == [
        ('a "size"\n/ m²', single),
        ("when", double),
        ("label", double),
        ("$", text),
        ("label_", text),
        ("probabilities", double),
    ]


def test_what_is_refused():
    with pytest.raises(NotFittedError):
        cb.to_onnx(cb.DecisionStump())
    with pytest.raises(ValueError, match="external"):
        cb.to_onnx(make("AdaBoostRegressor", native=False).fit(*make_rows("plain")))
    X = pd.DataFrame({"code": pd.Categorical([7, "7"])})
    with pytest.raises(ValueError, match=r"'code'.*spelled alike"):
        cb.to_onnx(cb.DecisionTreeRegressor().fit(X, [0, 1]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", NAMES)
def test_at_the_end_of_a_pipeline(name, dtype, skl2onnx):
    (X, signal), model = make_rows("nan"), make(name)
    X = X.astype(dtype)
    pipeline = make_pipeline(StandardScaler(), model).fit(X, target_for(model, signal))
    options = {id(model): {"zipmap": False}} if is_classifier(model) else None
    *labels, last = run(skl2onnx.to_onnx(pipeline, X[:1], options=options), X)
    assert last.dtype == dtype
    # skl2onnx's scaler rounds differently from scikit-learn's, which can cross a threshold.
    (scaled,) = run(skl2onnx.to_onnx(pipeline[0], X[:1]), X)
    if labels:
        assert_array_equal(labels[0], model.predict(scaled))
    wanted = model.predict_proba(scaled) if labels else model.predict(scaled)[:, None]
    assert_allclose(last, wanted, rtol=1e-7)


def test_a_pipeline_from_a_frame_with_the_default_zipmap(skl2onnx):
    X, signal = make_rows("plain")
    X = pd.DataFrame({"size": X[:, 0].astype("f4"), "kind": X[:, 3].astype(str).astype(object)})
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    pipeline = make_pipeline(encoder, make("RandomForestClassifier")).fit(X, signal > 1)
    kinds = skl2onnx.common.data_types
    inputs = [
        ("size", kinds.FloatTensorType([None, 1])),
        ("kind", kinds.StringTensorType([None, 1])),
    ]
    labels, maps = run(skl2onnx.convert_sklearn(pipeline, initial_types=inputs), X)
    assert_array_equal(labels, pipeline.predict(X))
    assert_allclose(pd.DataFrame(maps)[[0, 1]], pipeline.predict_proba(X), rtol=1e-7)


def test_skl2onnx_with_categories_and_inside_a_meta_estimator(skl2onnx):
    X, y = make_rows("nan")
    X = X.astype(np.float32)
    members = [
        ("a", make("AdaBoostRegressor", categorical_features=[3])),
        ("b", make("ExtraTreesRegressor")),
    ]
    voting = VotingRegressor(members).fit(X, y)
    cb.register_with_skl2onnx()
    assert_allclose(
        run(skl2onnx.to_onnx(voting, X[:1]), X)[0].ravel(), voting.predict(X), atol=1e-6
    )


@pytest.mark.parametrize("ml_opset", [1, 3])
@pytest.mark.usefixtures("its_own_trees")
def test_skl2onnx_beside_its_own_trees(ml_opset, skl2onnx):
    X, y = make_rows("plain")
    X = X.astype(np.float32)
    members = [("a", make("RandomForestRegressor")), ("b", RandomForestRegressor(3))]
    voting = VotingRegressor(members).fit(X, y)
    cb.register_with_skl2onnx()
    exported = skl2onnx.to_onnx(voting, X[:1], target_opset={"": 15, "ai.onnx.ml": ml_opset})
    assert_allclose(run(exported, X)[0].ravel(), voting.predict(X), atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"zipmap": "columns"},
        {"nocl": True},
        {"zipmap": False, "nocl": True},
        {"zipmap": False, "output_class_labels": True},
        {"zipmap": False, "raw_scores": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("labels", [[4, 7], ["a", "b", "c"]], ids=str)
@pytest.mark.usefixtures("its_own_trees")
def test_options_give_the_outputs_that_they_give_for_scikit_learn(labels, options, skl2onnx):
    X, signal = make_rows("plain")
    X, y = X.astype(np.float32), np.array(labels)[np.digitize(signal, [1, 2]) % len(labels)]
    ours = make("AdaBoostClassifier" if "raw_scores" in options else "RandomForestClassifier")
    ours.fit(X, y)
    got, wanted = (skl2onnx.to_onnx(m, X[:1], options=options) for m in (ours, cb.to_sklearn(ours)))
    assert [each.name for each in got.graph.output] == [each.name for each in wanted.graph.output]
    for ours, theirs in zip(run(got, X), run(wanted, X), strict=True):
        pd.testing.assert_frame_equal(pd.DataFrame(ours), pd.DataFrame(theirs), atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "name", ["RandomForestClassifier", "AdaBoostClassifier", "GradientBoostingClassifier"]
)
def test_skl2onnx_with_a_classifier_inside_a_meta_estimator(name, n_classes, skl2onnx):
    (X, signal), model = make_rows("nan"), make(name)
    X = X.astype(np.float32)
    calibrated = CalibratedClassifierCV(model, cv=2).fit(X, target_for(model, signal, n_classes))
    cb.register_with_skl2onnx()
    exported = skl2onnx.to_onnx(calibrated, X[:1], options={id(calibrated): {"zipmap": False}})
    assert_allclose(run(exported, X)[1], calibrated.predict_proba(X), atol=1e-6)


def test_skl2onnx_refuses_float32_for_a_wide_column(skl2onnx):
    model, X = fitted("RandomForestRegressor-wide")
    with pytest.raises(ValueError, match="DoubleTensorType"):
        skl2onnx.to_onnx(model, X[:1].astype(np.float32))
    assert_allclose(run(skl2onnx.to_onnx(model, X[:1]), X)[0].ravel(), model.predict(X), rtol=1e-13)


def test_the_first_conversion_needs_no_registration_and_importing_no_onnx(skl2onnx):
    script = """
import sys, numpy as np, cyboost
assert "onnx" not in sys.modules
import skl2onnx
from sklearn.pipeline import make_pipeline
X = np.eye(2, dtype="f4")
pipeline = make_pipeline(cyboost.DecisionStump()).fit(X, [0, 1])
for _ in range(2):
    print([output.name for output in skl2onnx.to_onnx(pipeline, X).graph.output])
"""
    printed = subprocess.check_output([sys.executable, "-P", "-c", script], text=True)
    assert printed.splitlines() == ["['output_label', 'output_probability']"] * 2
