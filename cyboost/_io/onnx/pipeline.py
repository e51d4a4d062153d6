"""A model as a step of what skl2onnx converts, with the outputs that its own trees have there."""

from dataclasses import replace
from typing import Any

import numpy as np
from onnx import helper
from skl2onnx import update_registered_converter
from skl2onnx.common import data_types
from sklearn.base import is_classifier

from cyboost._data.names import describe_column
from cyboost._data.schema import Schema
from cyboost._io.catalogue import ESTIMATORS, engine_model
from cyboost._io.onnx.graph import ML, OPSET, Graph, Matrix
from cyboost._io.onnx.inputs import column_dtype, encode_columns, encode_matrix, has_categories
from cyboost._io.onnx.outputs import add_outputs, label_table
from cyboost._model.tree_model import TreeModel

# The first value of each is its default.
_CLASSIFIER_OPTIONS: dict[str, list[Any]] = {
    "zipmap": [True, False, "columns"],
    "nocl": [False, True],
    "output_class_labels": [False, True],
    "raw_scores": [False, True],
}
_MAX_ML_OPSET = 3  # the last that skl2onnx allows


def declare_outputs(estimator: Any, scope: Any, inputs: list[Any]) -> list[Any]:
    model, options = _model_and_options(estimator, scope)
    is_double = any(isinstance(each.type, data_types.DoubleTensorType) for each in inputs)
    real = data_types.DoubleTensorType if is_double else data_types.FloatTensorType
    if model.classes is None:
        return [scope.declare_local_variable("variable", real())]
    is_text = _labels(model).dtype == object
    label = data_types.StringTensorType if is_text else data_types.Int64TensorType
    zipmap = model.trees.n_outputs == 1 and options["zipmap"]
    if zipmap == "columns":
        types = {"output_label": label()} | {name: real() for name in _column_names(model)}
    elif zipmap:
        by_label = data_types.DictionaryType(label([]), data_types.FloatTensorType([]))
        types = {"output_label": label(), "output_probability": data_types.SequenceType(by_label)}
    else:
        types = {"label": label(), "probabilities": real()}
    if options["output_class_labels"]:
        if zipmap or model.trees.n_outputs > 1:
            raise ValueError("output_class_labels needs zipmap=False, and a y of one column.")
        types["class_labels"] = label()
    return [scope.declare_local_variable(name, kind) for name, kind in types.items()]


def _model_and_options(estimator: Any, holder: Any) -> tuple[TreeModel, dict[str, Any]]:
    model = engine_model(estimator, "export")
    defaults = {name: values[0] for name, values in _CLASSIFIER_OPTIONS.items()}
    if model.classes is None:
        return model, defaults
    options = holder.get_options(estimator, defaults)
    if options["nocl"]:
        model = replace(model, classes=[np.arange(len(labels)) for labels in model.classes])
    return model, options


def _labels(model: TreeModel) -> Any:
    """As in skl2onnx's own classifiers, a label is text or an int64."""
    labels = label_table(model.classes or [])
    return labels if labels.dtype == object else labels.astype(np.int64)


def _column_names(model: TreeModel) -> list[str]:
    """skl2onnx's names for the outputs of `zipmap="columns"`."""
    labels = label_table(model.classes or [])
    return [f"i{int(each)}" if labels.dtype.kind in "bi" else f"s{each}" for each in labels]


