"""Runs scikit-learn's own estimators on the engine. What imports its ensembles is loaded on use."""


def patch_sklearn() -> None:
    """Make scikit-learn's trees, forests and boosting fit and predict on cyboost's engine.

    The classes stay in place, and what they fit is scikit-learn's model, up to equally good
    splits. What the engine cannot do faithfully runs in scikit-learn, and the logger
    `cyboost.patch` says why. The patch holds for the process and for joblib's loky workers, until
    `unpatch_sklearn`. Calling it again changes nothing.

    Examples
    --------
    >>> import sklearn.ensemble, cyboost
    >>> cyboost.patch_sklearn()
    >>> forest = sklearn.ensemble.RandomForestClassifier().fit([[1], [2], [8], [9]], list("aabb"))
    >>> cyboost.unpatch_sklearn()
    >>> forest.predict([[0]]).tolist()
    ['a']
    """
    from cyboost._patch.seams import install

    install()


def unpatch_sklearn() -> None:
    """Undo `patch_sklearn`, if it is on. Models that were fitted meanwhile stay as they are."""
    from cyboost._patch.seams import remove

    remove()
