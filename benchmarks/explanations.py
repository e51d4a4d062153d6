"""Explanations against their peers: python -m benchmarks.explanations [TEXT]

CPU microseconds for one row and one tree, on one thread, for the lines that have TEXT in their
name. The forests are fitted to 10,000 rows of Friedman's first problem with 20 features. Every
peer gets the same trees, and its answer is checked against cyboost's. Setting a peer up is not
timed. One whose time is in proportion to the rows gets only as many as give a steady rate.

The peers are shap, woodelf-explainer, xgboost and shapiq. The last two became much faster in
releases that need Python 3.12.
"""

import json
import sys
import time
import warnings
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO

import numpy as np
import pandas as pd
import shap
import shapiq
import woodelf
import xgboost
from sklearn import inspection
from sklearn.datasets import make_friedman1
from threadpoolctl import threadpool_limits

import cyboost

N_TRAINING, N_FEATURES = 10_000, 20
TREES = {6: 8, 8: 4, None: 1}  # by depth
# What is computed, for how many rows, and against how many background rows.
CASES = [
    *[("plain", n_rows, 0) for n_rows in (20, 1000, 100_000)],
    ("interactions", 1000, 0),
    *[("background", *sizes) for sizes in [(20, 100), (1000, 100), (10_000, 100), (1000, 1000)]],
]
STEADY_SECONDS = 0.2
PEERS = ["shap", "woodelf", "XGBoost", "shapiq"]
# At full depth woodelf takes seconds for each tree before the first row, and minutes for many.
DEEP_WOODELF = {("plain", 1000), ("background", 10_000)}


def as_xgboost(forest, X):
    """The same trees, whose nodes XGBoost numbers level by level."""
    options = {"nthread": 1, "base_score": 0}
    booster = xgboost.train(options, xgboost.DMatrix(X[:9], np.zeros(9)), len(forest))
    model = json.loads(booster.save_raw("json"))
    for saved, member in zip(
        model["learner"]["gradient_booster"]["model"]["trees"], forest, strict=True
    ):
        tree, order, parents = member.tree_, [0], [2**31 - 1]
        for place, node in enumerate(order):
            if tree.children_left[node] >= 0:
                order += [tree.children_left[node], tree.children_right[node]]
                parents += [place, place]
        places = np.append(np.argsort(order), -1)
        left, values = places[tree.children_left[order]], tree.value[order, 0, 0] / len(forest)
        # It goes left below its threshold, and not at it.
        rounded = tree.threshold[order].astype(np.float32)
        above = np.where(rounded > tree.threshold[order], rounded, np.nextafter(rounded, np.inf))
        arrays = {
            "left_children": left,
            "right_children": places[tree.children_right[order]],
            "parents": np.array(parents),
            "split_indices": tree.feature[order].clip(0),
            "split_conditions": np.where(left < 0, values, above),
            "base_weights": values,
            "sum_hessian": tree.weighted_n_node_samples[order],
            "loss_changes": 0.0 * left,
            "default_left": 0 * left,
            "split_type": 0 * left,
        }
        saved |= {name: array.tolist() for name, array in arrays.items()}
        saved["tree_param"]["num_nodes"] = str(len(order))
    booster.load_model(bytearray(json.dumps(model).encode()))
    booster.set_param(options)
    return booster


def make_peer(name, forest, what, background, X):
    """A function of rows, and one from its result to the first feature's values, or two's."""
    theirs, pairs = cyboost.to_sklearn(forest), what == "interactions"

    def first(values):
        return values[:, 0, 1] if pairs else values[:, 0]

    if name == "shap":
        masker = None if background is None else shap.maskers.Independent(background, 10**9)
        explainer = shap.TreeExplainer(theirs, masker)
        plain = partial(explainer.shap_values, check_additivity=False)
        return explainer.shap_interaction_values if pairs else plain, first
    if name == "woodelf":
        frame = None if background is None else pd.DataFrame(background)
        explainer = woodelf.WoodelfExplainer(theirs, frame)
        method = explainer.shap_interaction_values if pairs else explainer.shap_values
        return lambda rows: method(pd.DataFrame(rows), verbose=False), first
    if name == "XGBoost":
        wanted = {"pred_interactions" if pairs else "pred_contribs": True}
        predict = partial(as_xgboost(forest, X).predict, **wanted)
        return lambda rows: predict(xgboost.DMatrix(rows, nthread=1)), first
    options = {"max_order": 2, "index": "SII"} if pairs else {}
    if background is not None:  # or it would call woodelf
        options = {"mode": "interventional", "reference_dataset": background, "backend": "shapiq"}
    explain = shapiq.TreeExplainer(theirs, **options).explain_X
    return explain, lambda batch: batch.values[0, 1] / 2 if pairs else batch.values[(0,)]


