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


def register_with_skl2onnx() -> None:
    """Let skl2onnx convert cyboost estimators that are inside a meta-estimator, such as a vote.

    An estimator on its own or at the end of a Pipeline converts without this.

    Examples
    --------
    >>> import numpy as np, skl2onnx, cyboost
    >>> from sklearn.ensemble import VotingRegressor
    >>> X = np.eye(2, dtype=np.float32)
    >>> vote = VotingRegressor([("tree", cyboost.DecisionTreeRegressor())]).fit(X, [0, 1])
    >>> cyboost.register_with_skl2onnx()
    >>> skl2onnx.to_onnx(vote, X).graph.output[0].name
    'variable'
    """
    _pipeline().register()


def onnx_parser(self: Estimator) -> Any:
    """For skl2onnx: the function that declares this estimator's outputs."""
    _pipeline().engine_model(self, "export")
    register_with_skl2onnx()  # or it would refuse its options, such as zipmap
    return partial(_pipeline().declare_outputs, self)


def onnx_shape_calculator(self: Estimator) -> Any:
    """For skl2onnx: the function that gives the outputs their shapes."""
    return _pipeline().set_shapes


def onnx_converter(self: Estimator) -> Any:
    """For skl2onnx: the function that adds this estimator to a graph."""
    return _pipeline().convert


def attach_hooks() -> None:
    for hook in (onnx_parser, onnx_shape_calculator, onnx_converter):
        setattr(Estimator, hook.__name__, hook)
