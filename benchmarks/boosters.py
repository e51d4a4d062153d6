"""Both boosters beside scikit-learn's and those that bin: whole fits of 100 rounds.

    python -m benchmarks.boosters [real] [noisy] [growth] [threads] [--only TEXT] [--without NAME]

    real      the real sets, on one thread
    noisy     1,000,000 and 4,000,000 rows by 24, with 15% of the labels wrong
    growth    the time for ten times the rows, with a strong signal and with none
    threads   two threads beside one, on 1,000,000 noisy rows

A cell has the least time of a few fits, and the held-out accuracy or R². The libraries take turns.
On one thread it is CPU time. With K classes, a round of AdaBoost is one tree and of the others K.
"""

import argparse
import time
from collections import defaultdict
from dataclasses import replace
from importlib import import_module
from statistics import geometric_mean

import numpy as np
import sklearn.ensemble
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits

import cyboost
from benchmarks.data import TEST_ROWS, real_sets, scaled, split

ROUNDS = 100
SECONDS = 3  # after which a library's fit is not repeated
OURS = ("cyboost", "AdaBoost")
BINNING = ("LightGBM", "XGBoost", "HistGradientBoosting")
LIBRARIES = (*OURS, "scikit-learn", *BINNING)
NOISY_ROWS = (1_000_000, 4_000_000)
GROWTH_ROUNDS = 20


def build_model(name, kind, depth, rounds=ROUNDS, n_threads=1):
    """`cyboost` is its gradient boosting. A depth of 1 makes AdaBoost's trees stumps."""
    same = {"n_estimators": rounds, "random_state": 0}
    boosted = {"max_depth": depth, "learning_rate": 0.1, **same}
    if name == "cyboost":
        return getattr(cyboost, f"GradientBoosting{kind}")(n_jobs=n_threads, **boosted)
    if name == "AdaBoost":
        tree = getattr(cyboost, f"DecisionTree{kind}")(max_depth=depth)
        return getattr(cyboost, f"AdaBoost{kind}")(tree, n_jobs=n_threads, **same)
    if name == "scikit-learn":
        return getattr(sklearn.ensemble, f"GradientBoosting{kind}")(**boosted)
    if name == "HistGradientBoosting":
        return getattr(sklearn.ensemble, f"HistGradientBoosting{kind}")(
            max_iter=rounds, max_depth=depth, max_leaf_nodes=None, early_stopping=False
        )
    if name == "LightGBM":
        return getattr(import_module("lightgbm"), f"LGBM{kind}")(
            num_leaves=2**depth, n_jobs=1, verbose=-1, **boosted
        )
    return getattr(import_module("xgboost"), f"XGB{kind}")(tree_method="hist", n_jobs=1, **boosted)


def time_in_turns(models, X, y, clock=time.process_time):
    runs = {name: [] for name in models}
    for _ in range(3):
        for name, model in models.items():
            if sum(runs[name]) < SECONDS:
                start = clock()
                model.fit(X, y)
                runs[name].append(clock() - start)
    return {name: min(seconds) for name, seconds in runs.items()}


def time_and_print(title, names, kind, depth, data, rounds=ROUNDS):
    """Return each library's seconds, and the number of rounds after which AdaBoost stopped."""
    models = {name: build_model(name, kind, depth, rounds) for name in names}
    seconds = time_in_turns(models, data.X, data.y)
    cells = (
        f"{name} {1e3 * seconds[name]:,.0f} ms, {model.score(data.X_test, data.y_test):.3f}"
        for name, model in models.items()
    )
    print(f"{title}, depth {depth}", *cells, sep=" | ", flush=True)
    return seconds, len(models["AdaBoost"].estimators_) if "AdaBoost" in models else rounds


