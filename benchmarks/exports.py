"""ONNX exports in onnxruntime: python benchmarks/exports.py FOLDER

Each is timed in turns with skl2onnx's graph of the same trees, as CPU time on one thread. FOLDER
holds the Parquet files of `CASES`.
"""

import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import skl2onnx
from sklearn.base import is_classifier

import cyboost as cb

CASES = [
    ("california", "regression forest", cb.RandomForestRegressor()),
    ("california", "regression forest, depth 6", cb.RandomForestRegressor(max_depth=6)),
    ("california", "AdaBoost.R2", cb.AdaBoostRegressor()),
    ("california", "gradient boosting", cb.GradientBoostingRegressor()),
    ("spambase", "gradient boosting", cb.GradientBoostingClassifier()),
    ("spambase", "forest, 2 classes", cb.RandomForestClassifier()),
    ("spambase", "tree, 2 classes, depth 5", cb.DecisionTreeClassifier(max_depth=5)),
    ("spambase", "boosted stumps", cb.AdaBoostClassifier()),
    ("letter", "forest, 26 classes", cb.RandomForestClassifier()),
    ("letter", "forest, 26 classes, depth 6", cb.RandomForestClassifier(max_depth=6)),
]
TRAINING_ROWS, BATCH = 3_000, 10_000


def start_session(exported):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(exported.SerializeToString(), options)


def least_seconds(sessions, X, n_calls):
    times = np.empty((5, len(sessions)))
    for turn, at in np.ndindex(times.shape):
        start = time.process_time()
        for _ in range(n_calls):
            sessions[at].run(None, {"X": X})
        times[turn, at] = time.process_time() - start
    return times.min(axis=0) / n_calls


def main(folder):
    print("| | skl2onnx, batch | `to_onnx` | in a Pipeline | skl2onnx, one row | `to_onnx` |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, title, model in CASES:
        rows = pd.read_parquet(folder / f"{name}.parquet").dropna()
        rows = rows.sample(TRAINING_ROWS + BATCH, replace=True, random_state=0)
        y = rows.pop("target").to_numpy()
        X = np.ascontiguousarray(rows.select_dtypes("number"), np.float32)
        options = None
        if is_classifier(model):
            y, options = np.unique(y, return_inverse=True)[1], {"zipmap": False}
        model.set_params(random_state=0).fit(X[:TRAINING_ROWS], y[:TRAINING_ROWS])
        theirs = skl2onnx.to_onnx(cb.to_sklearn(model), X[:1], options=options)
        in_pipeline = skl2onnx.to_onnx(model, X[:1], options=options)
        sessions = [start_session(each) for each in (theirs, cb.to_onnx(model), in_pipeline)]
        batch = 1e3 * least_seconds(sessions, X[TRAINING_ROWS:], 1)
        row = 1e6 * least_seconds(sessions[:2], X[:1], 200)
        cells = [f"{each:.1f} ms" for each in batch] + [f"{each:.0f} µs" for each in row]
        print(f"| {name}, {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
