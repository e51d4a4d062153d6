"""Choosing the factor that turns a boosted classifier's votes into log odds.

It is the factor of least log loss. The training rows give it for nothing, until the trees begin to
memorise them. After that it takes rows that the fit did not see: those of early stopping, or those
that a pilot fit leaves out.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cyboost._data.training_set import TrainingSet
from cyboost._model.serving import LeafSum
from cyboost._model.votes import Voting
from cyboost._training.adaboost.algorithms import last_stage, running_sums
from cyboost._training.adaboost.boosting import Boosting
from cyboost._training.adaboost.early_stopping import HeldOutLoss
from cyboost._training.adaboost.hold_out import subset
from cyboost._training.adaboost.log_loss import N_DOUBTS, LogLoss, Minimum, effective_count
from cyboost._types import Floats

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


@dataclass(frozen=True)
class Run:
    """A finished run of boosting, with its training rows and any that it did not see."""

    boosting: Boosting
    training: TrainingSet
    unseen: TrainingSet | None


def choose_scale(
    run: Run, voting: Voting, n_threads: int, run_pilot: Callable[[], Run | None]
) -> float:
    """`run_pilot` is called only if need be. It gives None if there are too few rows."""

    def training_loss(of: Run) -> LogLoss:
        rows = replace(of.training, X=of.boosting.learner.X)
        return _loss(of.boosting, rows, voting, n_threads)

    own = training_loss(run)
    best = own.minimise() if own.shortfall else None
    if best is not None and _training_rows_suffice(best, run, voting):
        return best.scale
    if not own.mean_lead:
        return 1.0
    ceiling = math.inf if best is None else best.scale
    if run.unseen is not None:
        unseen = _loss(run.boosting, run.unseen, voting, n_threads)
        return min(unseen.minimise(N_DOUBTS).scale, ceiling)
    pilot = run_pilot()
    if pilot is None or not (its_own := training_loss(pilot)).mean_lead:
        return min(DEFAULT_LEAD / own.mean_lead, ceiling)
    assert pilot.unseen is not None
    honest = _loss(pilot.boosting, pilot.unseen, voting, n_threads).minimise(N_DOUBTS)
    # The pilot's votes differ in size. Where it has memorised its rows, what carries over is their
    # mean lead in log odds. Where it has not, it is the fraction of their best scale that holds up.
    by_lead = min(honest.scale * its_own.mean_lead / own.mean_lead, ceiling)
    if best is None or not its_own.shortfall:
        return by_lead
    its_best = its_own.minimise()
    by_fraction = min(honest.scale / its_best.scale, 1) * best.scale
    unmemorised = min(its_best.loss / honest.loss, 1) if honest.loss > 0 else 1
    return float(by_lead ** (1 - unmemorised) * by_fraction**unmemorised)


def _training_rows_suffice(best: Minimum, run: Run, voting: Voting) -> bool:
    """Whether their best scale is expected to lose little on new rows.

    As in Akaike's criterion, each parameter tilts the summed training loss by about 1 for each
    unit of log(scale). So the scale is too large by the fraction `optimism`, and to second order
    the loss is higher by the fraction `excess`. A split that fits only noise tilts it more, so the
    estimate is not trusted once it is large. Under SAMME.R that is much sooner, because a class
    that happens to be absent from a leaf gets a huge negative vote.
    """
    if math.log(voting.n_classes) < (1 + NEGLIGIBLE_GAIN) * best.loss:
        return True  # the probabilities are nearly even, and so cannot be far too sure
    if not best.curvature > 0:
        return False
    weights = run.training.weights
    n_rows = run.training.X.shape[0] if weights is None else effective_count(weights)
    optimism = _count_parameters(run) / (n_rows * best.curvature)
    limit = MAX_REAL_OPTIMISM / (voting.n_classes - 1) ** 0.25 if voting.real else MAX_OPTIMISM
    return optimism < limit and optimism**2 * best.curvature / (2 * best.loss) < MAX_EXCESS


def _count_parameters(run: Run) -> float:
    """The splits, which count for more if chosen among many features, and the ordered levels."""
    schema = run.training.schema
    learned = (column for column in schema.columns.values() if column.shrinkage is not None)
    per_split = max(math.log(schema.n_features) / 4, 1)
    return per_split * run.boosting.count_splits() + sum(max(column.ranks) for column in learned)


def _loss(boosting: Boosting, rows: TrainingSet, voting: Voting, n_threads: int) -> LogLoss:
    n_rows = rows.X.shape[0]
    weighty = np.arange(n_rows) if rows.weights is None else np.flatnonzero(rows.weights)

    def on_sample(size: float) -> LogLoss:
        sample = rows
        if len(weighty) > 2 * size:
            chosen = np.random.default_rng(0).choice(weighty, int(size), replace=False)
            sample = subset(rows, np.sort(chosen))
        return HeldOutLoss(sample).of(_sum_votes(boosting, sample, voting, n_threads))

    limit = max(MAX_VOTES // voting.n_classes, 1)
    loss = on_sample(first := min(FIRST_SAMPLE, limit))
    if len(weighty) > 2 * first and loss.n_mistakes < ENOUGH_MISTAKES:
        loss = on_sample(min(2 * first * ENOUGH_MISTAKES / (loss.n_mistakes + 1), limit))
    return loss.thin()


def _sum_votes(boosting: Boosting, rows: TrainingSet, voting: Voting, n_threads: int) -> Floats:
    if boosting.learner.is_external:
        outputs = (
            boosting.learner.outputs(base_estimator, rows.X)
            for base_estimator in boosting.estimators
        )
        return last_stage(running_sums(voting, outputs, boosting.estimator_weights))
    trees = boosting.join_trees()
    votes = voting.node_votes(trees, boosting.estimator_weights)
    return LeafSum(trees, votes, regroup=True).predict(rows.X, n_threads)
