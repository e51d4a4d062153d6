"""Growing a forest's trees. Each depends on its seed alone, so they can be grown anywhere."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields

from cyboost._data.sparse import with_narrow_offsets
from cyboost._data.targets import Target
from cyboost._model.packed_trees import AnyTrees
from cyboost._model.packing import collect_forest, detach_tree
from cyboost._model.sklearn_trees import trees_from_sklearn
from cyboost._model.trees import Trees
from cyboost._threads import Workers
from cyboost._training.class_weights import weigh_classes
from cyboost._training.grower import Grower, Rules, ScoringGrower
from cyboost._training.nominal import LevelEncoder
from cyboost._training.row_sampler import Bootstrap
from cyboost._training.seeds import stream_seed
from cyboost._types import Floats, Indices, Matrix

# A tree on fewer values than this grows in less time than it takes to hand it to a thread.
MIN_VALUES_FOR_THREADS = 2_000

# From the rows' weights and the tree's seed. A thread's next tree may overwrite its last.
GrowTree = Callable[[Floats | None, int], Trees]


@dataclass(frozen=True, eq=False)
class ForestPlan:
    """All that a forest's trees depend on, apart from their seeds. It can be pickled."""

    X: Matrix
    target: Target
    rules: Rules
    bootstrap: Bootstrap
    n_levels: Indices | None  # of nominal features, as `count_levels` gives them
    balance_each_tree: bool = False
    native: bool = True

    def level_encoder(self) -> LevelEncoder | None:
        if self.n_levels is None or not self.native:
            return None
        return LevelEncoder(
            self.X, self.target, self.n_levels, self.bootstrap.groups, orders_ids=True
        )


def grow_trees(
    plan: ForestPlan,
    seeds: Sequence[int],
    n_threads: int = 1,
    report: Callable[[int], object] = lambda _: None,
) -> AnyTrees:
    """Grow one tree for each seed, and call `report(1)` after each."""
    worthwhile = len(seeds) if plan.X.size >= MIN_VALUES_FOR_THREADS else 1
    with Workers(min(n_threads, worthwhile)) as workers:
        grow = _on_the_engine(plan, workers, len(seeds)) if plan.native else _in_sklearn(plan)

        def grow_from(seed: int) -> AnyTrees:
            weights = plan.bootstrap.tree_weights(seed)
            if plan.balance_each_tree:
                weights = weigh_classes("balanced", plan.target, weights, balance_weights=True)
            tree = grow(weights, seed)
            # A lone thread's tree is collected before it grows the next.
            return detach_tree(tree, len(seeds)) if workers.n_threads > 1 else tree

        return collect_forest(reported(workers.map(grow_from, seeds), report), len(seeds))


def reported(parts: Iterable[AnyTrees], report: Callable[[int], object]) -> Iterator[AnyTrees]:
    """The parts, each of whose number of trees is reported once it has been taken."""
    for part in parts:
        yield part
        report(len(part))


def _on_the_engine(plan: ForestPlan, workers: Workers, n_trees: int) -> GrowTree:
    encoder = plan.level_encoder()
    if encoder is not None and encoder.has_scores:
        scoring = ScoringGrower(encoder, plan.target, plan.rules, workers)
        return lambda weights, seed: scoring.score_and_grow(weights, stream_seed(seed), keep=False)
    nominal = None if encoder is None else encoder.columns
    grower = Grower(plan.X, plan.target, plan.rules, workers, n_trees, nominal=nominal)
    return lambda weights, seed: grower.grow(weights, stream_seed(seed), keep=False)


def _in_sklearn(plan: ForestPlan) -> GrowTree:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    kind = DecisionTreeRegressor if plan.target.classes is None else DecisionTreeClassifier
    parameters = {field.name: getattr(plan.rules, field.name) for field in fields(plan.rules)}
    if plan.n_levels is not None:
        parameters["categorical_features"] = plan.n_levels > 0
    X = with_narrow_offsets(plan.X)

    def grow(weights: Floats | None, seed: int) -> Trees:
        tree = kind(random_state=seed, **parameters).fit(X, plan.target.values, weights)
        return trees_from_sklearn([tree.tree_])

    return grow
