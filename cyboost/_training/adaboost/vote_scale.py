"""Choosing the factor that turns a boosted classifier's votes into log odds.

It is the factor of least log loss. The training rows give it for nothing, until the trees begin to
memorise them. After that it takes rows that the fit did not see: those of early stopping, or those
that a pilot fit leaves out.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from cyboost._data.training_set import TrainingSet
from cyboost._model.serving import LeafSum
from cyboost._model.votes import Voting
from cyboost._training.adaboost.algorithms import last_stage, running_sums
from cyboost._training.adaboost.log_loss import N_DOUBTS, LogLoss, Minimum, effective_count
from cyboost._training.adaboost.rounds import AdaBoost
from cyboost._training.adaboost.scores import HeldOutLoss
from cyboost._training.boosting.hold_out import subset
from cyboost._training.design_effect import design_effect
from cyboost._types import Floats, Matrix

# A sample stands for all rows if it has enough mistakes to fix the scale within a few percent.
FIRST_SAMPLE = 4096
ENOUGH_MISTAKES = 600
MAX_VOTES = 1 << 22  # rows times classes
# The training rows' mean lead, in log odds, where there are too few rows to hold any out.
DEFAULT_LEAD = 5.0
# The limits of `_training_rows_suffice`.
NEGLIGIBLE_GAIN = 0.02
MAX_EXCESS = 0.09
MAX_OPTIMISM = 0.5
MAX_REAL_OPTIMISM = 0.05


class Run:
    """A finished run of boosting, with its training rows and any that it did not see."""

    def __init__(
        self,
        boosting: AdaBoost,
        training: TrainingSet,
        unseen: TrainingSet | None,
        voting: Voting,
        n_threads: int,
    ) -> None:
        self.boosting, self.voting, self._n_threads = boosting, voting, n_threads
        self.training, self.unseen = training, unseen

    def loss(self, rows: TrainingSet) -> LogLoss:
        """The loss on the rows, or on a sample of them, as a function of the scale."""
        n_rows = rows.X.shape[0]
        weighty = np.arange(n_rows) if rows.weights is None else np.flatnonzero(rows.weights)

        def on_sample(size: float) -> LogLoss:
            sample = rows
            if len(weighty) > 2 * size:
                chosen = np.random.default_rng(0).choice(weighty, int(size), replace=False)
                sample = subset(rows, np.sort(chosen))
            return HeldOutLoss(sample).of(self._sum_votes(sample.X))

        limit = max(MAX_VOTES // self.voting.n_classes, 1)
        loss = on_sample(first := min(FIRST_SAMPLE, limit))
        if len(weighty) > 2 * first and loss.n_mistakes < ENOUGH_MISTAKES:
            loss = on_sample(min(2 * first * ENOUGH_MISTAKES / (loss.n_mistakes + 1), limit))
        return loss.thin()

    def _sum_votes(self, X: Matrix) -> Floats:
        boosting = self.boosting
        if not boosting.learner.is_external:
            return self._leaf_sum.predict(X, self._n_threads)
        outputs = (boosting.learner.outputs(each, X) for each in boosting.estimators)
        return last_stage(running_sums(self.voting, outputs, boosting.estimator_weights))

    @cached_property
    def _leaf_sum(self) -> LeafSum:
        trees = self.boosting.join_trees()
        votes = self.voting.node_votes(trees, self.boosting.estimator_weights)
        return LeafSum(trees, votes, regroup=True)


def choose_scale(run: Run, run_pilot: Callable[[], Run | None]) -> float:
    """The scale for `run`. `run_pilot` is called only if need be, and may find too few rows."""
    own = run.loss(run.training)
    best = own.minimise() if own.shortfall else None
    if best is not None and _training_rows_suffice(best, run):
        return best.scale
    if not own.mean_lead:
        return 1.0
    ceiling = math.inf if best is None else best.scale
    if run.unseen is not None:
        return min(run.loss(run.unseen).minimise(N_DOUBTS).scale, ceiling)
    pilot = run_pilot()
    if pilot is None or not (its_own := pilot.loss(pilot.training)).mean_lead:
        return min(DEFAULT_LEAD / own.mean_lead, ceiling)
    assert pilot.unseen is not None
    honest = pilot.loss(pilot.unseen).minimise(N_DOUBTS)
    # The pilot's votes differ in size. Where it has memorised its rows, what carries over is their
    # mean lead in log odds. Where it has not, it is the fraction of their best scale that holds up.
    by_lead = min(honest.scale * its_own.mean_lead / own.mean_lead, ceiling)
    if best is None or not its_own.shortfall:
        return by_lead
    its_best = its_own.minimise()
    by_fraction = min(honest.scale / its_best.scale, 1) * best.scale
    unmemorised = min(its_best.loss / honest.loss, 1) if honest.loss > 0 else 1
    return float(by_lead ** (1 - unmemorised) * by_fraction**unmemorised)


def _training_rows_suffice(best: Minimum, run: Run) -> bool:
    """Whether their best scale is expected to lose little on new rows.

    As in Akaike's criterion, each parameter tilts the summed training loss by about 1 for each
    unit of log(scale). So the scale is too large by the fraction `optimism`, and to second order
    the loss is higher by the fraction `excess`. A split that fits only noise tilts it more, so the
    estimate is not trusted once it is large. Under SAMME.R that is much sooner, because a class
    that happens to be absent from a leaf gets a huge negative vote.
    """
    voting = run.voting
    if math.log(voting.n_classes) < (1 + NEGLIGIBLE_GAIN) * best.loss:
        return True  # the probabilities are nearly even, and so cannot be far too sure
    if not best.curvature > 0:
        return False
    weights = run.training.weights
    n_rows = run.training.X.shape[0] if weights is None else effective_count(weights)
    if (groups := run.training.groups) is not None:
        labels = run.training.target.values[:, 0]
        n_rows /= design_effect(labels == np.bincount(labels).argmax(), groups)
    optimism = _count_parameters(run) / (n_rows * best.curvature)
    limit = MAX_REAL_OPTIMISM / (voting.n_classes - 1) ** 0.25 if voting.real else MAX_OPTIMISM
    return optimism < limit and optimism**2 * best.curvature / (2 * best.loss) < MAX_EXCESS


def _count_parameters(run: Run) -> float:
    """The splits, which count for more if chosen among many features, and the scored levels."""
    schema = run.training.schema
    per_split = max(math.log(schema.n_features) / 4, 1)
    nominal = (len(column.levels) for column in schema.nominal.values())
    return per_split * run.boosting.count_splits() + sum(n for n in nominal if n > 2)