def compare(sets, names, depths):
    """Print each of the (title, kind, data), and then how many times as fast our boosters are."""
    ratios = defaultdict(list)
    peers = [name for name in names if name in BINNING]
    for title, kind, data in sets:
        for depth in depths:
            seconds, rounds = time_and_print(title, names, kind, depth, data)
            theirs = dict.fromkeys(OURS, seconds)
            if rounds < ROUNDS and peers:  # then its peers do no more rounds either
                shorter = f"{title}, AdaBoost's {rounds} rounds"
                theirs["AdaBoost"] = time_and_print(shorter, peers, kind, depth, data, rounds)[0]
            for ours in (name for name in OURS if name in names and peers):
                fastest = min(theirs[ours][peer] for peer in peers)
                ratios[ours, "the fastest that bins"].append(fastest / seconds[ours])
            if {"cyboost", "scikit-learn"} <= set(names):
                ratios["cyboost", "scikit-learn"].append(
                    seconds["scikit-learn"] / seconds["cyboost"]
                )
    for (ours, peer), found in ratios.items():
        each = " ".join(f"{ratio:.2f}" for ratio in found)
        mean = geometric_mean(found)
        print(f"{ours} against {peer}: {mean:.2f} times, at least {min(found):.2f} ({each})")


def noisy_data(n_rows, wrong=0.15):
    X, y = make_classification(
        n_rows + TEST_ROWS, 24, n_informative=12, flip_y=2 * wrong, random_state=0
    )
    return split(X.astype(np.float32), y, n_rows)


def real(names, depths, only, scale):
    def each():
        for kind in ("Regressor", "Classifier"):
            for recipe in real_sets(kind == "Classifier"):
                if only in recipe.path.stem:
                    data = recipe.make(seed=0, scale=scale)
                    X, X_test = (
                        np.nan_to_num(data.X),
                        np.nan_to_num(data.X_test),
                    )  # for scikit-learn
                    yield recipe.path.stem, kind, replace(data, X=X, X_test=X_test)

    compare(each(), names, depths)


def noisy(names, depths, only, scale):
    """scikit-learn's exact booster would take hours."""
    sizes = [scaled(n_rows, scale) for n_rows in NOISY_ROWS if only in str(n_rows)]
    sets = ((f"{n_rows:,} noisy rows", "Classifier", noisy_data(n_rows)) for n_rows in sizes)
    compare(sets, [name for name in names if name != "scikit-learn"], depths)


def growth(names, depths, only, scale):
    """A few rounds, since the cost of a round is what might grow faster than the rows."""
    models = {
        f"{name}, depth {depth}": build_model(name, "Classifier", depth, GROWTH_ROUNDS)
        for name in OURS
        for depth in ([1, *depths] if name == "AdaBoost" else depths)
        if name in names
    }
    models["forest of 3, depth 6"] = cyboost.RandomForestClassifier(3, max_depth=6, random_state=0)
    for n_rows in (scaled(n_rows, scale) for n_rows in NOISY_ROWS if only in str(n_rows)):
        data = noisy_data(n_rows, wrong=0)
        for signal, y in ("strong", data.y), ("no", np.random.default_rng(0).permutation(data.y)):
            few = time_in_turns(models, data.X[: n_rows // 10], y[: n_rows // 10])
            many = time_in_turns(models, data.X, y)
            cells = (f"{name}: {many[name]:.2f} s, {many[name] / few[name]:.1f}" for name in models)
            print(f"{n_rows:,} rows over a tenth, {signal} signal", *cells, sep=" | ", flush=True)


def threads(names, depths, only, scale):
    data = noisy_data(scaled(NOISY_ROWS[0], scale))
    for name in (name for name in OURS if name in names):
        for depth in depths:
            models = {n: build_model(name, "Classifier", depth, n_threads=n) for n in (1, 2)}
            one, two = time_in_turns(models, data.X, data.y, time.perf_counter).values()
            print(
                f"{name}, depth {depth}: {one:.2f} s, on two threads {two:.2f} s, {one / two:.2f}"
            )


PARTS = {part.__name__: part for part in (real, noisy, growth, threads)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: all)")
    add("--depths", type=int, nargs="+", default=[3, 6])
    add("--only", default="", help="the sets whose name, or number of rows, contains this")
    add("--without", nargs="+", default=[], choices=LIBRARIES, help="libraries to leave out")
    add("--scale", type=float, default=1.0, help="multiply the numbers of rows, for a quick try")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"no part is named {min(unknown)!r}; choose from {', '.join(PARTS)}")
    libraries = [name for name in LIBRARIES if name not in given.without]
    for package in {"LightGBM", "XGBoost"} & set(libraries):
        import_module(package.lower())  # before the limit, which reaches only what is loaded
    with threadpool_limits(1):
        for part in given.parts or PARTS:
            PARTS[part](libraries, given.depths, given.only, given.scale)
