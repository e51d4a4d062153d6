"""An estimator's fitted attributes under their stored names, as plain Python values and arrays.

Every stored name is spelled out here, so that renaming an attribute leaves the format as it is.
A change to what is stored takes a new FORMAT, and a step in migrations.py.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from cyboost._data.columns import Column
from cyboost._data.limits import MAX_FEATURES
from cyboost._data.schema import Schema, as_names
from cyboost._format.expect import expect, expect_integer
from cyboost._format.leaf_targets import read_leaf_targets, write_leaf_targets
from cyboost._format.trees import read_trees, write_trees
from cyboost._model.intervals import Calibration, NoiseModel
from cyboost._training.row_sampler import Bootstrap

FORMAT = 2

# The stored name of each attribute.
STORED_NAMES = {
    "_schema": "features",
    "_trees": "trees",
    "_external": "foreign_members",
    "_seeds": "seeds",
    "_bootstrap": "bootstrap",
    "_leaf_targets": "leaf_targets",
    "_calibration": "calibration",
    "_forest_classes": "forest_classes",
    "_real": "real_votes",
    "_vote_scale": "sharpness",
    "_loss_name": "loss",
    "_alpha": "alpha",
    "_init": "init",
    "_initial_scores": "initial_scores",
    "_rates": "learning_rates",
    "_n_uniforms": "subsample_draws",
    "_templates": "member_templates",
    "classes_": "classes",
    "estimator_": "member_template",
    "estimator_errors_": "member_errors",
    "estimator_weights_": "member_weights",
    "max_features_": "max_features",
    "n_classes_": "n_classes",
    "n_estimators_": "n_members",
    "n_outputs_": "n_outputs",
    "oob_decision_function_": "oob_probabilities",
    "oob_improvement_": "oob_improvements",
    "oob_prediction_": "oob_predictions",
    "oob_score_": "oob_score",
    "oob_scores_": "oob_scores",
    "stop_reason_": "stop_reason",
    "train_score_": "train_scores",
    "validation_score_": "validation_scores",
}
_ATTRIBUTES = {stored: attribute for attribute, stored in STORED_NAMES.items()}


class _Record(NamedTuple):
    """A dataclass, stored as a dict of these fields."""

    kind: type
    names: tuple[str, ...]

    def write(self, value: Any) -> dict[str, Any]:
        return {name: getattr(value, name) for name in self.names}

    def read(self, record: Mapping[str, Any]) -> Any:
        return self.kind(**{name: record[name] for name in self.names})


_COLUMN = _Record(Column, ("kind", "levels", "order", "well_filled", "has_ids"))
_BOOTSTRAP = _Record(
    Bootstrap, ("n_rows", "n_draws", "weights", "checksum", "first_tree", "groups")
)
_CALIBRATION = _Record(
    Calibration,
    (
        "means",
        "scores",
        "floor",
        "noise",
        "halved_scores",
        "reach",
        "point_masses",
        "design_effect",
    ),
)


def check_format(version: Any, holder: str) -> None:
    if isinstance(version, int) and version > FORMAT:
        raise ValueError(
            f"{holder} was written by a newer cyboost, in format {version}, and this one reads "
            f"formats up to {FORMAT}. Upgrade cyboost."
        )
    if type(version) is not int or version < 1:
        raise ValueError(f"{holder} is damaged: there is no format {version!r:.40}.")


def write_fitted(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """The stored form of those of an estimator's attributes that have one."""
    fitted = {}
    for attribute, name in STORED_NAMES.items():
        if attribute in attributes:
            value = attributes[attribute]
            fitted[name] = None if value is None else _write(name, value)
    return fitted


def _write(name: str, value: Any) -> Any:
    if name == "features":
        return _write_schema(value)
    if name == "trees":
        return write_trees(value)
    if name == "leaf_targets":
        return write_leaf_targets(value)
    if name == "calibration":
        return _write_calibration(value)
    return _BOOTSTRAP.write(value) if name == "bootstrap" else value


def read_fitted(fitted: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes again. Indices are checked here or on unpacking, and the rest by `load`."""
    attributes = {}
    for name, value in fitted.items():
        expect(name in _ATTRIBUTES, f"{name!r:.40} is no part of a model")
        if name == "features":
            value = _read_schema(value)
        elif name == "trees" and value is not None:
            value = read_trees(value, _count_features(fitted))
        elif name == "leaf_targets" and value is not None:
            value = read_leaf_targets(value, int(fitted["trees"]["sizes"].sum(dtype="int64")))
        elif name == "calibration" and value is not None:
            value = _read_calibration(value, _count_features(fitted))
        elif name == "bootstrap" and value is not None:
            value = _BOOTSTRAP.read(value)
        attributes[_ATTRIBUTES[name]] = value
    return attributes


def _count_features(fitted: Mapping[str, Any]) -> int:
    return expect_integer(fitted["features"]["count"], "features.count", 1, MAX_FEATURES)


def _write_calibration(calibration: Calibration) -> dict[str, Any]:
    record = _CALIBRATION.write(calibration)
    if (noise := calibration.noise) is not None:
        record["noise"] = {"trees": write_trees(noise.trees), "exponent": noise.exponent}
    return record


def _read_calibration(record: Mapping[str, Any], n_features: int) -> Any:
    if (noise := record["noise"]) is not None:
        noise = NoiseModel(read_trees(noise["trees"], n_features).unpacked(), noise["exponent"])
    return _CALIBRATION.read({**record, "noise": noise})


def _write_schema(schema: Schema) -> dict[str, Any]:
    return {
        "count": schema.n_features,
        "names": None if schema.names is None else schema.names.tolist(),
        "labels": schema.labels,
        "wide": schema.wide,
        "columns": [{"index": j, **_COLUMN.write(rule)} for j, rule in schema.columns.items()],
    }


def _read_schema(record: Mapping[str, Any]) -> Schema:
    columns = {column["index"]: _COLUMN.read(column) for column in record["columns"]}
    return Schema(
        record["count"], as_names(record["names"]), record["wide"], columns, record["labels"]
    )
