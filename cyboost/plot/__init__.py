"""Pictures of fitted models. Each function takes or makes matplotlib axes, and returns them."""

try:
    import matplotlib as _matplotlib  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        "cyboost.plot needs matplotlib. Run `pip install matplotlib`, or install cyboost with its "
        "`plot` extra."
    ) from error

from cyboost.plot._error_curve import error_curve
from cyboost.plot._importances import importances
from cyboost.plot._intervals import intervals
from cyboost.plot._partial_dependence import partial_dependence
from cyboost.plot._step_functions import step_functions
from cyboost.plot._tree import tree

__all__ = [
    "error_curve",
    "importances",
    "intervals",
    "partial_dependence",
    "step_functions",
    "tree",
]
