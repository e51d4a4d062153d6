"""Both boosters beside scikit-learn's and those that bin: whole fits of 100 rounds on one thread.

    python -m benchmarks.boosters [--depths 3 6] [--only TEXT] [--without NAME ...]

Each cell has the least CPU time of a few fits, and the held-out accuracy or R². The libraries take
turns.
"""

import argparse
import time
from statistics import geometric_mean

import lightgbm
import numpy as np
import sklearn.ensemble
import xgboost
from threadpoolctl import threadpool_limits

import cyboost
from benchmarks.data import real_sets

ROUNDS = 100
SECONDS = 2  # after which a library's fit is not repeated
BINNING = ("LightGBM", "XGBoost", "HistGradientBoosting")


def build_models(kind, depth):
    same = {"n_estimators": ROUNDS, "random_state": 0}
    boosted = {"max_depth": depth, "learning_rate": 0.1, **same}
    tree = getattr(cyboost, f"DecisionTree{kind}")(max_depth=depth)
    return {
        "cyboost": getattr(cyboost, f"GradientBoosting{kind}")(**boosted),
        "AdaBoost": getattr(cyboost, f"AdaBoost{kind}")(tree, **same),
        "scikit-learn": getattr(sklearn.ensemble, f"GradientBoosting{kind}")(**boosted),
        "HistGradientBoosting": getattr(sklearn.ensemble, f"HistGradientBoosting{kind}")(
            max_iter=ROUNDS, max_depth=depth, max_leaf_nodes=None, early_stopping=False
        ),
        "LightGBM": getattr(lightgbm, f"LGBM{kind}")(
            num_leaves=2**depth, n_jobs=1, verbose=-1, **boosted
        ),
        "XGBoost": getattr(xgboost, f"XGB{kind}")(tree_method="hist", n_jobs=1, **boosted),
    }


def time_in_turns(models, X, y):
    runs = {name: [] for name in models}
    for _ in range(3):
        for name, model in models.items():
            if sum(runs[name]) < SECONDS:
                start = time.process_time()
                model.fit(X, y)
                runs[name].append(time.process_time() - start)
    return {name: min(seconds) for name, seconds in runs.items()}


def main(depths, only, without):
    ratios = {}
    for kind in ("Regressor", "Classifier"):
        for real in real_sets(kind == "Classifier"):
            if only not in real.path.stem:
                continue
            data = real.make(seed=0, scale=1)
            X, X_test = np.nan_to_num(data.X), np.nan_to_num(data.X_test)  # for scikit-learn
            for depth in depths:
                models = {k: v for k, v in build_models(kind, depth).items() if k not in without}
                seconds = time_in_turns(models, X, data.y)
                cells = (
                    f"{name} {1e3 * seconds[name]:,.0f} ms, {model.score(X_test, data.y_test):.3f}"
                    for name, model in models.items()
                )
                print(f"{real.path.stem}, depth {depth}", *cells, sep=" | ", flush=True)
                peers = {
                    "scikit-learn": seconds.get("scikit-learn"),
                    "the fastest that bins": min(
                        filter(None, map(seconds.get, BINNING)), default=0
                    ),
                }
                for peer, theirs in peers.items():
                    if theirs:
                        ratios.setdefault(peer, []).append(theirs / seconds["cyboost"])
    for peer, found in ratios.items():
        print(f"Against {peer}: {geometric_mean(found):.2f} times, at least {min(found):.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--depths", type=int, nargs="+", default=[3, 6])
    parser.add_argument("--only", default="", help="the sets whose name contains this")
    parser.add_argument("--without", nargs="+", default=[], help="libraries to leave out")
    with threadpool_limits(1):
        main(**vars(parser.parse_args()))
