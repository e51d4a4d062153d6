"""The data sets. Each is a recipe, so that only the rows that run pay for theirs."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet
import scipy.sparse
from sklearn.datasets import make_classification, make_friedman1

from benchmarks import CHECKOUT

FOLDER = Path(os.environ.get("CYBOOST_DATA", CHECKOUT.parent / "shared" / "data"))
TEST_ROWS = 10_000
MIN_REAL_ROWS = 4_000
MIN_SCALED_ROWS = 500


@dataclass(frozen=True)
class Data:
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray


def scaled(n_rows, scale):
    return max(round(n_rows * scale), min(n_rows, MIN_SCALED_ROWS))


def split(X, y, n_rows):
    return Data(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])


@dataclass(frozen=True)
class Synthetic:
    """`make_classification`, or with no classes `make_friedman1`, and then one of `CHANGES`."""

    n_rows: int
    n_features: int
    n_classes: int = 0
    change: str | None = None

    def make(self, seed, scale):
        n_rows = scaled(self.n_rows, scale)
        shape = n_rows + min(TEST_ROWS, 4 * n_rows), self.n_features
        if self.n_classes:
            n_informative = min(20, self.n_features - 2)
            X, y = make_classification(
                *shape, n_informative=n_informative, n_classes=self.n_classes, random_state=seed
            )
        else:
            X, y = make_friedman1(*shape, noise=1, random_state=seed)
        data = split(X, y, n_rows)
        return CHANGES[self.change](data, np.random.default_rng(seed)) if self.change else data


@dataclass(frozen=True)
class Noisy:
    """Two classes on 24 float32 features, with a share of `wrong` labels: 0.5 leaves no signal."""

    n_rows: int
    wrong: float = 0.15

    def make(self, seed, scale):
        n_rows = scaled(self.n_rows, scale)
        X, y = make_classification(
            n_rows + TEST_ROWS, 24, n_informative=12, flip_y=2 * self.wrong, random_state=seed
        )
        return split(X.astype(np.float32), y, n_rows)


@dataclass(frozen=True)
class Text:
    """Sparse counts of words of very unequal frequency, whose sum of effects gives the class."""

    n_rows: int
    n_features: int
    words_per_row: int = 50

    def make(self, seed, scale):
        rng = np.random.default_rng(seed)
        n_rows = scaled(self.n_rows, scale)
        rows = np.arange(n_rows + n_rows // 10).repeat(self.words_per_row)
        words = (self.n_features ** rng.random(len(rows))).astype(int) - 1
        X = scipy.sparse.csr_matrix(
            (np.ones(len(rows), np.float32), (rows, words)), shape=(rows[-1] + 1, self.n_features)
        )
        effect = X @ rng.normal(size=self.n_features)
        return split(X, (effect > np.median(effect)).astype(int), n_rows)


@dataclass(frozen=True)
class Real:
    """A Parquet file, shuffled and split 80:20, with its categories as ordinal codes."""

    name: str
    classification: bool
    target: str = "target"

    @property
    def path(self):
        return FOLDER / f"{self.name}.parquet"

    @property
    def n_values(self):
        metadata = pyarrow.parquet.read_metadata(self.path)
        return metadata.num_rows * metadata.num_columns

    @property
    def n_classes(self):
        target = pd.read_parquet(self.path, columns=[self.target])[self.target]
        return target.nunique() if self.classification else 0

    def make(self, seed, scale):
        frame = pd.read_parquet(self.path)
        frame = frame.sample(min(len(frame), scaled(len(frame), scale)), random_state=seed)
        y = frame.pop(self.target)
        y = pd.factorize(y, sort=True)[0] if self.classification else y.to_numpy(float)
        for name in frame.select_dtypes(exclude="number"):
            frame[name] = pd.factorize(frame[name], sort=True)[0]
        return split(np.ascontiguousarray(frame, dtype=float), y, len(y) * 4 // 5)


def real_sets(classification, min_rows=MIN_REAL_ROWS):
    """The files with enough rows. A target of floats means regression, any other classes."""
    for path in sorted(FOLDER.glob("*.parquet")):
        target = pyarrow.parquet.read_table(path, columns=["target"])["target"]
        if len(target) >= min_rows and pyarrow.types.is_floating(target.type) != classification:
            yield Real(path.stem, classification)


def features(convert):
    """A change that passes the training and test features, together, through `convert(X, rng)`."""

    def change(data, rng):
        X, n_rows = convert(np.vstack([data.X, data.X_test]), rng), len(data.y)
        return replace(data, X=X[:n_rows], X_test=X[n_rows:])

    return change


def target(convert):
    return lambda data, rng: replace(data, y=convert(data.y), y_test=convert(data.y_test))


def levels(X, n_levels):
    return (X.argsort(axis=0).argsort(axis=0) * n_levels // len(X)).astype(float)


def frame(X):
    return pd.DataFrame(X).add_prefix("x")


def with_categories(X, rng):
    """A frame in which five columns are cut into 20 levels, whose names tell nothing."""
    names = rng.permutation([f"level {level}" for level in range(20)])
    cut = frame(names[levels(X[:, :5], len(names)).astype(int)]).astype("category")
    return frame(X).assign(**cut)


def mostly_zeros(X, rng):
    return np.where(np.quantile(X, 0.9, axis=0) < X, X, 0)


def as_csr(X, rng):
    return scipy.sparse.csr_matrix(mostly_zeros(X, rng))


CHANGES = {
    "float32": features(lambda X, rng: X.astype(np.float32)),
    "uint16": features(lambda X, rng: (X * 2**16).astype(np.uint16)),
    "category columns": features(with_categories),
    "discrete": features(lambda X, rng: levels(X, 16)),
    "one-hot": features(lambda X, rng: np.eye(5)[levels(X, 5).astype(int)].reshape(len(X), -1)),
    "10% missing": features(lambda X, rng: np.where(rng.random(X.shape) < 0.1, np.nan, X)),
    "CSR": features(as_csr),
    "counts": target(lambda y: np.round(np.abs(y))),
    "3 outputs": target(lambda y: np.column_stack([y, y**2, y > 0.5 * y.max()])),
}
