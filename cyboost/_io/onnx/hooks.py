"""The three methods that skl2onnx looks for on an estimator that it does not know.

With them a Pipeline converts whichever package was imported first, and cyboost need not import
skl2onnx. They are attached from here, so that the estimators know nothing of ONNX.
"""

from functools import partial
from importlib import import_module
from typing import Any

from cyboost._estimators.base import Estimator


def _pipeline() -> Any:
    return import_module("cyboost._io.onnx.pipeline")


def onnx_parser(self: Estimator) -> Any:
    """For skl2onnx: the function that declares this estimator's outputs."""
    _pipeline().check_exportable(self)
    return partial(_pipeline().declare_outputs, self)


def onnx_shape_calculator(self: Estimator) -> Any:
    """For skl2onnx: the function that gives the outputs their shapes."""
    return _pipeline().keep_shapes


def onnx_converter(self: Estimator) -> Any:
    """For skl2onnx: the function that adds this estimator to a graph."""
    return _pipeline().convert


def attach_hooks() -> None:
    for hook in (onnx_parser, onnx_shape_calculator, onnx_converter):
        setattr(Estimator, hook.__name__, hook)
