"""The data sets. Each is a recipe, so that only the rows that run pay for theirs."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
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
    weights: np.ndarray | None = None


def scaled(n_rows, scale):
    return max(round(n_rows * scale), min(n_rows, MIN_SCALED_ROWS))


def split(X, y, n_rows):
    return Data(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])


@dataclass(frozen=True)
class Synthetic:
    """`make_classification`, or with no classes `make_friedman1`, and then a `change`."""

    n_rows: int
    n_features: int
    n_classes: int = 0
    change: Callable[[Data, np.random.Generator], Data] | None = None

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
        return self.change(data, np.random.default_rng(seed)) if self.change else data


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

    path: Path
    classification: bool

    def make(self, seed, scale):
        frame = pd.read_parquet(self.path)
        frame = frame.sample(min(len(frame), scaled(len(frame), scale)), random_state=seed)
        y = frame.pop("target")
        y = pd.factorize(y, sort=True)[0] if self.classification else y.to_numpy(float)
        for name in frame.select_dtypes(exclude="number"):
            frame[name] = pd.factorize(frame[name], sort=True)[0]
        return split(np.ascontiguousarray(frame, dtype=float), y, len(y) * 4 // 5)


def real_sets(classification):
    """The files with enough rows. A target of floats means regression, any other classes."""
    for path in sorted(FOLDER.glob("*.parquet")):
        target = pyarrow.parquet.read_table(path, columns=["target"])["target"]
        if (
            len(target) >= MIN_REAL_ROWS
            and pyarrow.types.is_floating(target.type) != classification
        ):
            yield Real(path, classification)


def features(convert):
    """A change that passes the training and test features, together, through `convert(X, rng)`."""

    def change(data, rng):
        X, n_rows = convert(np.vstack([data.X, data.X_test]), rng), len(data.y)
        return replace(data, X=X[:n_rows], X_test=X[n_rows:])

    return change


def container(convert):
    return lambda data, rng: replace(data, X=convert(data.X), X_test=convert(data.X_test))


def target(convert):
    return lambda data, rng: replace(data, y=convert(data.y), y_test=convert(data.y_test))


def levels(X, n_levels):
    return (X.argsort(axis=0).argsort(axis=0) * n_levels // len(X)).astype(float)


def frame(X):
    return pd.DataFrame(X).add_prefix("x")


def with_categories(X, rng, dtype):
    """A frame in which five columns are cut into 20 levels, whose names tell nothing."""
    names = rng.permutation([f"level {level}" for level in range(20)])
    cut = frame(names[levels(X[:, :5], len(names)).astype(int)]).astype(dtype)
    return frame(X).assign(**cut)


def mostly_zeros(X, rng):
    return np.where(np.quantile(X, 0.9, axis=0) < X, X, 0)


def sparse(layout, index=np.int32):
    def convert(X):
        X = scipy.sparse.csr_array(X)
        X.indices, X.indptr = X.indices.astype(index), X.indptr.astype(index)
        return X.asformat(layout)

    return lambda data, rng: container(convert)(features(mostly_zeros)(data, rng), rng)


CHANGES = {
    "float32": container(lambda X: X.astype(np.float32)),
    "Fortran order": container(np.asfortranarray),
    "pandas": container(frame),
    "polars": container(lambda X: import_module("polars").from_pandas(frame(X))),
    "pyarrow": container(lambda X: pyarrow.table(frame(X))),
    "nullable columns": features(lambda X, rng: frame(X).astype("Float64")),
    "boolean columns": features(lambda X, rng: frame(levels(X, 2) == 1)),
    "datetime column": features(
        lambda X, rng: frame(X).assign(x0=pd.to_datetime(1.7e9 + 1e7 * X[:, 0], unit="s"))
    ),
    "category columns": features(lambda X, rng: with_categories(X, rng, "category")),
    "string columns": features(lambda X, rng: with_categories(X, rng, str)),
    "discrete": features(lambda X, rng: levels(X, 16)),
    "one-hot": features(lambda X, rng: np.eye(5)[levels(X, 5).astype(int)].reshape(len(X), -1)),
    "10% missing": features(lambda X, rng: np.where(rng.random(X.shape) < 0.1, np.nan, X)),
    "CSR": sparse("csr"),
    "CSC": sparse("csc"),
    "COO": sparse("coo"),
    "CSR, 64-bit indices": sparse("csr", np.int64),
    "weights": lambda data, rng: replace(data, weights=rng.exponential(size=len(data.y))),
    "counts": target(lambda y: np.round(np.abs(y))),
    "3 outputs": target(lambda y: np.column_stack([y, y**2, y > 0.5 * y.max()])),
}
