"""Bringing the stored form of an older format up to date. Nothing else knows the older ones."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import ClassifierMixin

from cyboost._format.expect import expect

Record: TypeAlias = dict[str, Any]


def migrate(
    version: int, kind: type, parameters: Record, fitted: Record | None
) -> tuple[Record, Record | None]:
    """The parameters and fitted record of an estimator of class `kind`, in the present format."""
    for step in _STEPS[version - 1 :]:
        parameters, fitted = step(kind, dict(parameters), fitted and dict(fitted))
    return parameters, fitted


def _from_1_to_2(
    kind: type, parameters: Record, fitted: Record | None
) -> tuple[Record, Record | None]:
    _keep_every_feature(kind, parameters)
    for base_estimator in parameters.get("estimator"), (fitted or {}).get("member_template"):
        if hasattr(base_estimator, "splitter"):
            _keep_every_feature(type(base_estimator), vars(base_estimator))
    if "early_stopping" in parameters:
        parameters["scoring"] = None  # it watched accuracy or R²
    if fitted is None:
        return parameters, None
    features = fitted["features"]
    expect("labels" not in features, "it claims format 1, but has the parts of a later one")
    columns = list(map(_with_ranks_as_order, features["columns"]))
    fitted["features"] = {**features, "labels": None, "columns": columns}
    if fitted.get("trees") is not None:
        no_tables = {"table_sizes": np.empty(0, np.int32), "table_scores": np.empty(0, np.uint8)}
        fitted["trees"] = {**fitted["trees"], "table": None, **no_tables}
    if fitted.get("bootstrap") is not None:
        unknown = {"checksum": None, "first_tree": 0, "groups": None}
        fitted["bootstrap"] = {**fitted["bootstrap"], **unknown}
    if fitted.get("calibration") is not None:
        added = {"point_masses": np.empty(0), "noise": None, "design_effect": 1.0}
        fitted["calibration"] = {**fitted["calibration"], **added}
    return parameters, fitted


def _with_ranks_as_order(column: Record) -> Record:
    """In format 1, a fit gave every category one order, which all its trees split like a number."""
    order = list(map(float, column["ranks"])) if column["kind"] == "category" else None
    kept = {name: column[name] for name in ("index", "kind", "levels")}
    return {**kept, "order": order, "well_filled": False, "has_ids": False}


def _keep_every_feature(kind: type, parameters: Record) -> None:
    """In format 1, max_features="auto" meant every feature in a classifier too."""
    if issubclass(kind, ClassifierMixin) and parameters.get("max_features") == "auto":
        parameters["max_features"] = None


# Step i takes format i + 1 to the next.
_STEPS: list[Callable[[type, Record, Record | None], tuple[Record, Record | None]]] = [_from_1_to_2]
