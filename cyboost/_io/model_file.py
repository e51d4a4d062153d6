"""Saving and loading models."""

import json
from typing import Any

from cyboost._estimators.base_boosting import BaseBoosting
from cyboost._estimators.parameters import check_parameters
from cyboost._format.migrations import migrate
from cyboost._format.state import read_fitted, write_fitted
from cyboost._io.catalogue import ESTIMATORS, engine_model, name_of
from cyboost._io.checks import check_fitted
from cyboost._io.container import pack, unpack
from cyboost._io.document import Tensors, from_document, make_estimator, to_document
from cyboost._io.files import File, read_bytes, write_bytes

# What reading a document raises when a part of it is absent, or not of its proper type.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, OSError, RecursionError, TypeError)


def save(model: Any, path: File) -> None:
    """Write a model to a file that holds no code and that later releases will read.

    The file has the parameters and all that `fit` learned, bit for bit. It replaces an earlier
    file in one step, so a failure leaves that one whole. The manual has more in docs/saving.md.

    Parameters
    ----------
    model : cyboost estimator
        The model to write, fitted or not.
    path : str, path or binary file object
        Where to write. Any suffix will do. A file object is written to and left open.

    Raises
    ------
    ValueError
        If the model holds external estimators or a callable, which only pickle can carry.

    Examples
    --------
    >>> import pathlib, tempfile, cyboost
    >>> tree = cyboost.DecisionTreeRegressor().fit([[1], [9]], [10, 90])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     cyboost.save(tree, pathlib.Path(folder, "tree.cyboost"))
    ...     cyboost.load(pathlib.Path(folder, "tree.cyboost")).predict([[8]]).tolist()
    [90.0]
    """
    name = name_of(model, "save")
    check_parameters(model, model._parameters)
    tensors: Tensors = {}
    parameters = to_document(model.get_params(deep=False), "parameters", tensors)
    fitted = None
    if model.__sklearn_is_fitted__():
        if isinstance(model, BaseBoosting):  # which alone can hold external estimators
            engine_model(model, "save")
        try:
            check_fitted(model)
        except (ValueError, *_MALFORMED) as error:
            raise ValueError(f"Cannot save this {name}, which was altered: {error}.") from error
        fitted = to_document(write_fitted(model._fitted_state()), "fitted", tensors)
    document = {"estimator": name, "parameters": parameters, "fitted": fitted}
    write_bytes(path, pack(document, tensors))


def load(path: File) -> Any:
    """Read a model that `save` wrote, in this release or an earlier one.

    No code in the file is run, and every index and shape in it is checked.

    Parameters
    ----------
    path : str, path or binary file object
        The file. A file object is read from its position to its end.

    Returns
    -------
    model : cyboost estimator
        Of the class that was saved, with its parameters and all that it had learned.

    Raises
    ------
    ValueError
        If the file is damaged, truncated, from a newer release or not a model. It says which.

    Examples
    --------
    >>> import pathlib, tempfile, cyboost
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     cyboost.save(cyboost.AdaBoostRegressor(loss="square"), pathlib.Path(folder, "model"))
    ...     cyboost.load(pathlib.Path(folder, "model"))
    AdaBoostRegressor(loss='square')
    """
    content, name = read_bytes(path)
    version, text, tensors = unpack(content, name)
    del content
    try:
        document = from_document(json.loads(text), tensors)
        kind = ESTIMATORS[document["estimator"]]
        parameters, fitted = migrate(version, kind, document["parameters"], document["fitted"])
        model = make_estimator(kind.__name__, parameters)
        if fitted is not None:
            check_fitted(model._adopt(**read_fitted(fitted)))
            model._prepare_to_serve()
    except ValueError as error:
        raise ValueError(f"{name} is damaged: {str(error).rstrip('.')}.") from error
    except _MALFORMED as error:
        raise ValueError(
            f"{name} is damaged: a part is absent or malformed ({error!r})."
        ) from error
    return model
