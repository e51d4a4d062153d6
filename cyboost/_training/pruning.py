"""Cost-complexity pruning of one tree."""

from collections.abc import Callable

import numpy as np

from cyboost._kernels.tree.pruning import copy_uncut, cut_weakest_links
from cyboost._model.trees import Trees
from cyboost._threads import lone_checkpoint
from cyboost._types import Floats


def prune(tree: Trees, ccp_alpha: float, checkpoint: Callable[[], None] = lone_checkpoint) -> Trees:
    """The tree without the branches that save at most `ccp_alpha` for each leaf they add."""
    cuts, _, _ = cut_weakest_links(tree.nodes, ccp_alpha, checkpoint)
    is_cut = np.zeros(len(tree.nodes), np.uint8)
    is_cut[cuts] = True
    kept, origins = np.empty_like(tree.nodes), np.empty(len(tree.nodes), np.int32)
    n_kept = copy_uncut(tree.nodes, is_cut, kept, origins)
    return Trees.single(kept[:n_kept].copy(), tree.values[origins[:n_kept]], tree.tables)


def pruning_path(tree: Trees) -> tuple[Floats, Floats]:
    """The `ccp_alpha` at which each cut is made, and the leaves' impurity after it."""
    _, strengths, impurities = cut_weakest_links(tree.nodes, np.inf, lone_checkpoint)
    # Rounding can put a split that saves nothing just below 0, which ccp_alpha would refuse.
    return np.concatenate([[0.0], np.maximum(strengths, 0)]), impurities
