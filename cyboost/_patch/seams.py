"""The places in scikit-learn that the patch replaces, and putting the replacements in and out.

Each lies as deep as speed allows, so that scikit-learn's own code still checks the input and sets
the attributes. A replacement takes the original as its first argument.
"""

import threading
from collections.abc import Callable
from functools import wraps
from typing import Any

from joblib import _parallel_backends
from sklearn.ensemble import _forest, _gb, _weight_boosting
from sklearn.tree import _classes

from cyboost._patch import adaboost, gradient_boosting, prediction, trees

Seam = tuple[Any, str]  # a module or class, and the name of one of its own attributes

_originals: dict[Seam, Any] = {}
_lock = threading.Lock()


def _replacements() -> dict[Seam, Callable[..., Any]]:
    return {
        (_classes.BaseDecisionTree, "_fit"): trees.fit_tree,
        (_classes, "DepthFirstTreeBuilder"): trees.make_builder,
        (_classes, "BestFirstTreeBuilder"): trees.make_builder,
        (_forest.BaseEnsemble, "_validate_estimator"): trees.begin_ensemble,
        (_forest.BaseEnsemble, "_make_estimator"): trees.make_member,
        (_forest.ForestClassifier, "predict_proba"): prediction.average,
        (_forest.ForestRegressor, "predict"): prediction.average,
        (_weight_boosting.AdaBoostClassifier, "_boost"): adaboost.boost,
        (_weight_boosting.AdaBoostRegressor, "_boost"): adaboost.boost,
        (_weight_boosting.AdaBoostClassifier, "decision_function"): prediction.vote,
        (_weight_boosting.AdaBoostRegressor, "_get_median_predict"): prediction.median,
        (_gb.BaseGradientBoosting, "_fit_stages"): gradient_boosting.fit_stages,
        (_gb, "predict_stages"): prediction.add_stages,
        (_parallel_backends, "get_memmapping_executor"): _start_workers,
    }


def install() -> None:
    with _lock:
        for (owner, name), replacement in _replacements().items():
            if (owner, name) not in _originals:
                original = _originals[owner, name] = vars(owner)[name]
                setattr(owner, name, _in_place_of(original, replacement))


def remove() -> None:
    with _lock:
        while _originals:
            (owner, name), original = _originals.popitem()
            setattr(owner, name, original)


def _in_place_of(original: Any, replacement: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(original, updated=())
    def patched(*arguments: Any, **options: Any) -> Any:
        if not _originals:  # another library's patch, MLflow's say, may have kept hold of this one
            return original(*arguments, **options)
        return replacement(original, *arguments, **options)

    return patched


def _start_workers(
    original: Any, *arguments: Any, initializer: Any = None, initargs: Any = (), **options: Any
) -> Any:
    """joblib starts new workers whenever the initializer changes, so `remove` reaches them too."""
    theirs = initializer, initargs
    return original(*arguments, initializer=_initialize_worker, initargs=theirs, **options)


def _initialize_worker(initializer: Any, initargs: Any) -> None:
    install()
    if initializer is not None:
        initializer(*initargs)