def seconds_a_row(call, rows, may_sample=False):
    """And the result. A quick call is repeated, so that its first run does not count."""
    size, least, spent = min(20, len(rows)) if may_sample else len(rows), np.inf, 0
    for _ in range(12):
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()):  # progress bars
            start = time.process_time()
            result = call(rows[:size])
            seconds = time.process_time() - start
        least, spent = min(least, seconds / size), spent + seconds
        if spent > 2 * STEADY_SECONDS:
            break
        size = min(4 * size, len(rows))
    return least, result


def time_shap(forest, X, what, n_rows, n_others):
    rows, background = X[N_TRAINING:][:n_rows], X[:n_others] if n_others else None
    ours = partial(cyboost.shap_values, forest, background=background)
    if what == "interactions":
        ours = partial(cyboost.shap_interaction_values, forest)
    seconds, result = seconds_a_row(ours, rows)
    expected = result.values[:, 0, 1] if what == "interactions" else result.values[:, 0]
    times = {"cyboost": seconds}
    for name in PEERS:
        if name == "XGBoost" and n_others:
            continue
        if name == "woodelf" and forest.max_depth is None and (what, n_rows) not in DEEP_WOODELF:
            continue
        call, first = make_peer(name, forest, what, background, X)
        times[name], result = seconds_a_row(call, rows, may_sample=name != "woodelf")
        found = first(result)
        if np.quantile(abs(found - expected[: len(found)]), 0.9) > 1e-3:
            raise AssertionError(f"{name} gives other values than cyboost.")
    return times


def time_dependence(forest, X, kind):
    """scikit-learn predicts once for each point, so it gets a hundredth of them."""
    options = {"features": [0, 1], "kind": kind}
    ours, _ = seconds_a_row(partial(cyboost.partial_dependence, forest, **options), X)
    brute = partial(inspection.partial_dependence, cyboost.to_sklearn(forest), method="brute")
    theirs, _ = seconds_a_row(partial(brute, grid_resolution=10, **options), X)
    return {"cyboost": ours, "scikit-learn": 100 * theirs}


def show(name, times, columns, n_trees):
    cells = []
    for column in ["cyboost", *columns]:
        seconds = times.get(column)
        cell = "" if seconds is None else f"{float(f'{1e6 * seconds / n_trees:.3g}'):,g}"
        if seconds is not None and column != "cyboost":
            lead = seconds / times["cyboost"]
            cell += f" **{lead:,.{int(lead < 10)}f}\N{MULTIPLICATION SIGN}**"
        cells.append(cell)
    print(f"| {name} |", *(f"{cell} |" for cell in cells), flush=True)


def show_heading(columns):
    print("\n| µs a row and tree | cyboost |", *(f"{column} |" for column in columns))
    print("|---|" + "--:|" * (1 + len(columns)))


def main(wanted=""):
    warnings.simplefilter("ignore")
    X, y = make_friedman1(N_TRAINING + 100_000, N_FEATURES, noise=1, random_state=0)
    X = X.astype(np.float32)

    def fit(n_trees, depth):
        forest = cyboost.RandomForestRegressor(n_trees, max_depth=depth, random_state=0)
        return forest.fit(X[:N_TRAINING], y[:N_TRAINING])

    show_heading(PEERS)
    for depth, n_trees in TREES.items():
        forest = fit(n_trees, depth)
        for what, n_rows, n_others in CASES:
            name = f"{f'depth {depth}' if depth else 'full depth'}, {what}, {n_rows:,} rows"
            name += f" against {n_others:,}" if n_others else ""
            if wanted in name:
                show(name, time_shap(forest, X, what, n_rows, n_others), PEERS, n_trees)
    show_heading(["scikit-learn"])
    for kind in "average", "both":
        if wanted in (name := f'depth 8, partial dependence on 100 by 100 points, kind="{kind}"'):
            show(name, time_dependence(fit(50, 8), X[:1000], kind), ["scikit-learn"], 50)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:2])
