"""A model as a step of what skl2onnx converts, with the outputs that its own trees have there."""

from typing import Any

import numpy as np
from onnx import helper
from skl2onnx import update_registered_converter
from skl2onnx.common import data_types
from sklearn.base import is_classifier

from cyboost._data.names import describe_column
from cyboost._data.schema import Schema
from cyboost._io.catalogue import ESTIMATORS, engine_model
from cyboost._io.onnx.graph import ML, OPSET, Graph
from cyboost._io.onnx.inputs import column_dtype, encode_columns, encode_matrix, has_categories
from cyboost._io.onnx.outputs import add_outputs, label_table
from cyboost._model.tree_model import TreeModel


def declare_outputs(estimator: Any, scope: Any, inputs: list[Any]) -> list[Any]:
    model = engine_model(estimator, "export")
    is_double = any(isinstance(each.type, data_types.DoubleTensorType) for each in inputs)
    real = data_types.DoubleTensorType if is_double else data_types.FloatTensorType
    if model.classes is None:
        return [scope.declare_local_variable("variable", real())]
    is_text = _labels(model).dtype == object
    label = data_types.StringTensorType if is_text else data_types.Int64TensorType
    types = {"label": label(), "probabilities": real()}
    if scope.get_options(estimator, {"zipmap": True})["zipmap"] and model.trees.n_outputs == 1:
        by_label = data_types.DictionaryType(label([]), data_types.FloatTensorType([]))
        types = {"output_label": label(), "output_probability": data_types.SequenceType(by_label)}
    return [scope.declare_local_variable(name, kind) for name, kind in types.items()]


def _labels(model: TreeModel) -> Any:
    """As in skl2onnx's own classifiers, a label is text or an int64."""
    labels = label_table(model.classes or [])
    return labels if labels.dtype == object else labels.astype(np.int64)


def _parse(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> Any:
    operator = scope.declare_local_operator(_alias(type(model)), model)
    operator.inputs = inputs
    operator.outputs.extend(declare_outputs(model, scope, inputs))
    return operator.outputs


def set_shapes(operator: Any) -> None:
    model = engine_model(operator.raw_operator, "export")
    n_outputs, n_classes = model.trees.n_outputs, model.trees.n_classes
    shapes: list[list[Any]] = [[None, n_outputs]]
    if model.classes is not None:
        labels = [None] if n_outputs == 1 else [None, n_outputs]
        shapes = [labels, [*labels, n_classes]]
    for variable, shape in zip(operator.outputs, shapes, strict=True):
        if not isinstance(variable.type, data_types.SequenceType):
            variable.type.shape = shape


def convert(scope: Any, operator: Any, container: Any) -> None:
    if container.target_opset < OPSET:
        raise ValueError(
            f"cyboost needs target_opset={OPSET} or more, not {container.target_opset}."
        )
    model = engine_model(operator.raw_operator, "export")
    graph = Graph(scope.get_unique_variable_name)
    outputs = add_outputs(graph, model, _encode(graph, model.schema, operator.inputs))
    for (role, output), variable in zip(outputs.items(), operator.outputs, strict=True):
        source = output.source
        if isinstance(variable.type, data_types.SequenceType):
            labels = _labels(model)
            keys = {
                f"classlabels_{'strings' if labels.dtype == object else 'int64s'}": labels.tolist()
            }
            graph.add_ml("ZipMap", 1, graph.cast(source, np.float32), **keys)
            graph.nodes[-1].output[0] = variable.full_name  # Identity takes no maps
            continue
        if output.dtype != object:
            source = graph.cast(source, data_types.guess_numpy_type(variable.type))
        if role == "prediction":
            source = graph.add("Reshape", source, [-1, model.trees.n_outputs])
        graph.name_output(source, variable.full_name)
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


def _encode(graph: Graph, schema: Schema, inputs: list[Any]) -> str:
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
        options = {"zipmap": [True, False]} if is_classifier(kind()) else None
        update_registered_converter(
            kind, _alias(kind), set_shapes, convert, parser=_parse, options=options
        )
