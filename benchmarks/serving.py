"""Prediction at every depth, beside engines that serve the same trees: python -m benchmarks.serving

100 trees are fitted on 10,000 rows of each real regression set, and a batch is 10,000 rows. oneDAL
and lignum get the trees as a LightGBM file, and YDF from scikit-learn. A time is the median of five
runs on one thread, taken in turns. A cell has a peer's time over cyboost's.
"""

import tempfile
from collections import deque
from functools import partial
from pathlib import Path
from time import perf_counter

import daal4py
import lightgbm
import lignum
import numpy as np
import ydf

import cyboost
from benchmarks.data import real_sets

DEPTHS = (3, 6, 8, 10, 14, None)
ROWS, SINGLE_ROWS, TURNS = 10_000, 1000, 5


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


def medians_in_turns(calls):
    times = np.empty((1 + TURNS, len(calls)))
    for turn, at in np.ndindex(times.shape):
        start = perf_counter()
        calls[at]()
        times[turn, at] = perf_counter() - start
    return np.median(times[1:], axis=0)


def compare(forest, X):
    """The times of a batch in cyboost, oneDAL and YDF, and of one row in cyboost and lignum."""
    text, rows = as_lightgbm(forest), [X[i : i + 1] for i in range(SINGLE_ROWS)]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.txt").write_text(text)
        theirs = lignum.load(f"{folder}/model.txt")
    np.testing.assert_allclose(theirs.predict(X), forest.predict(X), rtol=1e-9, atol=1e-9)
    onedal = daal4py.mb.convert_model(lightgbm.Booster(model_str=text))
    yggdrasil = ydf.from_sklearn(cyboost.to_sklearn(forest))
    batches = [partial(model.predict, X) for model in (forest, onedal)]
    batches.append(partial(yggdrasil.predict, {"features": X}, num_threads=1))
    singles = [lambda m=model: deque(map(m.predict, rows), 0) for model in (forest, theirs)]
    return *medians_in_turns(batches), *medians_in_turns(singles) / SINGLE_ROWS


def main():
    daal4py.daalinit(1)
    sets = [real.make(0, 1) for real in real_sets(classification=False)]
    sets = [data for data in sets if len(data.y) >= ROWS]
    print("| Depth | Batch | oneDAL | YDF | One row | lignum |\n|---|--:|--:|--:|--:|--:|")
    for depth in DEPTHS:
        results = []
        for data in sets:
            forest = cyboost.RandomForestRegressor(max_depth=depth, random_state=0)
            forest.fit(data.X[:ROWS], data.y[:ROWS])
            rows = np.resize(data.X_test.astype(np.float32), (ROWS, data.X.shape[1]))
            results.append(compare(forest, rows))
        batch, onedal, yggdrasil, row, theirs = np.transpose(results)
        leads = [f"{r.min():.1f}-{r.max():.1f}" for r in (onedal / batch, yggdrasil / batch)]
        print(
            f"| {depth or 'full'} | {1e3 * np.median(batch):.2g} ms | {' | '.join(leads)} | "
            f"{1e6 * np.median(row):.1f} µs | {min(theirs / row):.1f}-{max(theirs / row):.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
