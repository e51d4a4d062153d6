"""A model as an ONNX file of its own."""

from itertools import count
from typing import Any

from numpy.typing import DTypeLike
from onnx import ModelProto, ValueInfoProto, helper

from cyboost._data.schema import Schema
from cyboost._io.catalogue import engine_model
from cyboost._io.onnx.graph import ML, OPSET, Graph, element_type
from cyboost._io.onnx.inputs import (
    column_dtype,
    encode_columns,
    encode_matrix,
    has_categories,
    matrix_dtype,
)
from cyboost._io.onnx.outputs import add_outputs


def export(estimator: Any) -> ModelProto:
    model = engine_model(estimator, "export")
    schema = model.schema
    names = _input_names(schema)
    taken, numbers = set(names), count()
    graph = Graph(lambda hint: _unused(f"{hint}_{next(numbers)}", taken))
    if has_categories(schema):
        inputs = [_describe(name, column_dtype(schema, j), (1,)) for j, name in enumerate(names)]
        X = encode_columns(graph, schema, names)
    else:
        inputs = [_describe(names[0], matrix_dtype(schema), (schema.n_features,))]
        X = encode_matrix(graph, schema, names[0])
    outputs = []
    for name, output in add_outputs(graph, model, X).items():
        outputs.append(_describe(_unused(name, taken), output.dtype, output.shape))
        graph.name_output(output.source, outputs[-1].name)
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(ML, graph.ml_opset)]
    return helper.make_model(
        helper.make_graph(graph.nodes, type(estimator).__name__, inputs, outputs, graph.constants),
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),
        producer_name="cyboost",
    )


def _input_names(schema: Schema) -> list[str]:
    if not has_categories(schema):
        return ["X"]
    names = [""] * schema.n_features if schema.names is None else schema.names.tolist()
    taken = set(names)
    return [name or _unused(f"x{feature}", taken) for feature, name in enumerate(names)]


def _unused(name: str, taken: set[str]) -> str:
    """A column may have any name, and it has the first claim."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _describe(name: str, dtype: DTypeLike, shape: tuple[int, ...]) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type(dtype), ["rows", *shape])
