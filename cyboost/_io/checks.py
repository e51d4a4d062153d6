"""Whether a model's attributes fit its class and one another, so that kernels can trust them."""

import math
from typing import Any, get_args

import numpy as np
from sklearn.base import is_classifier

from cyboost._data.columns import Kind
from cyboost._data.limits import MAX_CLASSES, MAX_FEATURES, MAX_LEVELS, MAX_ROWS
from cyboost._data.schema import Schema
from cyboost._estimators.base_tree import BaseTree
from cyboost._estimators.stump import DecisionStump
from cyboost._estimators.tree import DecisionTreeRegressor
from cyboost._format.expect import (
    expect,
    expect_array,
    expect_float,
    expect_integer,
    expect_within,
)
from cyboost._format.state import STORED_NAMES
from cyboost._model.packed_trees import AnyTrees
from cyboost._training.row_sampler import MAX_DRAWS

_LARGEST = float(np.finfo(np.float64).max)
_MAX_SEED = 2**32 - 1


def check_fitted(model: Any) -> None:
    """Raise ValueError, or AttributeError for what is absent. Unpacking checks the nodes."""
    for attribute in vars(model).keys() & STORED_NAMES.keys():
        is_own = attribute.endswith("_") or attribute in model._private_state
        expect(is_own, f"{STORED_NAMES[attribute]} is no part of this kind of model")
    _check_schema(model._schema)
    expect(isinstance(vars(model).get("_trees"), AnyTrees), "it has no trees")
    n_outputs = getattr(model, "n_outputs_", 1)
    _check_outputs(model, expect_integer(n_outputs, "n_outputs", 1, MAX_FEATURES))
    # What else an estimator keeps is there to go on training, and differs with how it trains.
    if "_external" in model._private_state:
        _check_adaboost(model)
    elif "_rates" in model._private_state:
        _check_gradient_boosting(model)
    elif "_bootstrap" in model._private_state:
        _check_forest(model)
    else:
        expect(len(model._stored_trees) == 1, "a tree consists of several")


def _check_schema(schema: Schema) -> None:
    n_features = expect_integer(schema.n_features, "features.count", 1, MAX_FEATURES)
    wide = expect_array(schema.wide, "features.wide", bool, n_features)
    expect_within(wide.view(np.uint8), "features.wide", 0, 1)
    if schema.names is not None:
        expect_array(schema.names, "features.names", object, n_features)
        expect(all(isinstance(name, str) for name in schema.names), "a feature's name is not text")
    if schema.labels is not None:
        are_texts = isinstance(schema.labels, list) and {*map(type, schema.labels)} == {str}
        expect(are_texts and len(schema.labels) == n_features, "the columns' labels are wrong")
    for feature, column in schema.columns.items():
        expect_integer(feature, "a column's index", 0, n_features - 1)
        expect(column.kind in get_args(Kind), "a column is of an unknown kind")
        levels, order = column.levels, column.order
        expect(isinstance(levels, list) and len(levels) <= MAX_LEVELS, "the levels are no list")
        are_plain = (isinstance(level, str | int | float | None) for level in levels)
        expect(all(are_plain), "a level is unknown")
        if order is not None:
            are_paired = isinstance(order, list) and len(order) == len(levels)
            expect(are_paired, "a column's levels do not each have a rank")
            for rank in order:
                expect_float(rank, "a level's rank", -_LARGEST, _LARGEST)
        expect(
            {type(column.well_filled), type(column.has_ids)} == {bool},
            "a column's flag is no boolean",
        )


def _check_outputs(model: Any, n_outputs: int) -> None:
    counts = [1]
    if is_classifier(model):
        classes = [model.classes_] if n_outputs == 1 else model.classes_
        stated = [model.n_classes_] if n_outputs == 1 else model.n_classes_
        counts = [len(expect_array(labels, "classes", None, None)) for labels in classes]
        stated = [expect_integer(count, "n_classes", 1, MAX_CLASSES) for count in stated]
        expect(len(counts) == n_outputs and counts == stated, "classes and n_classes disagree")
    shape = model._stored_trees.n_outputs, model._stored_trees.n_classes
    width = 1 if "_rates" in model._private_state else max(counts)  # a score, not probabilities
    expect(shape == (n_outputs, width), "the trees' values are for other outputs or classes")


def _check_adaboost(model: Any) -> None:
    n_estimators = len(model._stored_trees)
    expect(model._external is None, "it lists external base estimators")
    expect_integer(model.n_estimators_, "n_members", n_estimators, n_estimators)
    expect_within(
        expect_array(model._seeds, "seeds", np.int64, n_estimators, None), "seeds", 0, _MAX_SEED
    )
    weights = expect_array(model.estimator_weights_, "member_weights", np.float64, None)
    expect(len(weights) >= n_estimators, "some base estimators have no weight")
    expect_within(weights, "member_weights", 0, _LARGEST)
    expect_array(model.estimator_errors_, "member_errors", np.float64, len(weights))
    template = model.estimator_
    is_tree = isinstance(template, BaseTree | DecisionStump)
    expect(is_tree and is_classifier(template) == is_classifier(model), "member_template is wrong")
    if is_classifier(model):
        expect(isinstance(model._real, bool), "real_votes is not a boolean")
        expect(weights.any(), "no base estimator has any weight")
        expect_float(model._vote_scale, "sharpness", 0, math.inf)


