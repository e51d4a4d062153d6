"""What AdaBoost and gradient boosting share: held-out rows, scorers, threads and progress."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import is_classifier

from cyboost._data.targets import Classes, Target
from cyboost._data.training_set import TrainingSet
from cyboost._estimators.base import count_threads
from cyboost._estimators.ensemble import Ensemble
from cyboost._estimators.parameters import is_integer
from cyboost._estimators.progress import progress_bar
from cyboost._estimators.scorers import SCORER_NAME, Scorer, unboxed
from cyboost._estimators.staged_model import Answers, StagedModel
from cyboost._threads import Workers
from cyboost._training.boosting.early_stopping import Score
from cyboost._training.boosting.hold_out import choose_held_out
from cyboost._training.boosting.loop import Boosting
from cyboost._training.seeds import draw_seeds
from cyboost._types import Floats


def validation_is_given(X_val: Any, y_val: Any, sample_weight_val: Any) -> bool:
    if X_val is None and y_val is None and sample_weight_val is None:
        return False
    if X_val is None or y_val is None:
        raise ValueError("X_val and y_val must be given together.")
    return True


class BaseBoosting(Ensemble):
    """An ensemble that is fitted round by round."""

    n_estimators_: int

    def _check_parameters(self) -> None:
        super()._check_parameters()
        is_named = isinstance(self.scoring, str) and self.scoring != "loss"
        if is_named and not SCORER_NAME.accepts(self.scoring):
            raise ValueError(
                f"The 'scoring' parameter of {type(self).__name__} must be 'loss' or "
                f"{SCORER_NAME.description}. Got {self.scoring!r} instead."
            )

    def get_metadata_routing(self) -> Any:
        """Say what a meta-estimator may route here.

        Returns
        -------
        requests : MetadataRequest
            As for any estimator, but from scikit-learn 1.10 `fit` gets `X_val`, `y_val` and
            `sample_weight_val` unasked.
        """
        requests = super().get_metadata_routing()
        if hasattr(requests.fit, "add_auto_request"):
            requests.fit.add_auto_request("X_val", "y_val", "sample_weight_val")
        return requests

    @contextmanager
    def _workers_and_progress(
        self, n_rounds: int
    ) -> Iterator[tuple[Workers, Callable[[int], object]]]:
        with (
            Workers(count_threads(self.n_jobs)) as workers,
            progress_bar(self.verbose, n_rounds, "round") as advance,
        ):
            yield workers, advance

    def _outcome_of(self, boosting: Boosting) -> dict[str, Any]:
        """The fitted state that says how far boosting went."""
        scores = boosting.validation_scores
        return {
            "n_estimators_": boosting.n_rounds,
            "stop_reason_": boosting.stop_reason,
            **({} if scores is None else {"validation_score_": scores}),
        }

    def _repeats_its_split(self) -> bool:
        """Each warm fit must hold out the same rows, or earlier rounds have seen them."""
        return bool(self.warm_start) and not is_integer(self.random_state)

    def _choose_validation_rows(self, data: TrainingSet) -> NDArray[np.bool_]:
        seed = 0 if self._repeats_its_split() else int(draw_seeds(self.random_state, 1)[0])
        held = choose_held_out(data, self.validation_fraction, seed)
        if not held.any():
            whole = "sample(s)" if data.groups is None else "samples in whole groups"
            raise ValueError(
                f"validation_fraction={self.validation_fraction} cannot be held out of "
                f"{len(held)} {whole} and leave some to train on. Lower it, pass X_val and "
                "y_val, or turn early stopping off."
            )
        return held

    def _scorer_score(
        self,
        target: Target,
        validation: TrainingSet,
        X_val: Any,
        y_val: Any,
        describe: Callable[[Floats], tuple[Answers, Callable[[], dict[str, Any]]]],
    ) -> Score:
        """The `scoring` of a stage. X_val and y_val are the held-out rows as the user gave them.

        `describe` gives a stage's answers, in which a class is its position in `classes_`, and a
        function for the fitted state at that stage. `target` is the y that `fit` was given.
        """
        scoring = self.scoring or ("accuracy" if is_classifier(self) else "r2")
        scorer = Scorer(scoring, target)
        weights = {} if validation.weights is None else {"sample_weight": validation.weights}
        y_val = unboxed(y_val)

        def ask_scorer(stage: Floats) -> float:
            given, state = describe(stage)

            def present(labels: Classes | None) -> tuple[StagedModel, Any, Any]:
                classes, answers, y = None, given, y_val
                if labels is not None:
                    (classes,) = labels
                    answers = {**given, "predict": lambda: labels[0][given["predict"]()]}
                    if labels is not scorer.true_labels:
                        y = classes[validation.target.values[:, 0]]
                return StagedModel(self, classes, X_val, answers, assemble), X_val, y

            def assemble() -> Any:
                return copy(self)._adopt(**state())

            return scorer.score(present, **weights)

        return ask_scorer

    @property
    def _classes(self) -> Classes | None:
        return [self.classes_] if is_classifier(self) else None

    def staged_score(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> Iterator[float]:
        """Score the model as it was after each round.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows to predict.
        y : array-like of shape (n_samples,)
            Their true labels or numbers.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Yields
        ------
        score : float
            The accuracy of a classifier, or the R² of a regressor.
        """
        from sklearn.metrics import accuracy_score, r2_score

        metric = accuracy_score if is_classifier(self) else r2_score
        for prediction in self.staged_predict(X):
            yield metric(y, prediction, sample_weight=sample_weight)


def warn_of_seen_rows() -> None:
    warnings.warn(
        "The earlier base estimators may have been fitted on other rows, among them some held out "
        "now, so validation_score_ may be too good. Pass an X_val that they never saw.",
        stacklevel=3,
    )
