"""The votes of a boosted classifier: what its leaves say, and what their sums come to."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from cyboost._model.sparse_values import NodeValues, SparseValues
from cyboost._model.trees import Trees
from cyboost._types import Floats


@dataclass(frozen=True)
class Voting:
    """How base estimators vote. With two classes a vote is one number: the second's lead."""

    n_classes: int
    real: bool  # SAMME.R: the centred logarithms of a leaf's probabilities, not 1 for its likeliest

    def by_class(self, proba: Floats) -> Floats:
        if self.real:
            logarithms = np.log(np.maximum(proba, np.finfo(np.float64).eps))
            centred: Floats = logarithms - logarithms.mean(1, keepdims=True)
            return centred
        votes = np.zeros(proba.shape)
        votes[np.arange(len(proba)), proba.argmax(1)] = 1
        return votes

    def votes(self, proba: Floats) -> Floats:
        votes = self.by_class(proba)
        return votes[:, 1:] - votes[:, :1] if self.n_classes == 2 else votes

    def node_votes(self, trees: Trees, tree_weights: Floats) -> NodeValues:
        """Each node's vote, times its tree's weight."""
        if isinstance(trees.stored_values, SparseValues) and not self.real:
            return trees.stored_values.map_trees(
                lambda tree, proba: self.votes(proba[:, 0]) * tree_weights[tree]
            )
        weights = np.repeat(tree_weights[: len(trees)], np.diff(trees.offsets))
        return self.votes(trees.values[:, 0]) * weights[:, None]

    def winners(self, sums: Floats) -> NDArray[np.intp]:
        return (sums[:, 0] > 0).astype(np.intp) if self.n_classes == 2 else sums.argmax(1)

    def decision(self, sums: Floats, total_weight: float) -> Floats:
        """scikit-learn's decision function, which is linear in the sums."""
        n = self.n_classes
        if n <= 2:
            decision = sums / total_weight * ((n - 1) * (1 if self.real else 2))
            return decision[:, 0] if n == 2 else decision
        proba = sums / total_weight
        return (n - 1) * proba if self.real else (n * proba - 1) / (n - 1)

    def sklearn_scale(self, total_weight: float) -> float:
        """The factor at which `log_proba` gives scikit-learn's probabilities."""
        n = self.n_classes
        return (1 if self.real else n / max(n - 1, 1) ** 2) / total_weight

    def log_proba(self, sums: Floats, scale: float) -> Floats:
        """The logarithm of softmax(scale * sums)."""
        scores = sums * scale
        if self.n_classes == 2:
            both: Floats = -np.logaddexp(0, scores * np.array([1.0, -1.0]))
            return both
        scores -= scores.max(1, keepdims=True)
        scores -= np.log(np.exp(scores).sum(1, keepdims=True))
        return scores

    def proba(self, sums: Floats, scale: float) -> Floats:
        if self.n_classes != 2:
            return np.exp(self.log_proba(sums, scale))
        proba: Floats = expit(sums * np.array([-scale, scale]))
        return proba
