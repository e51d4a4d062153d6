"""Coverage of prediction intervals on real data, and the speed of quantiles beside quantile-forest.

    python benchmarks/intervals.py FOLDER [--speed]

FOLDER holds NAME.parquet for each data set, with the label in the column "target".
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, train_test_split

from cyboost import RandomForestRegressor

DATASETS = ["california", "protein", "bike"]
LEVELS = [0.05, 0.5, 0.95]


def report_coverage(name, X, y, coverage):
    """Every row is held out once, in four folds."""
    predictions, bounds, raw_bounds = np.empty(len(y)), np.empty((len(y), 2)), np.empty((len(y), 2))
    for train, test in KFold(4, shuffle=True, random_state=0).split(X):
        forest = RandomForestRegressor(quantiles=True, random_state=0).fit(X.iloc[train], y[train])
        rows = X.iloc[test]
        predictions[test] = forest.predict(rows)
        bounds[test] = forest.predict_interval(rows, coverage)
        raw_bounds[test] = forest.predict_quantiles(rows, [(1 - coverage) / 2, (1 + coverage) / 2])
    bottom, top = np.array_split(np.argsort(predictions), 5)[::4]
    for method, (lower, upper) in {"interval": bounds.T, "quantiles": raw_bounds.T}.items():
        inside = (lower <= y) & (y <= upper)
        print(
            f"{name:11} {method:10} covers {inside.mean():.1%}, "
            f"top fifth {inside[top].mean():.1%}, bottom fifth {inside[bottom].mean():.1%}, "
            f"mean width {np.mean(upper - lower):.3g}"
        )


def seconds(call, *arguments):
    start = time.process_time()
    call(*arguments)
    return time.process_time() - start


def report_speed(name, X, y):
    from quantile_forest import RandomForestQuantileRegressor

    X = pd.get_dummies(X).to_numpy(np.float32)
    X_train, X_test, y_train, _ = train_test_split(X, y, random_state=0)
    ours = RandomForestRegressor(quantiles=True, random_state=0)
    theirs = RandomForestQuantileRegressor(random_state=0)
    fit = seconds(theirs.fit, X_train, y_train) / seconds(ours.fit, X_train, y_train)
    their_predict, our_predict = (
        min(seconds(predict, X_test, LEVELS) for _ in range(3))
        for predict in (theirs.predict, ours.predict_quantiles)
    )
    print(
        f"{name:11} vs quantile-forest: fit {fit:.1f}x, predict {their_predict / our_predict:.1f}x"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--datasets", nargs="+", default=DATASETS)
    parser.add_argument("--coverage", type=float, default=0.9)
    parser.add_argument("--speed", action="store_true", help="time quantiles on one thread instead")
    arguments = parser.parse_args()
    for name in arguments.datasets:
        X = pd.read_parquet(arguments.folder / f"{name}.parquet")
        y = X.pop("target").to_numpy(float)
        if arguments.speed:
            report_speed(name, X, y)
        else:
            report_coverage(name, X, y, arguments.coverage)


if __name__ == "__main__":
    main()
