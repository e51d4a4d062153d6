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
    tree : decision tree, extra tree or DecisionStump
        Fitted, by itself or as one of an ensemble's `estimators_`.
    feature_names, class_names : sequence, default=None
        Names in place of those of the fit.
    max_depth : int or None, default=10
        The most conditions on a path. None shows the whole tree.
    max_levels : int or None, default=6
        The most levels to name in one condition; the others are counted. None names all.
    digits : int, default=6
        The significant digits of thresholds and predictions.

    Returns
    -------
    text : str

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
