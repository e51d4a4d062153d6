"""A tree as indented text."""

from collections.abc import Sequence
from typing import Any

from cyboost._explain.branches import TreeWords


def export_text(
    tree: Any,
    *,
    feature_names: Sequence[Any] | None = None,
    class_names: Sequence[Any] | None = None,
    max_depth: int | None = 10,
    max_levels: int | None = 6,
    digits: int = 6,
) -> str:
    """Write a tree's rules, with a line for each branch.

    A line has the condition on which rows take the branch. It adds "or missing" if a missing
    value does, and "or new" if a level does that the tree does not know. A leaf ends in its
    prediction and its number of training rows.

    Parameters
    ----------
    tree : estimator
        A fitted cyboost tree, by itself or from an ensemble's `estimators_`.
    feature_names : array-like of shape (n_features,), default=None
        Names to use in place of those seen in `fit`.
    class_names : array-like of shape (n_classes,), default=None
        Names to use in place of the labels, in the order of `classes_`.
    max_depth : int or None, default=10
        The depth at which the tree is cut. None shows the whole tree.
    max_levels : int or None, default=6
        The most levels of a category to name in one condition; the others are counted. None names
        them all.
    digits : int, default=6
        The number of significant digits in thresholds and predictions. Thresholds get more if two
        on one path would read the same.

    Returns
    -------
    text : str
        The rules, indented by depth.

    See Also
    --------
    plot.tree : Draw the same rules.

    Examples
    --------
    >>> from cyboost import DecisionTreeRegressor, export_text
    >>> flats = [{"town": town, "rooms": n} for town in ("Ayr", "Ely", "Rye") for n in (1, 2, 3)]
    >>> tree = DecisionTreeRegressor(random_state=0).fit(flats * 2, [5, 5, 5, 8, 9, 9, 5, 5, 5] * 2)
    >>> print(export_text(tree))
    |--- town in {Ayr, Rye} (or missing or new): 5 (12 rows)
    |--- town is Ely
    |   |--- rooms <= 1.5: 8 (2 rows)
    |   |--- rooms > 1.5 (or missing): 9 (4 rows)
    """
    words = TreeWords(tree, feature_names, class_names, max_depth, max_levels, digits)
    lines = []
    for branch in words.branches():
        if branch.depth or branch.is_end:
            indent = "|   " * (branch.depth - 1) + "|--- " * (branch.depth > 0)
            lines.append(indent + branch.condition + (f": {branch.outcome}" * branch.is_end))
    return "\n".join(lines)