def _check_gradient_boosting(model: Any) -> None:
    expect(model._parameters["loss"].accepts(model._loss_name), "loss is unknown")
    expect_float(model._alpha, "alpha", 0, 1)
    if is_classifier(model):
        limit = 2 if model._loss_name == "exponential" else MAX_CLASSES
        expect_integer(model.n_classes_, "n_classes", 2, limit)
    expect(isinstance(model._init, str | None) and model._init in (None, "zero"), "init is wrong")
    n_columns = model.n_trees_per_iteration_
    n_rounds = expect_integer(model.n_estimators_, "n_members", 1, len(model._stored_trees))
    expect(n_rounds * n_columns == len(model._stored_trees), "some rounds lack a tree")
    initial = expect_array(model._initial_scores, "initial_scores", np.float64, n_columns)
    expect_within(initial, "initial_scores", -_LARGEST, _LARGEST)
    rates = expect_array(model._rates, "learning_rates", np.float64, n_rounds)
    expect_within(rates, "learning_rates", 0, _LARGEST)
    draws = expect_array(model._n_uniforms, "subsample_draws", np.int64, n_rounds)
    expect_within(draws, "subsample_draws", 0, MAX_ROWS)
    for name in ("train_score_", *(("oob_scores_", "oob_improvement_") if draws.any() else ())):
        expect_array(getattr(model, name), STORED_NAMES[name], np.float64, n_rounds)
    kinds = {(type(first), type(tree)) for first, tree in model._templates.items()}
    are_trees = kinds == {(int, DecisionTreeRegressor)}
    expect(are_trees and 0 in model._templates, "member_templates is wrong")


def _check_forest(model: Any) -> None:
    expect_within(
        expect_array(model._seeds, "seeds", np.int64, len(model._stored_trees)),
        "seeds",
        0,
        _MAX_SEED,
    )
    expect(type(model.estimator_) is model._tree_class, "member_template is wrong")
    if (bootstrap := model._bootstrap) is not None:
        n_rows = expect_integer(bootstrap.n_rows, "bootstrap.n_rows", 1, MAX_ROWS)
        if bootstrap.n_draws is not None:
            expect_integer(bootstrap.n_draws, "bootstrap.n_draws", 1, MAX_DRAWS)
        if bootstrap.weights is not None:
            weights = expect_array(bootstrap.weights, "bootstrap.weights", np.float64, n_rows)
            expect_within(weights, "bootstrap.weights", 0, _LARGEST)
            expect(weights.any(), "no row has any weight")
        if bootstrap.groups is not None:
            groups = expect_array(bootstrap.groups, "bootstrap.groups", np.int32, n_rows)
            expect_within(groups, "bootstrap.groups", 0, n_rows - 1)
        expect_integer(bootstrap.first_tree, "bootstrap.first_tree", 0, len(model._stored_trees))
        if bootstrap.checksum is not None:
            expect_integer(bootstrap.checksum, "bootstrap.checksum", 0, 2**32 - 1)
    if (calibration := vars(model).get("_calibration")) is not None:
        expect(model.n_outputs_ == 1, "calibration is for a single output")
        _check_calibration(calibration)


def _check_calibration(calibration: Any) -> None:
    means = expect_array(calibration.means, "calibration.means", np.float64, None)
    expect(len(means) and (means[:-1] <= means[1:]).all(), "calibration.means do not ascend")
    expect_array(calibration.scores, "calibration.scores", np.float64, len(means))
    if (halved := calibration.halved_scores) is not None:
        expect_array(halved, "calibration.halved_scores", np.float64, None)
        expect(len(halved), "calibration.halved_scores is empty")
    if (noise := calibration.noise) is not None:
        shape = noise.trees.n_outputs, noise.trees.n_classes
        expect(shape == (1, 1), "calibration.noise has several outputs or classes")
        expect_within(noise.trees.values, "calibration.noise", 0, _LARGEST)
        expect_float(noise.exponent, "calibration.noise.exponent", 0, 2)
    expect_float(calibration.design_effect, "calibration.design_effect", 1, len(means))
    masses = expect_array(calibration.point_masses, "calibration.point_masses", np.float64, None)
    expect((masses[:-1] < masses[1:]).all(), "calibration.point_masses do not ascend")
    expect_float(calibration.floor, "calibration.floor", 0, math.inf)
    expect_float(calibration.reach, "calibration.reach", 0, 1)
