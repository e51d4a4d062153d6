"""The passes of a round of gradient boosting, on more rows and wider numbers than in a fit."""

import numpy as np
import pytest
from gradient_oracle import Oracle
from numpy.testing import assert_allclose, assert_array_equal

import cyboost as cb
from cyboost._kernels.gradient import line_search, scores, subsample


def evaluate(loss, y, at):
    residuals = np.empty_like(at)
    mean, _ = scores.Scores(loss, y, None, None, at, residuals, None).evaluate(0)
    return mean, residuals


@pytest.mark.parametrize("n_rows", [1, 8])  # the logarithms are alone, or pooled
def test_the_log_loss_keeps_its_digits_at_any_score(n_rows):
    for score in np.concatenate([np.linspace(-3, 3, 101), np.linspace(-690, 690, 101)]):
        loss, residuals = evaluate("binomial", np.ones(n_rows), np.full((1, n_rows), score))
        assert loss == pytest.approx(2 * np.logaddexp(0, -score), rel=2e-15, abs=0)
        assert_allclose(residuals, 1 / (1 + np.exp(score)), rtol=2e-15)


@pytest.mark.parametrize("spread", [0, 1, 1000])
def test_the_log_loss_of_many_classes(spread):
    rng = np.random.default_rng(0)
    y, at = rng.integers(300, size=601), spread * rng.normal(size=(300, 601))
    oracle = Oracle("log_loss", None, y, None, at.T)
    loss, residuals = evaluate("multinomial", y.astype(float), at)
    assert loss == pytest.approx(oracle.losses(at.T).mean(), rel=1e-14)
    assert_allclose(residuals[y[0]], oracle.residuals(y[0]), atol=1e-15)


@pytest.mark.parametrize("seed", range(30))
def test_a_quantile_is_that_of_the_repeated_values(seed):
    rng = np.random.default_rng(seed)
    n_rows = rng.choice([1, 2, 7, 255, 257, 5000])
    y = [rng.random(n_rows), rng.integers(3, size=n_rows) * 1.0, np.arange(n_rows) * 1.0][seed % 3]
    counts = rng.poisson(0.7, n_rows) + (np.arange(n_rows) == 0) if seed % 2 else None
    weights, zeros = None if counts is None else counts * 1.0, np.zeros((1, n_rows))
    search = line_search.LineSearch("huber", y, weights, zeros, zeros, None, None)
    repeated = np.sort(y if counts is None else y.repeat(counts))
    for fraction in (1e-9, 0.25, 0.5, 0.9, 1 - 1e-16):
        expected = repeated[int(np.ceil(fraction * len(repeated))) - 1]
        assert search.quantile_of_errors(fraction) == expected


@pytest.mark.parametrize("loss", ["absolute_error", "huber", "exponential"])
def test_the_steps_of_rows_in_several_shards(loss):
    rng = np.random.default_rng(0)
    X, at, weights = rng.random((40_000, 1)), rng.normal(size=(1, 40_000)), rng.random(40_000)
    y = (rng.random(40_000) < X[:, 0]) * 1.0
    rows = np.flatnonzero(rng.random(40_000) < 0.7).astype(np.int32)
    tree = cb.DecisionTreeRegressor(max_depth=2).fit(X[rows], y[rows])
    leaves, values = tree.apply(X).astype(np.int32), tree._trees.values.copy()
    _, residuals = evaluate(loss, y, at)
    search = line_search.LineSearch(loss, y, weights, at, residuals, None, None)
    search.set_values(tree._trees.nodes, values, 0, leaves, rows, 0.5)
    for leaf in np.unique(leaves):
        own = rows[leaves[rows] == leaf]
        errors, own_weights = (y - at[0])[own], weights[own]
        order = np.argsort(errors)
        step = errors[order][np.searchsorted(own_weights[order].cumsum(), own_weights.sum() / 2)]
        if loss == "huber":
            step += np.average((errors - step).clip(-0.5, 0.5), weights=own_weights)
        elif loss == "exponential":
            step = own_weights @ residuals[0, own] / (own_weights @ abs(residuals[0, own]))
        assert values[leaf, 0, 0] == pytest.approx(step, rel=1e-11)


@pytest.mark.parametrize(("n_rows", "n_wanted"), [(1, 1), (9, 1), (512, 511), (1500, 700)])
def test_the_subsample_is_selection_sampling(n_rows, n_wanted):
    uniforms, expected = np.random.default_rng(0).random(n_rows), []
    for row, uniform in enumerate(uniforms):
        if uniform * (n_rows - row) < n_wanted - len(expected):
            expected.append(row)
    in_bag, rows = np.empty(n_rows, np.uint8), np.empty(n_wanted + 1, np.int32)
    subsample.choose_rows(uniforms, in_bag, rows)
    assert_array_equal(rows[:-1], expected)
    assert_array_equal(np.flatnonzero(in_bag), expected)
