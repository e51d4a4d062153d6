"""Collects the nodes and constants of an ONNX graph, and names the values between them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

OPSET = 13  # the oldest in which every operator used here means what it does today
ML = "ai.onnx.ml"
ML_OPSET = 5  # the first with TreeEnsemble


class Matrix(NamedTuple):
    """A value of the graph that holds encoded rows."""

    name: str
    dtype: type
    n_columns: int
    n_levels: dict[int, int]  # of each nominal feature


def element_type(dtype: DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


class Graph:
    def __init__(self, new_name: Callable[[str], str], max_ml_opset: int = ML_OPSET) -> None:
        self.new_name = new_name
        self.max_ml_opset = max_ml_opset
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.ml_opset = 1

    def add(self, operator: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Add a node, and return the name of its output. An input that is no name is a constant."""
        return self.add_several(operator, 1, *inputs, **attributes)[0]

    def add_several(
        self, operator: str, n_outputs: int, *inputs: str | ArrayLike, **attributes: Any
    ) -> list[str]:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        outputs = [self.new_name(operator) for _ in range(n_outputs)]
        self.nodes.append(helper.make_node(operator, names, outputs, outputs[0], **attributes))
        return outputs

    def add_ml(self, operator: str, opset: int, source: str, **attributes: Any) -> str:
        """Add a node of the machine-learning domain, in which it needs at least `opset`."""
        self.ml_opset = max(self.ml_opset, opset)
        return self.add(operator, source, domain=ML, **attributes)

    def constant(self, value: ArrayLike) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), self.new_name("constant")))
        return self.constants[-1].name

    def cast(self, source: str, dtype: DTypeLike) -> str:
        return self.add("Cast", source, to=element_type(dtype))

    def columns(self, matrix: str, start: int, stop: int) -> str:
        return self.add("Slice", matrix, [start], [stop], [1])

    def sum(self, parts: list[str]) -> str:
        """In pairs: onnxruntime would compute all the parts of a chain before it added any."""
        if len(parts) == 1:
            return parts[0]
        middle = len(parts) // 2
        return self.add("Add", self.sum(parts[:middle]), self.sum(parts[middle:]))

    def name_output(self, source: str, name: str) -> None:
        self.nodes.append(helper.make_node("Identity", [source], [name], self.new_name("Identity")))
