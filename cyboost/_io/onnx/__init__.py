"""Export to ONNX. The modules that import onnx are loaded on use."""

from typing import TYPE_CHECKING, Any

from cyboost._io.onnx.hooks import attach_hooks

if TYPE_CHECKING:
    from onnx import ModelProto

attach_hooks()


def to_onnx(model: Any) -> "ModelProto":
    """Export an ONNX model that sends every row to the same leaves, and combines them in float64.

    Its input is one matrix `X` of float32, or of float64 if a column is wide. A model with
    categories has one input of shape (rows, 1) for each column instead, under the column's name.
    A regressor's output is `prediction`; a classifier's are `label` and `probabilities`.
    It needs the extra `onnx`. The manual has more in docs/conversion.md.

    Parameters
    ----------
    model : cyboost estimator
        A fitted model. It is left as it is.

    Returns
    -------
    exported : onnx.ModelProto
        The graph. Its `SerializeToString()` is the content of an `.onnx` file.

    Raises
    ------
    ValueError
        For what ONNX cannot express, such as external base estimators or an estimator as `init`.
    ImportError
        If the extra `onnx` is not installed.

    Examples
    --------
    >>> import numpy as np, onnxruntime, cyboost
    >>> tree = cyboost.DecisionTreeRegressor().fit([[1], [9], [np.nan]], [10, 90, 50])
    >>> session = onnxruntime.InferenceSession(cyboost.to_onnx(tree).SerializeToString())
    >>> session.run(None, {"X": np.array([[8], [np.nan]], np.float32)})[-1].tolist()
    [90.0, 50.0]
    """
    try:
        from cyboost._io.onnx.export import export
    except ModuleNotFoundError as error:
        raise ImportError(
            f"to_onnx needs {error.name}. Install cyboost with its extra `onnx`."
        ) from error
    return export(model)
