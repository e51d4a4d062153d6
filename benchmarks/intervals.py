"""Coverage of prediction intervals on real data.

    python benchmarks/intervals.py FOLDER

FOLDER holds NAME.parquet for each data set, with the label in the column "target".
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from cyboost import RandomForestRegressor

DATASETS = ["california", "protein", "bike"]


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


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--datasets", nargs="+", default=DATASETS)
    parser.add_argument("--coverage", type=float, default=0.9)
    arguments = parser.parse_args()
    for name in arguments.datasets:
        X = pd.read_parquet(arguments.folder / f"{name}.parquet")
        y = X.pop("target").to_numpy(float)
        report_coverage(name, X, y, arguments.coverage)


if __name__ == "__main__":
    main()
