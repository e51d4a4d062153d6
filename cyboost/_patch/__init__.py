"""Runs scikit-learn's own estimators on the engine.

The modules that import its private names are loaded on use, and only beside a tested release.
"""

import sys
import warnings

import sklearn

from cyboost._patch.limits import RELEASE, TESTED_RELEASES


def patch_sklearn() -> None:
    """Make scikit-learn's trees, forests and boosting fit and predict on cyboost's engine.

    The classes stay in place, and what they fit is scikit-learn's model, up to equally good
    splits. What the engine cannot do faithfully runs in scikit-learn, and the logger
    `cyboost.patch` says why. The patch holds for the process and for joblib's loky workers, until
    `unpatch_sklearn`. Calling it again changes nothing. The manual has more in docs/patching.md.

    Warns
    -----
    UserWarning
        If this release of scikit-learn is not one that cyboost can patch. It is then left as it is.

    Examples
    --------
    >>> import sklearn.ensemble, cyboost
    >>> cyboost.patch_sklearn()
    >>> forest = sklearn.ensemble.RandomForestClassifier().fit([[1], [2], [8], [9]], list("aabb"))
    >>> cyboost.unpatch_sklearn()
    >>> forest.predict([[0]]).tolist()
    ['a']
    """
    if RELEASE not in TESTED_RELEASES:
        warnings.warn(
            f"cyboost patches scikit-learn {' and '.join(TESTED_RELEASES)}, but this is "
            f"{sklearn.__version__}, which is left as it is. cyboost's own estimators still work.",
            stacklevel=2,
        )
        return
    from cyboost._patch.seams import install

    install()


def unpatch_sklearn() -> None:
    """Undo `patch_sklearn`, if it is on.

    Models that were fitted meanwhile stay as they are, and predict with scikit-learn's own code.

    Examples
    --------
    >>> import sklearn.tree, cyboost
    >>> cyboost.patch_sklearn()
    >>> try:
    ...     tree = sklearn.tree.DecisionTreeRegressor().fit([[1], [9]], [10, 90])
    ... finally:
    ...     cyboost.unpatch_sklearn()
    >>> tree.predict([[8]]).tolist()
    [90.0]
    """
    if seams := sys.modules.get("cyboost._patch.seams"):
        seams.remove()
