"""Other engines, serving the trees of a fitted cyboost model. Each gives a function of rows."""

import tempfile
from pathlib import Path

import numpy as np

import cyboost


def as_lightgbm(forest):
    """The text of a LightGBM model whose trees add up to the forest's mean."""
    n_features = forest.n_features_in_
    blocks = [
        {
            **{"version": "v4", "num_class": 1, "label_index": 0, "objective": "regression"},
            "max_feature_idx": n_features - 1,
            "feature_names": [f"f{j}" for j in range(n_features)],
            "feature_infos": ["none"] * n_features,
        }
    ]
    for index, tree in enumerate(each.tree_ for each in forest):
        leaf = tree.children_left < 0
        numbers = np.where(leaf, -np.cumsum(leaf), np.cumsum(~leaf) - 1)
        blocks.append(
            {
                **{"Tree": index, "num_leaves": leaf.sum(), "num_cat": 0},
                "split_feature": tree.feature[~leaf],
                "threshold": tree.threshold[~leaf],
                "decision_type": 8 + 2 * tree.missing_go_to_left[~leaf],
                "left_child": numbers[tree.children_left[~leaf]],
                "right_child": numbers[tree.children_right[~leaf]],
                "leaf_value": tree.value[leaf, 0, 0] / len(forest),
                "leaf_count": tree.n_node_samples[leaf],
                "internal_count": tree.n_node_samples[~leaf],
            }
        )
    lines = (
        "".join(f"{key}={' '.join(map(str, np.ravel(value)))}\n" for key, value in block.items())
        for block in blocks
    )
    return "tree\n" + "\n".join(lines) + "\nend of trees\n"


def onedal(forest, X):
    import daal4py
    import lightgbm

    daal4py.daalinit(1)
    return daal4py.mb.convert_model(lightgbm.Booster(model_str=as_lightgbm(forest))).predict


def lignum(forest, X):
    import lignum

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.txt").write_text(as_lightgbm(forest))
        return lignum.load(f"{folder}/model.txt").predict


def ydf(forest, X):
    import ydf

    model = ydf.from_sklearn(cyboost.to_sklearn(forest))
    return lambda rows: model.predict({"features": rows}, num_threads=1)


def in_onnxruntime(graph):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    return lambda rows: session.run(None, {"X": rows})[0].ravel()


def skl2onnx(model, X):
    import skl2onnx

    options = {"zipmap": False} if hasattr(model, "classes_") else None
    return in_onnxruntime(skl2onnx.to_onnx(cyboost.to_sklearn(model), X[:1], options=options))


def patched(model, X):
    cyboost.patch_sklearn()
    return cyboost.to_sklearn(model).predict


ENGINES = {
    "cyboost": lambda model, X: model.predict,
    "scikit-learn": lambda model, X: cyboost.to_sklearn(model).predict,
    "patched scikit-learn": patched,
    "oneDAL": onedal,
    "lignum": lignum,
    "YDF": ydf,
    "to_onnx": lambda model, X: in_onnxruntime(cyboost.to_onnx(model)),
    "skl2onnx": skl2onnx,
}
