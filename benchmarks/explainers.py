"""SHAP values of a fitted cyboost forest, by each library.

Each gives a function of rows, and one from its result to the first feature's values or, with
`pairs`, the first two features' interaction.
"""

import json
from functools import partial

import numpy as np
import pandas as pd

import cyboost


def first(values):
    return values[:, 0, 1] if values.ndim == 3 else values[:, 0]


def by_cyboost(forest, X, pairs, background):
    plain = partial(cyboost.shap_values, forest, background=background)
    call = partial(cyboost.shap_interaction_values, forest) if pairs else plain
    return call, lambda result: first(result.values)


def by_shap(forest, X, pairs, background):
    import shap

    masker = None if background is None else shap.maskers.Independent(background, len(background))
    explainer = shap.TreeExplainer(cyboost.to_sklearn(forest), masker)
    plain = partial(explainer.shap_values, check_additivity=False)
    return explainer.shap_interaction_values if pairs else plain, first


def by_woodelf(forest, X, pairs, background):
    import woodelf

    frame = None if background is None else pd.DataFrame(background)
    explainer = woodelf.WoodelfExplainer(cyboost.to_sklearn(forest), frame)
    method = explainer.shap_interaction_values if pairs else explainer.shap_values
    return lambda rows: method(pd.DataFrame(rows), verbose=False), first


def by_shapiq(forest, X, pairs, background):
    """It became much faster in releases that need Python 3.12, as did XGBoost."""
    import shapiq

    options = {"max_order": 2, "index": "SII"} if pairs else {}
    if background is not None:  # without `backend` it would call woodelf
        options = {"mode": "interventional", "reference_dataset": background, "backend": "shapiq"}
    explain = shapiq.TreeExplainer(cyboost.to_sklearn(forest), **options).explain_X
    return explain, lambda batch: batch.values[0, 1] / 2 if pairs else batch.values[(0,)]


def by_xgboost(forest, X, pairs, background):
    import xgboost

    wanted = {"pred_interactions" if pairs else "pred_contribs": True}
    predict = partial(as_xgboost(forest, X).predict, **wanted)
    return lambda rows: predict(xgboost.DMatrix(rows, nthread=1)), first


def as_xgboost(forest, X):
    """The same trees, whose nodes XGBoost numbers level by level."""
    import xgboost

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


EXPLAINERS = {
    "cyboost": by_cyboost,
    "shap": by_shap,
    "woodelf": by_woodelf,
    "shapiq": by_shapiq,
    "XGBoost": by_xgboost,
}
