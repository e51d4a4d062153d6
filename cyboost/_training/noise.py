"""Learning where a regression forest's errors are larger than its leaves suggest.

Trees split on the mean, so their leaves mix the two sides of a feature that changes only the noise.
A second, small forest is therefore fitted to the size of the first one's out-of-bag scores.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cyboost._data.targets import Target
from cyboost._model.intervals import MEAN_SIZE, NoiseModel
from cyboost._model.packed_trees import unpack
from cyboost._training.design_effect import design_effect
from cyboost._training.forest import ForestPlan, grow_trees
from cyboost._training.grower import Rules
from cyboost._training.nominal import count_levels
from cyboost._training.out_of_bag import OutOfBag
from cyboost._training.row_sampler import Bootstrap
from cyboost._training.seeds import draw_seeds
from cyboost._types import Floats

N_TREES = 24
MIN_ROWS = 200
MAX_DRAWS = 20_000
MAX_DEPTH = 12
EXACT = 1e-6  # a smaller score is a rounding error
# A factor is a power of the predicted size: a low one if that is mostly chance, and a high one if
# the leaves have smoothed it too much.
EXPONENTS = np.arange(1, 13) / 8
MIN_GAIN = 3.0  # in log likelihood, over the independent rows; less is likely to be chance


def typical_width(errors: Floats, scales: Floats) -> float:
    """It is least for the scales that make the errors likeliest, as Laplace noise."""
    return float(np.exp(np.mean(np.log(scales))) * np.mean(abs(errors) / scales))


def learn_noise(
    forest: OutOfBag, rows: NDArray[np.intp], scores: Floats
) -> tuple[NoiseModel | None, Floats]:
    """The model for the `scores` of these rows, if it helps, and every row's factor by it.

    A row's factor comes from the trees that left it out, so that it is like a new row's.
    """
    data, n_rows = forest.data, forest.bootstrap.n_rows
    # Where the trees are exactly right, any factor would do, and a small one would harm their rare
    # errors there.
    is_wrong = abs(scores) > EXACT
    rows, sizes = rows[is_wrong], abs(scores[is_wrong])
    if len(rows) < MIN_ROWS:
        return None, np.ones(n_rows)
    sizes = sizes.clip(max=np.quantile(sizes, 0.99))  # or a few wild errors would claim leaves
    # As whole numbers, whose last bits cannot move a split when y comes in another unit.
    y, weights = np.zeros((n_rows, 1)), np.zeros(n_rows)
    y[rows, 0], weights[rows] = np.rint(sizes / sizes.mean() * MEAN_SIZE), 1
    n_draws = min(len(rows) // 2, MAX_DRAWS)
    bootstrap = Bootstrap(n_rows, n_draws, None if weights.all() else weights, groups=data.groups)
    rules = _rules(n_draws, data.X.shape[1])
    plan = ForestPlan(data.X, Target(y), rules, bootstrap, count_levels(data.schema))
    seeds = draw_seeds(int(forest.seeds[0]), N_TREES)
    trees = unpack(grow_trees(plan, seeds.tolist(), forest.n_threads))
    own = replace(forest, trees=trees, seeds=seeds, bootstrap=bootstrap, encoder=None)
    predicted = np.nan_to_num(own.out_of_bag_means()[:, 0, 0], nan=MEAN_SIZE)

    models = [NoiseModel(trees, exponent) for exponent in EXPONENTS.tolist()]
    widths = [typical_width(sizes, model.factors(predicted[rows])) for model in models]
    groups = None if data.groups is None else data.groups[rows]
    gain = math.log(sizes.mean() / min(widths)) * len(rows) / design_effect(sizes, groups)
    if gain < MIN_GAIN:
        return None, np.ones(n_rows)
    model = models[np.argmin(widths)]
    return model, model.factors(predicted)


def _rules(n_draws: int, n_features: int) -> Rules:
    return Rules(
        criterion="squared_error",
        splitter="best",
        max_depth=MAX_DEPTH,
        min_samples_split=2,
        min_samples_leaf=math.isqrt(n_draws),
        min_weight_fraction_leaf=0.0,
        max_features=max(math.ceil(n_features / 3), min(n_features, 16)),
        max_leaf_nodes=None,
        min_impurity_decrease=0.0,
        ccp_alpha=0.0,
        monotonic_cst=None,
    )