def _parse(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> Any:
    operator = scope.declare_local_operator(_alias(type(model)), model)
    operator.inputs = inputs
    operator.outputs.extend(declare_outputs(model, scope, inputs))
    return operator.outputs


def set_shapes(operator: Any) -> None:
    model, _ = _model_and_options(operator.raw_operator, operator.scope_inst)
    n_outputs, n_classes = model.trees.n_outputs, model.n_classes
    first, *others = operator.outputs
    first.type.shape = [None] if model.classes and n_outputs == 1 else [None, n_outputs]
    shapes = {"class_labels": [n_classes]} | {name: [None] for name in _column_names(model)}
    for variable in others:
        if not isinstance(variable.type, data_types.SequenceType):
            variable.type.shape = shapes.get(variable.raw_name, [*first.type.shape, n_classes])


def convert(scope: Any, operator: Any, container: Any) -> None:
    if container.target_opset < OPSET:
        raise ValueError(
            f"cyboost needs target_opset={OPSET} or more, not {container.target_opset}."
        )
    model, options = _model_and_options(operator.raw_operator, container)
    max_ml_opset = min(container.target_opset_any_domain(ML), _MAX_ML_OPSET)
    graph = Graph(scope.get_unique_variable_name, max_ml_opset)
    is_double = any(isinstance(each.type, data_types.DoubleTensorType) for each in operator.outputs)
    X = _encode(graph, model.schema, operator.inputs)
    found = add_outputs(graph, model, X, to_float32=not is_double, raw_scores=options["raw_scores"])
    first, *others = operator.outputs
    if model.classes is None:
        shape = [-1, model.trees.n_outputs]
        _assign(graph, graph.add("Reshape", found["prediction"].source, shape), first)
    else:
        # A meta-estimator may declare an int64 for a label that is text, and then ignores it.
        if found["label"].dtype == object:
            graph.name_output(found["label"].source, first.full_name)
        else:
            _assign(graph, found["label"].source, first)
        for variable in others:
            _present_classes(graph, model, found["probabilities"].source, variable)
    for constant in graph.constants:  # as nodes: add_initializer loses a tensor's strings
        container.add_node("Constant", [], [constant.name], op_version=OPSET, value=constant)
    for node in graph.nodes:
        container.add_node(
            node.op_type,
            list(node.input),
            list(node.output),
            op_domain=node.domain,
            op_version=graph.ml_opset if node.domain == ML else container.target_opset,
            name=node.name,
            **{each.name: helper.get_attribute_value(each) for each in node.attribute},
        )


def _present_classes(graph: Graph, model: TreeModel, probabilities: str, variable: Any) -> None:
    """Fill one of the outputs that follow the label. A meta-estimator declares them itself."""
    labels, names = _labels(model), _column_names(model)
    if isinstance(variable.type, data_types.SequenceType):
        keys = {f"classlabels_{'strings' if labels.dtype == object else 'int64s'}": labels.tolist()}
        graph.add_ml("ZipMap", 1, graph.cast(probabilities, np.float32), **keys)
        graph.nodes[-1].output[0] = variable.full_name  # Identity takes no maps
    elif variable.raw_name == "class_labels":
        graph.name_output(graph.constant(labels), variable.full_name)
    elif variable.raw_name in names:
        column = np.int64(names.index(variable.raw_name))
        _assign(graph, graph.add("Gather", probabilities, column, axis=1), variable)
    else:
        _assign(graph, probabilities, variable)


def _assign(graph: Graph, source: str, variable: Any) -> None:
    dtype = data_types.guess_numpy_type(variable.type)
    graph.name_output(graph.cast(source, dtype), variable.full_name)


def _encode(graph: Graph, schema: Schema, inputs: list[Any]) -> Matrix:
    """Join the earlier steps' outputs, which are matrices side by side."""
    widths = [each.type.shape[1] for each in inputs]
    if None not in widths and sum(widths) != schema.n_features:
        raise ValueError(
            f"The model has {schema.n_features} features, but is given {sum(widths)} columns."
        )
    if len(inputs) == 1:
        widths = [schema.n_features]
    owners = [(each, j) for each, width in zip(inputs, widths, strict=True) for j in range(width)]
    for feature, (variable, _) in enumerate(owners):
        _check_input(schema, feature, variable.type)
    if len(inputs) == 1 and not has_categories(schema):
        return encode_matrix(graph, schema, inputs[0].full_name)
    columns = [graph.columns(variable.full_name, j, j + 1) for variable, j in owners]
    return encode_columns(graph, schema, columns)


def _check_input(schema: Schema, feature: int, given: Any) -> None:
    needed = column_dtype(schema, feature)
    if needed is object and not isinstance(given, data_types.StringTensorType):
        fault = "holds text, but its ONNX input is of numbers. Declare it a StringTensorType"
    elif schema.wide[feature] and isinstance(given, data_types.FloatTensorType):
        fault = "needs float64, but its ONNX input is float32. Declare it a DoubleTensorType"
    else:
        return
    raise ValueError(f"{describe_column(feature, schema.names)} {fault}.")


def _alias(kind: type) -> str:
    return f"Cyboost{kind.__name__}"


def register() -> None:
    for kind in ESTIMATORS.values():
        options = _CLASSIFIER_OPTIONS if is_classifier(kind()) else None
        update_registered_converter(
            kind, _alias(kind), set_shapes, convert, parser=_parse, options=options
        )
