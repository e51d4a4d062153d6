"""Explanations can be interrupted, and their working memory does not grow with the rows."""

import tracemalloc

import numpy as np
import pytest

import cyboost as cb
from cyboost._threads import Workers

X = np.random.default_rng(0).random((60_000, 5), np.float32)
y = X.sum(axis=1)


@pytest.mark.parametrize(
    "explain",
    [
        lambda tree: cb.shap_values(tree, X),
        lambda tree: cb.shap_interaction_values(tree, X),
        lambda tree: cb.shap_values(tree, X, background=X),
        lambda tree: cb.shap_values(tree, X[:9], background=X),
        lambda tree: cb.partial_dependence(
            tree, X[:1], [0, 1], kind="both", custom_values={0: X[:3000, 0], 1: X[:3000, 1]}
        ),
    ],
    ids=["path", "interactions", "patterns", "pairs", "dependence"],
)
def test_an_interrupt_arrives_within_one_tree(explain, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    tree = cb.DecisionTreeRegressor(random_state=0).fit(X[:5000], y[:5000])
    monkeypatch.setattr(Workers, "checkpoint", interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        explain(tree)
    assert any("check_interrupt" in entry.name for entry in caught.traceback)


@pytest.mark.parametrize(
    ("explain", "kept"),
    [
        (cb.shap_values, 5 * 8),
        (lambda model, rows: cb.shap_values(model, rows, background=X[:50]), 5 * 8),
        (cb.shap_interaction_values, 5 * 5 * 8),
        (lambda model, rows: cb.partial_dependence(model, rows, [0, 1], grid_resolution=9), 0),
    ],
    ids=["path", "background", "interactions", "dependence"],
)
def test_a_row_costs_little_memory_besides_its_result(explain, kept):
    """That is a few copies of it. A number for each tree, leaf or point would be far more."""
    model = cb.GradientBoostingRegressor(n_estimators=20).fit(X[:500], y[:500])

    def peak(n_rows):
        tracemalloc.start()
        try:
            explain(model, X[:n_rows])
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert (peak(30_000) - peak(10_000)) / 20_000 < kept + 3 * X[0].nbytes
