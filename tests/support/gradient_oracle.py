"""The losses of gradient boosting, slowly and as the textbook has them."""

import numpy as np
from scipy.special import expit, logsumexp, softmax


def weighted_quantile(values, weights, fraction):
    """The least value that has this fraction of the weight at or below it."""
    goal = fraction * weights.sum()
    return min(value for value in values[weights > 0] if weights[values <= value].sum() >= goal)


class Oracle:
    """One loss, at the scores (rows, columns) before a round."""

    def __init__(self, name, alpha, y, weights, scores):
        self.name, self.y, self.weights, self.scores = name, y, weights, scores
        self.alpha = alpha if name == "quantile" else 0.5
        self.errors, self.signs = y - scores[:, 0], 2 * y - 1
        if name == "huber":
            self.delta = weighted_quantile(abs(self.errors), weights, alpha)

    def losses(self, scores):
        errors, margins = self.y - scores[:, 0], self.signs * scores[:, 0]
        if self.name == "squared_error":
            return errors**2
        if self.name == "absolute_error":
            return abs(errors)
        if self.name == "quantile":
            return np.maximum(self.alpha * errors, (self.alpha - 1) * errors)
        if self.name == "huber":
            linear = self.delta * (abs(errors) - self.delta / 2)
            return np.where(abs(errors) <= self.delta, errors**2 / 2, linear)
        if self.name == "exponential":
            return np.exp(-margins)
        if scores.shape[1] == 1:
            return 2 * np.logaddexp(0, -margins)
        return logsumexp(scores, axis=1) - scores[np.arange(len(scores)), self.y]

    def proba(self, column):
        if self.scores.shape[1] == 1:
            return expit(self.scores[:, 0])
        return softmax(self.scores, axis=1)[:, column]

    def residuals(self, column):
        if self.name == "squared_error":
            return self.errors
        if self.name == "absolute_error":
            return np.where(self.errors >= 0, 1.0, -1.0)
        if self.name == "quantile":
            return self.alpha - (self.errors < 0)
        if self.name == "huber":
            return self.errors.clip(-self.delta, self.delta)
        if self.name == "exponential":
            return self.signs * self.losses(self.scores)
        return (self.y == (column if self.scores.shape[1] > 1 else 1)) - self.proba(column)

    def step(self, column, rows):
        """The value of a leaf with these rows."""
        weights, errors = self.weights[rows], self.errors[rows]
        if self.name in ("absolute_error", "quantile", "huber"):
            centre = weighted_quantile(errors, weights, self.alpha)
            if self.name == "huber":
                centre += np.average((errors - centre).clip(-self.delta, self.delta), 0, weights)
            return centre
        curvatures, n_columns = np.ones(len(self.y)), self.scores.shape[1]
        if self.name == "exponential":
            curvatures = self.losses(self.scores)
        elif self.name == "log_loss":
            curvatures = self.proba(column) * (1 - self.proba(column))
        damping = 1 if n_columns == 1 else (n_columns - 1) / n_columns
        return damping * (weights @ self.residuals(column)[rows]) / (weights @ curvatures[rows])
